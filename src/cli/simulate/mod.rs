//! `cgscaler simulate`: a scaler beside a fixed size and a lag threshold, on a virtual clock.

mod live;
mod options;
mod summary;

use std::path::PathBuf;

use anyhow::{Result, bail};

use self::live::{LiveFlags, Setting};
use self::options::{Consumers, Traffic};
use self::summary::Summary;
use super::brokers::BrokerFlags;
use super::check::Finding;
use super::flags::require_extension;
use super::input;
use super::output::{self, Output, progress_bar, tell};
use super::plot::{self, POINTS, Run};
use crate::api::{ConsumerGroupScaler, Validator};
use crate::scaling::{Mode, Policy, Replicas, count, grouped};
use crate::simulate::{Keda, Scaler, Simulation};

#[derive(clap::Args)]
#[command(group(BrokerFlags::address().requires("group")), after_help = "\
The scaler is told nothing of the consumers: it learns them from offsets, as the operator does.

Examples:
  cgscaler simulate -f scaler.yaml --shape spikes --plot spikes.svg
  cgscaler simulate -f scaler.yaml --traffic grafana.csv --partitions 12 --pod-capacity 250
  cgscaler simulate --bootstrap-server kafka:9092 --group billing --history 7d")]
pub struct Args {
    /// A manifest with the scaler, or - for standard input [default: a scaler with no optional field]
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: Option<PathBuf>,

    /// Which scaler, if the file has several
    #[arg(long, requires = "file")]
    name: Option<String>,

    /// Draw traffic, replicas and delay into this file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,

    /// List the scaler's rescales with their reasons
    #[arg(long)]
    rescales: bool,

    #[command(flatten)]
    output: Output,

    /// The fixed size [default: today's size of --group, or what the busiest minute needs]
    #[arg(long, value_name = "PODS", help_heading = "Compared with", value_parser = clap::value_parser!(u32).range(1..))]
    fixed: Option<u32>,

    /// The lagThreshold of KEDA's rule, whose own default is 10 [default: what a pod handles between commits]
    #[arg(long, value_name = "MESSAGES", help_heading = "Compared with", value_parser = clap::value_parser!(u64).range(1..))]
    lag_threshold: Option<u64>,

    #[command(flatten, next_help_heading = "Traffic")]
    traffic: Traffic,

    #[command(flatten, next_help_heading = "A real group")]
    live: LiveFlags,

    #[command(flatten, next_help_heading = "Consumers")]
    consumers: Consumers,
}

pub fn run(args: Args) -> Result<()> {
    require_extension("--plot", args.plot.as_deref(), "svg")?;
    let scaler = scaler(&args)?;
    let policy = scaler.as_ref().map(|scaler| scaler.spec.policy()).transpose()?.unwrap_or_default();
    let policy = Policy { mode: Mode::Auto, ..policy };
    if scaler.as_ref().is_some_and(|scaler| !scaler.spec.additional_groups.is_empty()) {
        tell("warning: only the main group is simulated, not additionalGroups");
    }
    let setting = setting(&args, &policy)?;
    let Setting { trace, workload, .. } = &setting;
    if !setting.speed_is_seen && trace.busiest_minute() > workload.rate_at(1.0) {
        tell(&format!(
            "warning: no number of such pods can keep up with the busiest minute; they manage {} messages a second. \
             Check --pod-capacity and --partitions",
            grouped(workload.rate_at(1.0) as u64)
        ));
    }

    let runs = compete(&args, &policy, &setting)?;
    let summary = Summary::new(scaler.as_ref(), &policy, &setting, &runs);
    if let Some(path) = &args.plot {
        let picture = plot::svg(&summary.title(), policy.goal.max_delay(), &runs);
        output::write(path, &picture)?;
    }
    args.output.show(&summary, || summary.text(args.rescales))
}

fn setting(args: &Args, policy: &Policy) -> Result<Setting> {
    let workload = args.consumers.workload(policy, args.traffic.seed)?;
    let setting =
        match args.live.read(&workload, args.consumers.pod_capacity.is_some(), policy.goal.max_delay())? {
            Some(live) => live,
            None => {
                let (trace, start) = (args.traffic.trace(&workload)?, args.traffic.start());
                Setting { trace, workload, start, pods: None, speed_is_seen: false }
            }
        };
    let (trace, start) = args.traffic.adjust(setting.trace, setting.start)?;
    Ok(Setting { trace, start, ..setting })
}

fn scaler(args: &Args) -> Result<Option<ConsumerGroupScaler>> {
    let Some(path) = &args.file else { return Ok(None) };
    let (file, manifests) = (input::name(path), input::manifests(path)?);
    let validator = Validator::default();
    let ours = manifests.iter().filter(|manifest| Validator::concerns(manifest));
    let scalers: Vec<_> = ours.filter(|manifest| !validator.is_connection(&manifest.object)).collect();
    let chosen: Vec<_> =
        scalers.iter().filter(|found| args.name.as_ref().is_none_or(|name| found.name() == name)).collect();
    let manifest = match chosen.as_slice() {
        [only] => only,
        _ if scalers.is_empty() => bail!("{file} holds no ConsumerGroupScaler"),
        _ => {
            let names: Vec<_> = scalers.iter().map(|manifest| manifest.name()).collect();
            bail!(
                "{file} holds {}; choose one with --name: {}",
                count(names.len() as u64, "scaler"),
                names.join(", ")
            )
        }
    };
    match validator.validate(&manifest.object) {
        Ok(scaler) => Ok(Some(scaler)),
        Err(faults) => {
            faults.into_iter().for_each(|fault| tell(&Finding::new(&file, manifest, fault).to_string()));
            bail!("the scaler is invalid")
        }
    }
}

/// The scaler, the lag threshold and the fixed size, in this order.
fn compete(args: &Args, policy: &Policy, setting: &Setting) -> Result<Vec<Run>> {
    let Setting { trace, workload, .. } = setting;
    let fixed = args.fixed.or(setting.pods).unwrap_or_else(|| workload.pods_for(trace.busiest_minute()));
    // Much below this, the lag that commits hide would alone hold a threshold at the cap.
    let fitting = (workload.pod_capacity * workload.commit_interval.as_secs_f64()).ceil() as u64;
    let lag_threshold = args.lag_threshold.unwrap_or(fitting);
    let min_replicas = policy.min_replicas.max(1);
    let keda = Keda {
        lag_threshold,
        min_replicas,
        // KEDA's own default of 100 would hold it back on a large topic, where the scaler has no such limit.
        max_replicas: policy.max_replicas.unwrap_or(Replicas::MAX),
        ..Keda::default()
    };
    let contenders = [
        ("cgscaler".to_owned(), Scaler::Cgscaler(policy.clone())),
        (format!("lag threshold {}", grouped(lag_threshold)), Scaler::Keda(keda)),
        (format!("fixed at {fixed}"), Scaler::Fixed(fixed)),
    ];
    let bar = progress_bar("");
    let runs = contenders.into_iter().map(|(label, scaler)| {
        bar.set_message(label.clone());
        let simulation = Simulation::new(trace, workload, scaler)?
            .starting_at(setting.start)
            .late_after(policy.goal.max_delay());
        let report = simulation.with_series(POINTS).run(|done| bar.set_position((done * 1000.0) as u64));
        Ok(Run { label, report })
    });
    runs.collect()
}
