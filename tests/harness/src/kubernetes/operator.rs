//! The real `cgscaler run`, as a child process with no more rights than it documents.

use std::fs::File;
use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kube::config::Kubeconfig;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::namespace::OPERATOR_USER;
use super::{Namespace, PATIENCE, Workload, until};

/// How to start an operator. Change fields with struct update syntax.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// After `run`.
    pub flags: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Where to find the API server, if not where the sandbox has it.
    pub server: Option<String>,
    /// Gives it the sandbox's full rights, which watching all namespaces takes.
    pub as_admin: bool,
    /// The kubeconfig of another cluster than the shared one, and the user to be there.
    pub elsewhere: Option<(String, String)>,
    /// By default, the one that Cargo built for the running test.
    pub binary: Option<PathBuf>,
}

/// Dropping it kills it and prints its log, which the test runner shows if the test failed.
pub struct Operator {
    command: Command,
    child: Option<Child>,
    files: TempDir,
}

impl Namespace {
    /// Starts an operator that watches this namespace, and waits until it is ready.
    pub async fn operator(&self) -> Result<Operator> {
        self.operator_with(&[]).await
    }

    pub async fn operator_with(&self, flags: &[&str]) -> Result<Operator> {
        Operator::start(self.launch(flags)).await
    }

    /// How to start an operator that watches this namespace and keeps its Lease, if any, there.
    pub fn launch(&self, flags: &[&str]) -> Launch {
        let env = ["CGSCALER_WATCH_NAMESPACES", "CGSCALER_LEASE_NAMESPACE"]
            .map(|it| (it.into(), self.name.clone()));
        Launch {
            flags: flags.iter().map(|&flag| flag.into()).collect(),
            env: env.into(),
            ..Launch::default()
        }
    }
}

impl Operator {
    /// Returns once it is ready.
    pub async fn start(launch: Launch) -> Result<Self> {
        let files = TempDir::new()?;
        let (mut config, name) = match launch.elsewhere {
            Some((kubeconfig, user)) => (Kubeconfig::read_from(kubeconfig)?, user),
            None => (Kubeconfig::read()?, OPERATOR_USER.into()),
        };
        for user in config.auth_infos.iter_mut().filter_map(|user| user.auth_info.as_mut()) {
            user.impersonate = (!launch.as_admin).then(|| name.clone());
        }
        for cluster in config.clusters.iter_mut().filter_map(|cluster| cluster.cluster.as_mut()) {
            cluster.server = launch.server.clone().or(cluster.server.take());
        }
        let kubeconfig = files.path().join("kubeconfig");
        std::fs::write(&kubeconfig, serde_json::to_vec(&config)?)?;

        let log = File::options().create(true).append(true).open(files.path().join("log"))?;
        let built = std::env::var_os("CARGO_BIN_EXE_cgscaler").map(PathBuf::from);
        let mut command = Command::new(launch.binary.or(built).context("cannot find cgscaler")?);
        command.arg("run").args(launch.flags).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        command.env("KUBECONFIG", kubeconfig).env("CGSCALER_LISTEN", "127.0.0.1:0");
        // A developer's own AWS identity must never reach a test.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("AWS_")) {
            command.env_remove(name);
        }
        command.env("AWS_EC2_METADATA_DISABLED", "true").envs(launch.env).kill_on_drop(true);
        let mut operator = Self { command, child: None, files };
        operator.restart().await?;
        Ok(operator)
    }

    /// Kills it if it runs, starts it again and waits until it is ready. The log goes on.
    pub async fn restart(&mut self) -> Result<()> {
        self.kill().await?;
        let earlier = self.addresses().len();
        self.child = Some(self.command.spawn().context("cannot start cgscaler")?);
        until("the operator to be ready", async || {
            self.ensure_running()?;
            Ok((self.addresses().len() > earlier && self.get("/readyz").await?.0 == 200).then_some(()))
        })
        .await
    }

    pub async fn kill(&mut self) -> Result<()> {
        match self.child.take() {
            Some(mut child) => Ok(child.kill().await?),
            None => Ok(()),
        }
    }

    /// Sends SIGTERM, and fails unless it then ends well.
    pub async fn stop(&mut self) -> Result<()> {
        self.signal("TERM").await?;
        let Some(mut child) = self.child.take() else { bail!("the operator is not running") };
        let status = tokio::time::timeout(PATIENCE, child.wait()).await??;
        ensure!(status.success(), "the operator ended with {status}");
        Ok(())
    }

    /// `STOP` freezes it, and `CONT` thaws it.
    pub async fn signal(&self, name: &str) -> Result<()> {
        crate::kafka::signal(self.child.as_ref().context("the operator is not running")?, name).await
    }

    pub fn pid(&self) -> Result<u32> {
        self.child.as_ref().and_then(Child::id).context("the operator is not running")
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.child.as_mut().context("the operator is not running")?.try_wait()? {
            Some(status) => bail!("the operator has ended with {status}"),
            None => Ok(()),
        }
    }

    /// Standard output and standard error, of every start.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.files.path().join("log")).unwrap_or_default()
    }

    pub fn lines_with(&self, text: &str) -> Vec<String> {
        self.log().lines().filter(|line| line.contains(text)).map(str::to_owned).collect()
    }

    /// Returns the first line that holds `text`.
    pub async fn until_logged(&self, text: &str) -> Result<String> {
        until(&format!("{text:?} in the log"), async || Ok(self.lines_with(text).into_iter().next())).await
    }

    /// The status code and the body of one of its endpoints.
    pub async fn get(&self, path: &str) -> Result<(u16, String)> {
        let address = self.addresses().pop().context("it has logged no address")?;
        let request = format!("GET {path} HTTP/1.0\r\n\r\n");
        let exchange = move || {
            let mut stream = TcpStream::connect(address)?;
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.write_all(request.as_bytes())?;
            std::io::read_to_string(stream)
        };
        let response = tokio::task::spawn_blocking(exchange).await??;
        let (head, body) = response.split_once("\r\n\r\n").context("not an HTTP response")?;
        Ok((head.split(' ').nth(1).unwrap_or_default().parse()?, body.into()))
    }

    pub async fn metrics(&self) -> Result<String> {
        Ok(self.get("/metrics").await?.1)
    }

    /// The first series of this metric that has all these labels, each written as `name="value"`.
    pub async fn metric(&self, metric: &str, labels: &[&str]) -> Result<Option<f64>> {
        let metrics = self.metrics().await?;
        let mut series = metrics.lines().filter(|line| line.split(['{', ' ']).next() == Some(metric));
        let line = series.find(|line| labels.iter().all(|label| line.contains(label)));
        Ok(line.and_then(|line| line.rsplit(' ').next()).map(str::parse).transpose()?)
    }

    /// Fails unless the workload has this count throughout `span`, and the scaler of its name was deciding.
    pub async fn keeps(&self, workload: &Workload, replicas: u32, span: Duration) -> Result<()> {
        let counts = workload.counts().await?;
        let decided = self.until_decided(&workload.name, 0).await?;
        workload.stays_at(replicas, span).await?;
        self.until_decided(&workload.name, decided).await?;
        let after = workload.counts().await?;
        ensure!(after == counts, "it did not stay at {replicas}: {after:?}");
        Ok(())
    }

    /// Waits until it has made more than `before` decisions for this scaler, and returns how many.
    pub async fn until_decided(&self, scaler: &str, before: u64) -> Result<u64> {
        let ours = format!(r#"name="{scaler}""#);
        until(&format!("a decision for {scaler}"), async || {
            let metrics = self.metrics().await?;
            let series =
                metrics.lines().filter(|it| it.starts_with("cgscaler_decisions_total") && it.contains(&ours));
            let total = series.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).sum::<u64>();
            Ok((total > before).then_some(total))
        })
        .await
    }

    fn addresses(&self) -> Vec<String> {
        let log = self.log();
        let after = log.split("serves metrics and probes on ").skip(1);
        after.filter_map(|rest| Some(rest.split_once(['\n', '"'])?.0.to_owned())).collect()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        println!("--- the operator's log ---\n{}", self.log());
    }
}
