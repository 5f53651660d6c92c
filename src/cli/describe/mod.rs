//! `cgscaler describe`: groups as the brokers show them, with no Kubernetes.

mod follow;
mod view;

use std::collections::HashMap;
use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ArgGroup;
use tokio::time::MissedTickBehavior;

use self::follow::Follower;
use self::view::{GroupView, Snapshot};
use super::brokers::{self, BrokerFlags, sentence};
use super::flags::duration;
use super::output::{self, Format, Output, tell};
use super::runtime::block_on;
use crate::kafka::Inspector;
use crate::scaling::Reading;

#[derive(clap::Args)]
#[command(
    group(BrokerFlags::address().required(true)),
    group(ArgGroup::new("which").required(true)),
    after_help = "\
The table is that of kafka-consumer-groups.sh --describe. Exits with 1 if a group could not be read whole.

Examples:
  cgscaler describe --bootstrap-server kafka:9092 --group billing
  cgscaler describe --bootstrap-server kafka:9092 --group billing --watch
  cgscaler describe --bootstrap-server kafka:9093 --command-config client.properties --all-groups --summary"
)]
pub struct Args {
    #[command(flatten)]
    brokers: BrokerFlags,

    /// A consumer group; may be repeated
    #[arg(short, long = "group", value_name = "GROUP", group = "which")]
    groups: Vec<String>,

    /// Every consumer group, and a summary of their idle consumers
    #[arg(short = 'A', long, group = "which")]
    all_groups: bool,

    /// Print only one line for each group
    #[arg(long)]
    summary: bool,

    /// Keep reading, and add rates and delay
    #[arg(short, long)]
    watch: bool,

    /// The time between readings
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = duration, requires = "watch")]
    interval: Duration,

    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(args.interval >= Duration::from_millis(100), "--interval must be at least 100ms");
    let connection = args.brokers.connection()?;
    block_on(async {
        let mut inspector = brokers::connect(&connection, &args.groups).await?;
        // That shows open transactions, but costs too many requests to repeat, or to make for every group.
        if !args.all_groups && !args.watch {
            inspector = inspector.thorough();
        }
        if args.watch { watch(&args, &inspector).await } else { once(&args, &inspector).await }
    })
}

async fn once(args: &Args, inspector: &Inspector) -> Result<ExitCode> {
    let readings = brokers::read(inspector, &args.groups).await?;
    let snapshot =
        Snapshot::new(readings.iter().map(|(group, reading)| GroupView::new(group, reading)).collect());
    args.output.show(&snapshot, || snapshot.text(!args.summary, args.summary || args.all_groups))?;
    Ok(if complain(&readings) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Says what could not be read, and returns whether there was any.
fn complain(readings: &[(String, Reading)]) -> bool {
    let mut any = false;
    for (group, reading) in readings {
        let Some(problem) = brokers::problem(reading) else { continue };
        let named = problem.message.contains(&format!("group {group:?}"));
        let subject = if named { String::new() } else { format!("group {group:?}: ") };
        tell(&format!("error: {subject}{}", sentence(problem)));
        any = true;
    }
    any
}

async fn watch(args: &Args, inspector: &Inspector) -> Result<ExitCode> {
    let mut followers = HashMap::<String, Follower>::new();
    let mut ticks = tokio::time::interval(args.interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let readings = match brokers::read(inspector, &args.groups).await {
            Ok(readings) => readings,
            Err(error) => {
                tell(&format!("error: {error:#}"));
                continue;
            }
        };
        let mut earlier = std::mem::take(&mut followers);
        let views = readings.iter().map(|(group, reading)| {
            let follower =
                followers.entry(group.clone()).or_insert(earlier.remove(group).unwrap_or_default());
            GroupView::new(group, reading).with(follower.follow(reading))
        });
        let snapshot = Snapshot::new(views.collect());
        output::print(match args.output.format {
            Format::Text if std::io::stdout().is_terminal() => "\x1b[H\x1b[2J",
            Format::Yaml => "---\n",
            Format::Text | Format::Json => "",
        })?;
        let text = || snapshot.text(!args.summary, args.summary || args.all_groups);
        args.output.show(&snapshot, || format!("{}\n{}\n", snapshot.time.0, text()))?;
        complain(&readings);
    }
}
