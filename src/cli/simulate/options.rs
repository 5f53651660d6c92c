//! The traffic and the consumers of a simulation, as flags.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::cli::flags::{duration, speed, time};
use crate::clock;
use crate::scaling::{Assignor, Policy, Span, Time};
use crate::simulate::{Client, Rebalance, SHAPES, Shape, Skew, Trace, Workload};

/// How much of a member the hottest partition needs at a built-in shape's peak.
const PEAK_SHARE: f64 = 0.8;

#[derive(clap::Args)]
pub struct Traffic {
    /// Built-in traffic
    #[arg(long, default_value = "daily", value_parser = shapes())]
    shape: String,

    /// Recorded traffic: a CSV of time and messages a second, or - for standard input
    #[arg(long = "traffic", visible_alias = "trace", value_name = "FILE.csv", conflicts_with = "shape")]
    recording: Option<PathBuf>,

    /// Scale the traffic to this many messages a second in its busiest minute [default for a shape: 80% of
    /// what the partitions allow]
    #[arg(long, value_name = "RATE")]
    peak: Option<f64>,

    /// Leave out this much from the start
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    skip: Option<Duration>,

    /// Stop after this long
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    duration: Option<Duration>,

    /// When the traffic starts, which matters to schedules [default: last Monday at 00:00 UTC]
    #[arg(long, value_name = "TIME", value_parser = time)]
    start: Option<Time>,

    /// Another seed gives another instance of the shape
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

fn shapes() -> PossibleValuesParser {
    PossibleValuesParser::new(
        SHAPES.iter().map(|shape| PossibleValue::new(shape.name).help(shape.description)),
    )
}

impl Traffic {
    pub fn start(&self) -> Time {
        // The Unix epoch was a Thursday.
        let (now, day) = (clock::now().0.as_secs(), 86_400);
        self.start.unwrap_or(Time::from_secs(now - (now + 3 * day) % (7 * day)))
    }

    /// The built-in shape or the recording, whole.
    pub fn trace(&self, workload: &Workload) -> Result<Trace> {
        Ok(match &self.recording {
            Some(path) if path == Path::new("-") => Trace::from_csv("stdin", std::io::stdin())?,
            Some(path) => Trace::read(path)?,
            None => Shape::named(&self.shape)
                .context("no such shape")?
                .trace(workload.rate_at(PEAK_SHARE), self.seed),
        })
    }

    /// Applies `--skip`, `--duration` and `--peak` to a trace that begins at `start`.
    pub fn adjust(&self, mut trace: Trace, start: Time) -> Result<(Trace, Time)> {
        ensure!(
            self.peak.is_none_or(|peak| peak > 0.0 && peak <= 1e10),
            "--peak must be above 0, and at most 1e10"
        );
        if self.skip.is_some() || self.duration.is_some() {
            let whole = Span(trace.duration());
            trace = trace.window(self.skip.unwrap_or_default(), self.duration.unwrap_or(Duration::MAX));
            ensure!(
                !trace.duration().is_zero(),
                "--skip and --duration leave nothing of the traffic's {whole}"
            );
        }
        if let Some(peak) = self.peak {
            trace = trace.with_peak(peak);
        }
        Ok((trace, start + self.skip.unwrap_or_default()))
    }
}

#[derive(clap::Args)]
pub struct Consumers {
    /// The topic's partitions
    #[arg(long, value_name = "COUNT", default_value_t = Workload::default().partitions)]
    partitions: u32,

    /// The messages that one pod handles each second [default: 100, or what --group is seen to handle]
    #[arg(long, value_name = "RATE", value_parser = speed)]
    pub pod_capacity: Option<f64>,

    /// How uneven the partitions are, as a Zipf exponent: 0 is even, and at 1 the hottest has twice the second
    #[arg(long, value_name = "EXPONENT", default_value_t = 0.0)]
    skew: f64,

    /// The consumers' assignor, unless --group shows it. Under the last two, a rebalance stops only the partitions that move
    #[arg(long, default_value = "range", value_parser = ["range", "roundrobin", "sticky", "cooperative-sticky", "uniform"])]
    assignor: String,

    /// The consumers' client library, which sets the order in which a member reads its partitions
    #[arg(long, value_enum, default_value = "java")]
    client: Client,

    /// From asking for a pod until it joins the group
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = duration)]
    startup: Duration,

    /// How long a rebalance stops consumption
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    rebalance_pause: Duration,

    /// The time between a consumer's commits
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    commit_interval: Duration,

    /// The messages a second that all pods together cannot exceed, as behind one database
    #[arg(long, value_name = "RATE")]
    shared_limit: Option<f64>,
}

impl Consumers {
    pub fn workload(&self, policy: &Policy, seed: u64) -> Result<Workload> {
        let cooperative = matches!(self.assignor.as_str(), "cooperative-sticky" | "uniform");
        let workload = Workload {
            partitions: self.partitions,
            skew: if self.skew == 0.0 { Skew::Even } else { Skew::Zipf(self.skew) },
            assignor: Assignor::named(&self.assignor),
            rebalance: if cooperative { Rebalance::Cooperative } else { Rebalance::Eager },
            client: self.client,
            pod_capacity: self.pod_capacity.unwrap_or(Workload::default().pod_capacity),
            consumers_per_pod: policy.consumers_per_pod.unwrap_or(1),
            shared_limit: self.shared_limit,
            startup: self.startup,
            pause: self.rebalance_pause,
            commit_interval: self.commit_interval,
            seed,
            ..Workload::default()
        };
        workload.validate()?;
        Ok(workload)
    }
}
