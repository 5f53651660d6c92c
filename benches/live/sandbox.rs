//! The private sandbox that one part of the benchmark runs in, and the scalers' processes.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

#[derive(clap::Args, Clone)]
pub struct Programs {
    /// A build of cgscaler.
    #[arg(long)]
    operator: PathBuf,
    /// A folder with `keda`, `keda-adapter` and `crds/`. Without it, cgscaler is measured alone.
    #[arg(long)]
    keda: Option<PathBuf>,
}

impl Programs {
    pub fn ensure_present(&self) -> Result<()> {
        ensure!(self.operator.is_file(), "{} is not a program", self.operator.display());
        if let Some(keda) = &self.keda {
            ensure!(keda.join("keda").is_file(), "{} has no program named keda", keda.display());
        }
        Ok(())
    }
}

pub struct Sandbox {
    pub dir: PathBuf,
    pub home: PathBuf,
    pub programs: Programs,
}

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub async fn run(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().await;
    let output = output.with_context(|| format!("could not start {:?}", command.as_std()))?;
    ensure!(output.status.success(), "{:?} failed", command.as_std());
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs this program again in a new sandbox, with more arguments, and returns whether it succeeded.
pub async fn rerun_inside(arguments: &[&str]) -> Result<bool> {
    let status = Command::new(project().join("benches/live/bin/offline-sandbox"))
        // A session of its own gets a share of the CPU of its own.
        .args(["setsid", "--fork", "--wait"])
        .arg(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .args(arguments)
        .status()
        .await?;
    Ok(status.success())
}

impl Sandbox {
    pub async fn enter(programs: Programs) -> Result<Self> {
        let path = |name| std::env::var_os(name).map(PathBuf::from).context("this is not a sandbox");
        let sandbox = Self { dir: path("SANDBOX_DIR")?, home: path("SANDBOX_HOME")?, programs };
        let crds = project().join("crds");
        run(Command::new("kubectl").args(["create", "--filename"]).arg(&crds)).await?;
        let wait = ["wait", "--for=condition=Established", "--timeout=300s", "--filename"];
        run(Command::new("kubectl").args(wait).arg(&crds)).await?;
        Ok(sandbox)
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.dir.join(format!("logs/{name}.log"))
    }

    /// The id of a process that the sandbox's scripts started.
    pub fn pid(&self, name: &str) -> Result<u32> {
        Ok(fs::read_to_string(self.dir.join(format!("{name}.pid")))?.trim().parse()?)
    }

    /// A command that ends with the sandbox. Like the sandbox's other servers it gets its own session, since
    /// Linux shares the CPU out by session.
    pub fn server(&self, name: &str, program: impl AsRef<OsStr>) -> Result<Command> {
        let (log, mut command) = (File::create(self.log(name))?, Command::new("setsid"));
        command.arg(program).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(command)
    }

    pub async fn signal(&self, name: &str, signal: &str) -> Result<()> {
        run(Command::new("kill").args(["-s", signal, &self.pid(name)?.to_string()])).await.map(drop)
    }

    /// Starts cgscaler for one namespace, with the chart's flags, and returns its process id.
    pub fn start_operator(&self, namespace: &str, port: u16) -> Result<u32> {
        let child = self
            .server(&format!("operator-{namespace}"), &self.programs.operator)?
            .args(["run", "--listen", &format!("127.0.0.1:{port}"), "--watch-namespaces", namespace])
            .args(["--lease", "cgscaler", "--lease-namespace", namespace, "--identity", "benchmark"])
            .spawn()?;
        child.id().context("the operator ended at once")
    }

    /// Returns the ids of KEDA's two processes, or `None` when there is no KEDA to compare with.
    pub async fn start_keda(&self) -> Result<Option<Vec<u32>>> {
        let Some(keda) = &self.programs.keda else { return Ok(None) };
        run(Command::new(project().join("benches/live/bin/start-keda")).arg(keda)).await?;
        Ok(Some(vec![self.pid("keda")?, self.pid("keda-adapter")?]))
    }

    /// Leaves Deployments to [`crate::cluster::Cluster::pretend_pods`], and returns the id of a controller
    /// manager that runs HorizontalPodAutoscalers alone. Thousands of pods would take the whole machine.
    pub async fn keep_only_autoscalers(&self) -> Result<u32> {
        self.signal("controller-manager", "KILL").await?;
        let child = self
            .server("autoscalers", "kube-controller-manager")?
            .arg("--kubeconfig")
            .arg(self.dir.join("kubeconfig"))
            .args(["--controllers=horizontal-pod-autoscaler-controller", "--secure-port=0"])
            .args(["--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"])
            .spawn()?;
        child.id().context("the controller manager ended at once")
    }
}
