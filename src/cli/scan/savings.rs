//! Replays each workload's history at today's size and under a scaler.

use std::sync::Mutex;
use std::time::Duration;

use super::findings::{Finding, Outcome, Replay, SpeedSource};
use crate::cli::flags::{duration, speed};
use crate::cli::output::{length, progress_bar};
use crate::cli::plot::{POINTS, Run};
use crate::cli::replay::{Histories, HistoryFlags, Sizing};
use crate::lock::lock;
use crate::scaling::{Goal, Observation, Policy};
use crate::simulate::{Client, Report, Scaler, Simulation, Workload};

#[derive(clap::Args)]
pub struct ReplayFlags {
    /// Replay this much of each group's real traffic, such as 7d, at today's size and under a scaler
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub history: Option<Duration>,

    /// The messages that one pod handles each second, where no scaler has measured it [default: what the
    /// group is seen to handle, which makes the saving a lower bound]
    #[arg(long, value_name = "RATE", requires = "history", value_parser = speed)]
    pod_capacity: Option<f64>,

    /// From asking for a pod until it joins the group
    #[arg(long, value_name = "DURATION", default_value = "20s", requires = "history", value_parser = duration)]
    startup: Duration,

    #[command(flatten)]
    pub reading: HistoryFlags,
}

pub struct Replayer<'a> {
    pub flags: &'a ReplayFlags,
    pub goal: Duration,
    pub groups: &'a [Observation],
    pub histories: &'a Histories,
}

impl Replayer<'_> {
    /// Gives each finding its replay, or a note that says why it has none. It uses every core.
    pub fn replay_all(&self, findings: &mut [Finding]) {
        let bar = progress_bar("Replaying");
        bar.set_length(findings.len() as u64 * 1000);
        let queue = Mutex::new(findings.iter_mut());
        let next = || lock(&queue).next();
        let work = || {
            while let Some(finding) = next() {
                let mut shown = 0;
                let mut advance = |done: f64| {
                    let now = (done * 1000.0) as u64;
                    bar.inc(now.saturating_sub(std::mem::replace(&mut shown, now)));
                };
                match self.replay(finding, &mut advance) {
                    Ok(replay) => finding.replay = Some(replay),
                    Err(cause) => finding.notes.push(format!("Not replayed: {cause}")),
                }
                advance(1.0);
            }
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    }

    fn replay(&self, finding: &mut Finding, progress: &mut impl FnMut(f64)) -> Result<Replay, String> {
        let group =
            finding.only_group.ok_or("the replay needs a workload and a group that have only each other")?;
        if finding.pods == 0 || finding.cap.is_none() {
            return Err("today's size or today's partitions are unknown".into());
        }
        let recording = self.histories.of(&self.groups[group])?;
        let autoscaler = finding.autoscalers.iter().find(|autoscaler| autoscaler.changes_the_count());
        let seen = || {
            let sizing = if autoscaler.is_some() { Sizing::Autoscaled } else { Sizing::Fixed };
            Some(recording.seen_member_speed(sizing, self.goal)? * f64::from(finding.members_per_pod))
        };
        let measured = finding.autoscalers.iter().find_map(|autoscaler| autoscaler.pod_capacity);
        let (pod_capacity, source) = (measured.map(|speed| (speed, SpeedSource::Status)))
            .or(self.flags.pod_capacity.map(|speed| (speed, SpeedSource::Flag)))
            .or_else(|| Some((seen()?, SpeedSource::Seen)))
            .ok_or(
                "the group committed nothing in that time, so a pod's speed is unknown; give --pod-capacity",
            )?;

        let trace = recording.trace();
        let workload = recording.workload(Workload {
            client: Client::Java,
            pod_capacity,
            consumers_per_pod: finding.members_per_pod,
            startup: self.flags.startup,
            initial_replicas: Some(finding.pods),
            ..Workload::default()
        });
        let policy = Policy { goal: Goal::MaxDelay(self.goal), ..Policy::default() };
        let mut run = |scaler: Scaler, label: String, done_before: f64| {
            let simulation = Simulation::new(&trace, &workload, scaler).map_err(|error| error.to_string())?;
            let simulation =
                simulation.starting_at(recording.start()).late_after(self.goal).with_series(POINTS);
            Ok::<_, String>(Run { label, report: simulation.run(|done| progress(done_before + done / 2.0)) })
        };
        let scaled = run(Scaler::Cgscaler(policy), "cgscaler".into(), 0.0)?;
        let today = run(Scaler::Fixed(finding.pods), format!("today's {}", finding.pods), 0.5)?;

        if let Some(autoscaler) = autoscaler {
            finding.notes.push(format!(
                "The replay compares with today's size held fixed, not with what {autoscaler} did"
            ));
        }
        if recording.is_cut_short {
            finding
                .notes
                .push(format!("Retention keeps only {} of its history", length(trace.duration().as_secs())));
        }
        Ok(Replay {
            duration_seconds: trace.duration().as_secs(),
            pod_capacity,
            pod_capacity_from: source,
            today: outcome(&today.report),
            scaler: outcome(&scaled.report),
            saved_pod_hours: today.report.pod_hours - scaled.report.pod_hours,
            saving_is_lower_bound: source == SpeedSource::Seen,
            traffic: recording.steps(),
            runs: vec![scaled, today],
        })
    }
}

fn outcome(report: &Report) -> Outcome {
    Outcome {
        pod_hours: report.pod_hours,
        late_percent: report.late_percent,
        rescales: report.rescales.len(),
    }
}
