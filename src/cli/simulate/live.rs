//! A real group's traffic and shape, read from its brokers.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use crate::cli::brokers::{self, BrokerFlags, still_read};
use crate::cli::flags::duration;
use crate::cli::output::{length, tell};
use crate::cli::replay::{HistoryFlags, Sizing};
use crate::cli::runtime::block_on;
use crate::scaling::{Replicas, Time};
use crate::simulate::{Trace, Workload};

#[derive(clap::Args)]
pub struct LiveFlags {
    /// Replay this consumer group's real traffic, with its partitions, skew and assignor
    #[arg(short, long, requires = "address", conflicts_with_all = ["shape", "recording", "partitions", "skew", "start"])]
    group: Option<String>,

    /// How much of its traffic
    #[arg(long, value_name = "DURATION", default_value = "7d", requires = "group", value_parser = duration)]
    history: Duration,

    #[command(flatten)]
    brokers: BrokerFlags,

    #[command(flatten)]
    reading: HistoryFlags,
}

/// What a simulation runs.
pub struct Setting {
    pub trace: Trace,
    pub workload: Workload,
    pub start: Time,
    /// A real group's pods today.
    pub pods: Option<Replicas>,
    /// The workload's speed is only what the group was seen to handle.
    pub speed_is_seen: bool,
}

impl LiveFlags {
    /// `None` without `--group`. `consumers` has what the brokers do not show, and a speed if `has_speed`.
    pub fn read(&self, consumers: &Workload, has_speed: bool, goal: Duration) -> Result<Option<Setting>> {
        let Some(name) = &self.group else { return Ok(None) };
        let connection = self.brokers.connection()?;
        let (group, histories) = block_on(async {
            let names = std::slice::from_ref(name);
            let inspector = brokers::connect(&connection, names).await?.thorough();
            let reading = inspector.read(names).await.remove(0);
            if let Some(problem) = brokers::problem(&reading) {
                return Err(brokers::error(problem.clone()));
            }
            let group = still_read(&*reading.map_err(brokers::error)?);
            ensure!(
                !group.topics.is_empty(),
                "group {name} has neither partitions nor commits, so its topics are unknown"
            );
            let histories = self.reading.read(&inspector, &[&group], self.history).await?;
            Ok((group, histories))
        })?;
        let recording =
            histories.of(&group).map_err(|cause| anyhow!("cannot replay group {name}: {cause}"))?;
        let (trace, mut workload) = (recording.trace(), recording.workload(consumers.clone()));
        if recording.is_cut_short {
            tell(&format!(
                "warning: retention keeps only {} of the history",
                length(trace.duration().as_secs())
            ));
        }
        if !has_speed {
            // Without Kubernetes, nothing says whether an autoscaler has changed the group's size.
            let speed = recording.seen_member_speed(Sizing::Autoscaled, goal);
            let speed = speed.context("the group committed nothing in that time: give --pod-capacity")?;
            workload.pod_capacity = speed * f64::from(workload.consumers_per_pod);
        }
        let pods = Some((group.members().len() as u32).div_ceil(workload.consumers_per_pod))
            .filter(|&pods| pods > 0);
        workload.initial_replicas = pods;
        Ok(Some(Setting { trace, workload, start: recording.start(), pods, speed_is_seen: !has_speed }))
    }
}
