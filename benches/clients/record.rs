//! All that was seen of one group under one scaler, as figures and as a dump.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use cgscaler::api::Status;
use serde_json::{Value, json};

use crate::cluster::{Timeline, pod_seconds};
use crate::hosts::Began;
use crate::round;
use crate::samples::{History, Membership};
use crate::scenarios::{GOAL, SCORED};
use crate::traffic::Sent;
use crate::waits::{Waits, seconds};

/// The start of the traffic, by both clocks.
#[derive(Clone, Copy)]
pub struct Start {
    pub instant: Instant,
    pub unix_milliseconds: i64,
}

pub struct Record<'a> {
    pub start: Start,
    pub sent: &'a Sent,
    pub began: Vec<Began>,
    pub waits: Waits,
    pub replicas: Timeline,
    /// Empty under KEDA.
    pub statuses: History<Status>,
    pub memberships: History<Membership>,
    pub commits: History<Vec<Option<i64>>>,
}

impl Record<'_> {
    pub fn figures(&self) -> Value {
        let (start, end) = (self.start.instant, self.start.instant + SCORED);
        let waits = self.waits.of_records_due_by(self.time(SCORED.as_secs()));
        let late = waits.iter().filter(|&&wait| wait > GOAL.as_secs_f64()).count();
        let counts: Vec<_> = self.replicas.iter().filter(|(at, _)| *at < end).collect();
        let step = |(at, pods): &&(Instant, i32)| {
            format!("{}s {pods}", at.saturating_duration_since(start).as_secs())
        };
        let wait = |share: f64| waits.get((waits.len() as f64 * share) as usize).map(|&wait| round(wait));
        let mut figures = json!({
            "messages": waits.len(),
            "late_percent": round(100.0 * late as f64 / waits.len() as f64),
            "median_wait_seconds": wait(0.5),
            "p99_wait_seconds": wait(0.99),
            "repeated_messages": self.waits.repeats,
            "pod_hours": round(pod_seconds(&self.replicas, start, end) / 3600.0),
            "rescales": counts.len() - 1,
            "replicas": counts.iter().map(step).collect::<Vec<_>>().join(", "),
            "assignor": self.memberships.at(self.time(0)).map(|group| &group.assignor),
        });
        if !self.statuses.0.is_empty() {
            figures["unseen_late_seconds"] = json!(self.unseen_late_seconds());
            figures["decisions"] = self.first_seen(|status| {
                let rescales = status.rescales.iter();
                rescales
                    .map(|it| {
                        (
                            it.time.0.to_string(),
                            format!("{} to {}, {}: {}", it.from, it.to, it.reason, it.message),
                        )
                    })
                    .collect()
            });
            figures["diagnoses"] = self.first_seen(|status| {
                status
                    .diagnoses
                    .iter()
                    .map(|it| (it.reason.clone(), format!("{}: {}", it.reason, it.message)))
                    .collect()
            });
        }
        figures
    }

    /// Writes `NAME.seconds.tsv`, with a row for each second, and `NAME.records.tsv`, with one for each
    /// record that a handler began.
    pub fn dump(&self, folder: &Path, name: &str) -> Result<()> {
        let mut rows = String::from("second\treplicas\tstate\tmembers\ttrue_wait\tdelay\ton_time\treason");
        for (topic, partition) in self.sent.written.keys() {
            write!(rows, "\t{}-{partition}:end/commit", topic.rsplit('.').next().unwrap_or(topic))?;
        }
        for second in 0..=(SCORED + GOAL).as_secs() {
            let (time, instant) = (self.time(second), self.start.instant + Duration::from_secs(second));
            let replicas = self.replicas.iter().rfind(|(at, _)| *at <= instant).map(|(_, count)| count);
            let Membership { state, members, .. } = self.memberships.at(time).cloned().unwrap_or_default();
            let (status, wait) = (self.statuses.at(time), self.waits.oldest_at(time));
            let delay = cell(status.and_then(|status| status.delay_seconds));
            let reason = cell(status.and_then(|status| status.reason.as_ref()));
            let (replicas, on_time) = (cell(replicas), cell(status.and_then(on_time)));
            write!(
                rows,
                "\n{second}\t{replicas}\t{state}\t{members}\t{wait:.0}\t{delay}\t{on_time}\t{reason}"
            )?;
            for (index, written) in self.sent.written.values().enumerate() {
                let commit = cell(self.commits.at(time).and_then(|commits| commits[index]));
                write!(rows, "\t{}/{commit}", written.partition_point(|&at| at <= time))?;
            }
        }
        fs::write(folder.join(format!("{name}.seconds.tsv")), rows + "\n")?;

        let mut rows = String::from("second\tpod\ttopic\tpartition\toffset\tage\n");
        for Began { pod, partition: (topic, partition), offset, written, at } in &self.began {
            let (second, age) = (seconds(at - self.time(0)), seconds(at - written));
            writeln!(rows, "{second:.2}\t{pod}\t{topic}\t{partition}\t{offset}\t{age:.2}")?;
        }
        Ok(fs::write(folder.join(format!("{name}.records.tsv")), rows)?)
    }

    /// The longest stretch in which a record had waited twice the goal while `OnTime` was true. `None` if the
    /// scaler never had that condition.
    fn unseen_late_seconds(&self) -> Option<usize> {
        self.statuses.0.iter().find_map(|(_, status)| on_time(status))?;
        let is_unseen = |time| {
            self.statuses.at(time).and_then(on_time) == Some("True")
                && self.waits.oldest_at(time) >= 2.0 * GOAL.as_secs_f64()
        };
        let unseen: Vec<_> =
            (0..=(SCORED + GOAL).as_secs()).map(|second| is_unseen(self.time(second))).collect();
        unseen.split(|unseen| !unseen).map(<[_]>::len).max()
    }

    /// `list` gives a status's entries, each as a key and a text. Returns each text as its key appeared.
    fn first_seen(&self, list: impl Fn(&Status) -> Vec<(String, String)>) -> Value {
        let (mut lines, mut before) = (Vec::new(), Vec::<(String, String)>::new());
        for (time, status) in &self.statuses.0 {
            let entries = list(status);
            for (_, text) in entries.iter().filter(|(key, _)| before.iter().all(|(old, _)| old != key)) {
                lines.push(format!("{:.0}s {text}", seconds(time - self.time(0))));
            }
            before = entries;
        }
        json!(lines)
    }

    fn time(&self, second: u64) -> i64 {
        self.start.unix_milliseconds + 1000 * second as i64
    }
}

fn on_time(status: &Status) -> Option<&str> {
    status.condition("OnTime").map(|condition| condition.status.as_str())
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
