//! The tests that need the sandbox. `make test-quick` skips them.

mod admission;
mod describe;
mod explain;
mod replay;
mod scan;

use anyhow::Result;
use tokio::process::Command;

use crate::{CGSCALER, Ran, run};

async fn kubectl(arguments: &str, input: &str) -> Result<Ran> {
    run(Command::new("kubectl").args(arguments.split(' ')), input).await
}

#[tokio::test]
async fn kubectl_runs_it_as_a_plugin() -> Result<()> {
    let folder = tempfile::tempdir()?;
    std::os::unix::fs::symlink(CGSCALER, folder.path().join("kubectl-cgscaler"))?;
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH")?);
    let ran =
        run(Command::new("kubectl").args(["cgscaler", "explain", "--help"]).env("PATH", path), "").await?;
    ran.ok().says("Usage: kubectl cgscaler explain");
    Ok(())
}
