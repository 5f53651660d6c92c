//! Runs consumers of six Kafka clients under cgscaler and under KEDA, on a real control plane and a real
//! broker. `make bench-clients` runs it, and docs/clients.md gives the method.

#[allow(dead_code, reason = "the live benchmark uses the rest")]
#[path = "../live/cluster.rs"]
mod cluster;
#[path = "../live/common.rs"]
mod common;
#[allow(dead_code, reason = "the live benchmark uses the rest")]
#[path = "../live/contender.rs"]
mod contender;
#[allow(dead_code, reason = "the live benchmark uses the rest")]
#[path = "../live/sandbox.rs"]
mod sandbox;

mod hosts;
mod record;
mod runs;
mod samples;
mod scenarios;
mod summary;
mod traffic;
mod waits;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use serde_json::Map;
use tokio::process::Command;

use common::{PATIENCE, round, say, until, write};
use sandbox::{Programs, Sandbox, project};
use scenarios::Scenario;

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    programs: Programs,
    /// The folder for clients.json, and for each run's figures and dumps.
    #[arg(long)]
    out: PathBuf,
    /// Only the runs whose names hold one of these. The figures of the others are kept from their last run.
    filters: Vec<String>,
    /// Run in the sandbox that is already there.
    #[arg(long, hide = true)]
    inside: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { programs, out, filters, inside, .. } = Arguments::parse();
    let (chosen, folder) = (choose(&filters)?, out.join("clients"));
    if inside {
        let sandbox = Sandbox::enter(programs).await?;
        let done = runs::run(&sandbox, &chosen, &folder).await;
        sandbox::run(Command::new("cp").arg("-r").arg(sandbox.dir.join("logs")).arg(&folder)).await?;
        // Consumers and watches are still running, and end with the sandbox.
        std::process::exit(done.inspect_err(|error| say(&format!("{error:#}"))).is_err().into());
    }

    programs.ensure_present()?;
    sandbox::run(Command::new(project().join(hosts::PROGRAM)).arg("--install")).await?;
    for old in chosen.iter().map(|scenario| folder.join(scenario.name())).filter(|old| old.exists()) {
        fs::remove_dir_all(old)?;
    }
    fs::create_dir_all(&folder)?;
    ensure!(sandbox::rerun_inside(&["--inside"]).await?, "it failed; its logs are in {}", folder.display());

    let mut runs = Map::new();
    for name in scenarios::all().iter().map(Scenario::name) {
        if let Ok(text) = fs::read(folder.join(&name).join("figures.json")) {
            runs.insert(name, serde_json::from_slice(&text)?);
        }
    }
    write(&out.join("clients.json"), &summary::summarize(runs))?;
    println!("all figures are in {}", out.join("clients.json").display());
    Ok(())
}

fn choose(filters: &[String]) -> Result<Vec<Scenario>> {
    let mut scenarios = scenarios::all();
    let names: Vec<_> = scenarios.iter().map(Scenario::name).collect();
    for filter in filters {
        let matched = names.iter().any(|name| name.contains(filter));
        ensure!(matched, "no run has {filter:?} in its name; the runs are {}", names.join(", "));
    }
    scenarios.retain(|it| filters.is_empty() || filters.iter().any(|filter| it.name().contains(filter)));
    Ok(scenarios)
}
