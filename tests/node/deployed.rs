//! A namespace whose pods run, with the operator and the example consumer as images.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use harness::kubernetes::{Namespace, Scaler, Tracked, merged};
use harness::shell::Shell;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

pub const OPERATOR_PODS: &str = "--selector app.kubernetes.io/name=cgscaler";

/// The files of `make dist`, around the binary under test, as the shell names their folder.
/// The binary's archive is unpacked there.
pub const DIST: &str = "$SANDBOX_DIR/dist";

pub struct Site {
    pub shell: Shell,
    pub namespace: Namespace,
    /// The broker, by a name that only the pods' DNS knows.
    bootstrap: String,
}

impl Site {
    pub async fn new(prefix: &str) -> Result<Self> {
        let bootstrap =
            std::env::var("KAFKA_POD_BOOTSTRAP").context("run this under tests/sandbox/run --node")?;
        let site = Self { shell: Shell::shared()?, namespace: Namespace::new(prefix).await?, bootstrap };
        site.shell.run(&format!("node-namespace {}", site.namespace.name)).await?;
        static IMAGES: OnceCell<()> = OnceCell::const_new();
        IMAGES.get_or_try_init(|| load_images(&site.shell)).await?;
        Ok(site)
    }

    pub async fn kubectl(&self, arguments: &str) -> Result<String> {
        self.shell.run(&format!("kubectl --namespace {} {arguments}", self.namespace.name)).await
    }

    /// Installs the release's chart and image here, and waits until every replica is ready.
    pub async fn install(&self, flags: &str) -> Result<()> {
        let name = &self.namespace.name;
        let script = format!(
            "helm install cgscaler {DIST}/*.tgz --namespace {name} --wait --timeout 3m --set crds.install=false {flags}"
        );
        self.shell.run(&script).await.map(drop)
    }

    /// Runs the demo's consumers as the Deployment `topic`, in the group of that name.
    pub async fn consumers(&self, topic: &str, replicas: u32, more_arguments: &[&str]) -> Result<Tracked> {
        let manifest = include_str!("../../examples/demo/consumers.yaml").replace("orders", topic);
        let mut manifest: Value = serde_yaml::from_str(&manifest)?;
        manifest["spec"]["replicas"] = replicas.into();
        let arguments = manifest["spec"]["template"]["spec"]["containers"][0]["args"].as_array_mut();
        arguments.context("the consumer has no args")?.extend(more_arguments.iter().map(|&it| it.into()));
        self.namespace.track(manifest).await
    }

    /// A scaler of [`Self::consumers`].
    pub async fn scaler(&self, topic: &str, spec: Value) -> Result<Scaler> {
        let usual = json!({"consumerGroup": topic, "kafka": {"bootstrapServers": [self.bootstrap]}});
        self.namespace.scaler(topic, merged(usual, spec)).await
    }

    /// The log of every replica, once it is known that none has restarted or lacked a right.
    pub async fn untroubled_log(&self) -> Result<String> {
        let log = self.kubectl(&format!("logs {OPERATOR_PODS} --tail -1")).await?;
        ensure!(!log.to_lowercase().contains("forbidden"), "the chart grants too little:\n{log}");
        let restarts =
            self.kubectl(&format!("get pods {OPERATOR_PODS} -o 'jsonpath={{..restartCount}}'")).await?;
        ensure!(restarts.split(' ').all(|count| count == "0"), "the replicas restarted {restarts} times");
        Ok(log)
    }
}

impl Drop for Site {
    /// The test runner shows this if the test failed.
    fn drop(&mut self) {
        let name = &self.namespace.name;
        let script = format!(
            "kubectl -n {name} get pods,cgs -o wide; kubectl -n {name} logs {OPERATOR_PODS} --tail 60"
        );
        if let Ok(output) = std::process::Command::new("bash").args(["-c", &script]).output() {
            println!("{}", String::from_utf8_lossy(&output.stdout));
        }
    }
}

async fn load_images(shell: &Shell) -> Result<()> {
    let operator = Path::new(env!("CARGO_BIN_EXE_cgscaler"));
    let consumer = operator.with_file_name("examples/consumer");
    ensure!(consumer.exists(), "build the example first: cargo build --example consumer");
    let (operator, consumer) = (operator.display(), consumer.display());
    let release = format!(
        "set -e
         packaging/dist '{operator}' {DIST}
         cd {DIST}
         sha256sum --check SHA256SUMS
         tar --extract --strip-components 1 --file *.tar.gz
         ctr --namespace k8s.io images import *.oci.tar"
    );
    let consumer = format!("load-image consumer:sandbox '{consumer}' Dockerfile");
    tokio::try_join!(shell.run(&release), shell.run(&consumer)).map(drop)
}
