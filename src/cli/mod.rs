//! The command line.

mod brokers;
mod check;
mod cluster;
mod describe;
mod explain;
mod flags;
mod input;
mod keda;
mod logging;
mod output;
mod plot;
mod replay;
mod run;
mod runtime;
mod scan;
mod simulate;

use std::io::ErrorKind;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

use crate::api;

/// Keeps a Kafka consumer group up with its topics, on the fewest pods and with none idle.
#[derive(Parser)]
#[command(name = "cgscaler", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Find each workload's idle pods, and what a scaler would save, with nothing installed
    Scan(scan::Args),
    /// Run the operator, in a cluster or against the current kubeconfig context
    Run(run::Args),
    /// Show a group's offsets, lag and idle consumers, straight from Kafka
    Describe(describe::Args),
    /// Say why a scaler runs this many pods, from its status
    Explain(explain::Args),
    /// Preview a scaler on built-in traffic, a recording or a real group's history
    Simulate(simulate::Args),
    /// Turn KEDA's ScaledObjects into scalers in Observe mode
    FromKeda(keda::Args),
    /// Validate manifests by the API server's rules, with no cluster
    Check(check::Args),
    /// Print the CustomResourceDefinitions
    #[command(after_help = "Example:\n  cgscaler crd | kubectl apply -f -")]
    Crd {
        /// Print its fields as a Markdown page instead
        #[arg(long)]
        reference: bool,
    },
    /// Print a shell's completion script
    #[command(alias = "completions", after_help = "Example:\n  source <(cgscaler completion bash)")]
    Completion { shell: Shell },
}

pub fn main() -> ExitCode {
    // kubectl runs a plugin by the name of its file.
    let program = std::env::args_os().next().unwrap_or_default();
    let plugin = Path::new(&program).file_stem().is_some_and(|name| name == "kubectl-cgscaler");
    let matches = Cli::command().bin_name(if plugin { "kubectl cgscaler" } else { "cgscaler" }).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    execute(cli.command).unwrap_or_else(|error| {
        // The reader, such as `head`, has all that it wants.
        if error
            .downcast_ref::<output::Unwritable>()
            .is_some_and(|error| error.0.kind() == ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        output::tell(&format!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Describe(args) => return describe::run(args),
        Command::FromKeda(args) => return keda::run(args),
        Command::Check(args) => return check::run(args),
        Command::Run(args) => run::run(args)?,
        Command::Explain(args) => return explain::run(args),
        Command::Scan(args) => scan::run(args)?,
        Command::Simulate(args) => simulate::run(args)?,
        Command::Crd { reference: true } => output::print(&api::reference())?,
        Command::Crd { reference: false } => output::print(&api::crds_yaml()?)?,
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "cgscaler", &mut script);
            output::print(&String::from_utf8(script)?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
