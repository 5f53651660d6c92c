//! `cgscaler scan`: each workload's groups, its idle pods, and what a scaler would save. It only reads.

mod assess;
mod autoscalers;
mod findings;
mod hints;
mod inventory;
mod page;
mod pairing;
mod requests;
mod savings;
mod scalers;
mod survey;
mod text;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};

use self::findings::Scan;
use self::inventory::Inventory;
use self::savings::{ReplayFlags, Replayer};
use self::scalers::{ScalerFlags, Writer};
use self::survey::Survey;
use super::brokers::{self, BrokerFlags};
use super::cluster::ClusterFlags;
use super::flags::{duration, require_extension};
use super::output::{self, Output, tell};
use super::runtime::block_on;
use crate::kafka::Connection;
use crate::scaling::Goal;

#[derive(clap::Args)]
#[command(
    group(BrokerFlags::address().required(true)),
    after_help = "\
It needs `list` on pods, and Describe on the groups and their topics. It reads no Secret and changes nothing.

Examples:
  cgscaler scan --bootstrap-server kafka:9092 -A
  cgscaler scan --bootstrap-server kafka:9092 -n shop --history 7d --report scan.html
  cgscaler scan --bootstrap-server kafka:9092 -n shop --scalers | kubectl apply -f -"
)]
pub struct Args {
    #[command(flatten)]
    brokers: BrokerFlags,

    /// Only this consumer group; may be repeated. A pod's work for other groups is then not seen
    #[arg(short, long = "group", value_name = "GROUP")]
    groups: Vec<String>,

    /// How long a message may wait, in the replay and in the scalers [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_delay: Option<Duration>,

    /// Also write the result as one self-contained page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,

    #[command(flatten)]
    output: Output,

    #[command(flatten, next_help_heading = "Cluster")]
    cluster: ClusterFlags,

    #[command(flatten, next_help_heading = "History")]
    replay: ReplayFlags,

    #[command(flatten, next_help_heading = "Scalers")]
    scalers: ScalerFlags,
}

pub fn run(args: Args) -> Result<()> {
    require_extension("--report", args.report.as_deref(), "html")?;
    ensure!(args.max_delay.is_none_or(|delay| delay.as_secs() > 0), "--max-delay must be at least 1s");
    let connection = args.brokers.connection()?;
    let (inventory, scan) = block_on(scan(&args, &connection))?;
    scan.warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
    // First, so that a reader of the output that leaves early does not lose the page.
    let written = args.report.as_ref().map(|path| output::write(path, &page::html(&scan)));
    if args.scalers.scalers {
        tell(&scan.headline());
        let writer = Writer { flags: &args.scalers, connection: &connection, max_delay: args.max_delay };
        writer.print(&inventory, &scan.workloads, args.output)?;
    } else {
        args.output.show(&scan, || scan.text())?;
    }
    written.unwrap_or(Ok(()))
}

async fn scan(args: &Args, connection: &Connection) -> Result<(Inventory, Scan)> {
    let cluster = args.cluster.connect().await?;
    let read_groups = async {
        let inspector = brokers::connect(connection, &args.groups).await?.thorough();
        let readings = brokers::read(&inspector, &args.groups).await?;
        Ok((inspector, readings))
    };
    let (mut inventory, (inspector, readings)) = tokio::try_join!(Inventory::read(&cluster), read_groups)?;
    if let Some(problem) =
        readings.iter().find_map(|(_, it)| it.as_ref().err()).filter(|_| !args.groups.is_empty())
    {
        return Err(brokers::error(problem.clone()));
    }

    let survey = Survey::new(&inventory, readings);
    // The scalers take their brokers' address from there too.
    let wanted = survey.needing_hints(&inventory, args.scalers.scalers);
    inventory.read_config_maps(&cluster, wanted.into_iter()).await;
    let goal = args.max_delay.unwrap_or(Goal::DEFAULT_MAX_DELAY);
    let mut scan = survey.scan(&inventory, cluster.place(), goal);

    if let Some(length) = args.replay.history.filter(|_| !scan.workloads.is_empty()) {
        let replayed = scan.workloads.iter().filter_map(|finding| Some(&survey.groups[finding.only_group?]));
        let histories = args.replay.reading.read(&inspector, &Vec::from_iter(replayed), length).await?;
        Replayer { flags: &args.replay, goal, groups: &survey.groups, histories: &histories }
            .replay_all(&mut scan.workloads);
    }
    survey::rank(&mut scan.workloads);
    Ok((inventory, scan))
}
