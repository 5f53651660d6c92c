//! Measures cgscaler, and KEDA beside it, on a real control plane and real brokers.
//! `make bench-live` runs it, and docs/benchmarks.md gives the method.

mod brokers;
mod cluster;
mod common;
mod contender;
mod crowd;
mod flow;
mod meter;
mod parts;
mod pods;
mod sandbox;
mod stopwatch;
mod summary;
mod wire;
mod workloads;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use serde_json::json;
use tokio::process::Command;

use common::{PATIENCE, round, say, until, write};
use parts::Part;
use sandbox::{Programs, Sandbox};

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    programs: Programs,
    /// The folder for live.json, and for each part's figures and logs.
    #[arg(long)]
    out: PathBuf,
    /// With none, all run. The figures of the others are kept from their last run.
    parts: Vec<Part>,
    /// Run this part, in the sandbox that is already there.
    #[arg(long, hide = true)]
    inside: Option<Part>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { programs, out, parts, inside, .. } = Arguments::parse();
    if let Some(part) = inside {
        return run_inside(part, programs, &out).await;
    }
    programs.ensure_present()?;
    let lane = async |lane: &[Part]| {
        let mut failed = Vec::new();
        for &part in lane.iter().filter(|part| parts.is_empty() || parts.contains(part)) {
            if let Err(error) = run_in_new_sandbox(part, &out).await {
                failed.push(format!("{}: {error:#}", part.name()));
            }
        }
        failed
    };
    let mut failed = futures::future::join_all(Part::LANES.map(lane)).await.concat();
    failed.extend(lane(Part::ALONE).await);

    let mut figures = json!({"cores": std::thread::available_parallelism()?.get()});
    for &part in Part::value_variants() {
        if let Ok(text) = fs::read(folder(&out, part).join("figures.json")) {
            figures[part.name()] = serde_json::from_slice(&text)?;
        }
    }
    write(&out.join("live.json"), &summary::summarize(figures))?;
    println!("all figures are in {}", out.join("live.json").display());
    ensure!(failed.is_empty(), "{}", failed.join("\n"));
    Ok(())
}

fn folder(out: &Path, part: Part) -> PathBuf {
    out.join("live").join(part.name())
}

async fn run_in_new_sandbox(part: Part, out: &Path) -> Result<()> {
    let folder = folder(out, part);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    let succeeded = sandbox::rerun_inside(&["--inside", &part.name()]).await?;
    ensure!(succeeded, "it failed; its logs are in {}", folder.display());
    Ok(())
}

async fn run_inside(part: Part, programs: Programs, out: &Path) -> Result<()> {
    let (sandbox, folder) = (Sandbox::enter(programs).await?, folder(out, part));
    say(&format!("{} starts", part.name()));
    let figures = part.run(&sandbox).await;
    sandbox::run(Command::new("cp").arg("-r").arg(sandbox.dir.join("logs")).arg(&folder)).await?;
    write(&folder.join("figures.json"), &figures?)?;
    say(&format!("{} is done", part.name()));
    // Consumers and watches are still running, and end with the sandbox.
    std::process::exit(0)
}
