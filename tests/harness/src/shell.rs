//! Commands as a user would type them in a clone, against a sandbox's cluster.

use std::io::{BufRead, BufReader, Seek, Write};
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tokio::process::Command;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

pub struct Shell {
    pub kubeconfig: String,
    /// It ends when its standard input is dropped.
    _sandbox: Option<Child>,
}

impl Shell {
    /// On the cluster that all tests share.
    pub fn shared() -> Result<Self> {
        let sandbox = std::env::var("SANDBOX_DIR").context("run this under tests/sandbox/run")?;
        Ok(Self { kubeconfig: format!("{sandbox}/kubeconfig"), _sandbox: None })
    }

    /// On a new cluster, for a test that changes what belongs to a whole one.
    pub async fn private() -> Result<Self> {
        let mut sandbox = std::process::Command::new(format!("{REPOSITORY}/tests/sandbox/run"))
            .args(["bash", "-c", "echo $KUBECONFIG; cat"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut lines = BufReader::new(sandbox.stdout.take().context("no pipe")?).lines();
        let kubeconfig =
            tokio::task::spawn_blocking(move || lines.next()).await?.context("no sandbox started")??;
        Ok(Self { kubeconfig, _sandbox: Some(sandbox) })
    }

    /// Runs a bash script, and returns what it printed.
    pub async fn run(&self, script: &str) -> Result<String> {
        self.feed(script, "").await
    }

    /// As [`Self::run`], with `input` on its standard input.
    pub async fn feed(&self, script: &str, input: &str) -> Result<String> {
        match self.attempt(script, input).await? {
            Ok(output) => Ok(output),
            Err(complaint) => bail!("`{script}` failed: {complaint}"),
        }
    }

    pub async fn json(&self, script: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(script).await?)?)
    }

    /// Runs a script that must fail, and returns what it printed.
    pub async fn refusal(&self, script: &str) -> Result<String> {
        let outcome = self.attempt(script, "").await?;
        ensure!(outcome.is_err(), "`{script}` succeeded: {outcome:?}");
        Ok(outcome.unwrap_err())
    }

    /// The inner result is the script's: its output, or all that it printed if it failed.
    pub async fn attempt(&self, script: &str, input: &str) -> Result<Result<String, String>> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        let output = Command::new("bash")
            .args(["-euo", "pipefail", "-c", script])
            .current_dir(REPOSITORY)
            .env("KUBECONFIG", &self.kubeconfig)
            .stdin(stdin)
            .kill_on_drop(true)
            .output()
            .await?;
        let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        Ok(if output.status.success() { Ok(stdout.trim_end().into()) } else { Err(stdout + &stderr) })
    }
}
