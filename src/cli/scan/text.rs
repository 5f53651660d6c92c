//! A scan for people: the cells and sentences that the terminal and the HTML page share.

use super::findings::{Finding, Leftover, Replay, Scan, SpeedSource};
use crate::cli::output::{headed, length, or_dash, plain, seconds};
use crate::scaling::{count, grouped, rate};

pub const HEADINGS: [&str; 13] = [
    "NAMESPACE",
    "WORKLOAD",
    "GROUP",
    "PODS",
    "PARTITIONS",
    "CAP",
    "IDLE",
    "IDLE-CPU",
    "IDLE-MEMORY",
    "LAG",
    "DELAY",
    "AUTOSCALER",
    "MATCHED-BY",
];

pub const REPLAY_HEADINGS: [&str; 9] =
    ["NAMESPACE", "WORKLOAD", "HISTORY", "POD-SPEED", "POD-HOURS", "LATE", "WITH-SCALER", "LATE", "SAVED"];

const LOWER_BOUND: &str = "A speed that is \"seen\" is what the busiest pod handled in its busiest hour. Unless the group fell \
    behind then, pods can do more, so the saving is a lower bound and the lateness an upper one. Give --pod-capacity, \
    or let a scaler in Observe mode measure it.";

/// Of groups that match nothing, a terminal shows no more.
const MOST_UNMATCHED: usize = 10;

impl Finding {
    pub fn cells(&self) -> [String; 13] {
        let autoscalers: Vec<_> = self.autoscalers.iter().map(ToString::to_string).collect();
        let others =
            if self.groups.len() > 1 { format!(" +{}", self.groups.len() - 1) } else { String::new() };
        [
            self.workload.namespace.clone(),
            self.workload.in_namespace(),
            format!("{}{others}", self.groups[0]),
            self.pods.to_string(),
            or_dash(self.partitions),
            or_dash(self.cap),
            or_dash(self.idle),
            or_dash(self.idle.map(|_| self.idle_requests.cpu())),
            or_dash(self.idle.map(|_| self.idle_requests.memory())),
            or_dash(self.lag.map(grouped)),
            or_dash(self.delay_seconds.map(seconds)),
            if autoscalers.is_empty() {
                if self.sees_autoscalers { "none" } else { "-" }.into()
            } else {
                autoscalers.join(",")
            },
            Vec::from_iter(self.matched_by.iter().cloned()).join(", "),
        ]
    }

    pub fn replay_cells(&self) -> Option<[String; 9]> {
        let replay = self.replay.as_ref()?;
        let (source, at_least, at_most) = match replay.pod_capacity_from {
            SpeedSource::Status => ("measured", "", ""),
            SpeedSource::Flag => ("given", "", ""),
            SpeedSource::Seen => ("seen", "at least ", "at most "),
        };
        let late = |percent: f64| format!("{}{percent:.1}%", if percent >= 0.05 { at_most } else { "" });
        let saved = 100.0 * replay.saved_pod_hours / replay.today.pod_hours;
        Some([
            self.workload.namespace.clone(),
            self.workload.in_namespace(),
            length(replay.duration_seconds),
            format!("{} ({source})", rate(replay.pod_capacity)),
            hours(replay.today.pod_hours),
            late(replay.today.late_percent),
            hours(replay.scaler.pod_hours),
            late(replay.scaler.late_percent),
            if replay.saving_is_lower_bound && saved <= 0.0 {
                "unknown".into()
            } else {
                format!("{at_least}{}%", saved.floor())
            },
        ])
    }

    /// What the table has no room for.
    pub fn sentences(&self) -> Vec<String> {
        let unnamed = self.idle.unwrap_or(0) as usize - self.idle_pods.len();
        let idle = self
            .idle_pods
            .iter()
            .cloned()
            .chain((unnamed > 0).then(|| format!("{unnamed} that cannot be named")));
        let idle = Vec::from_iter(idle).join(", ");
        let lines = [
            (self.groups.len() > 1).then(|| format!("Groups: {}", self.groups.join(", "))),
            (!idle.is_empty()).then(|| format!("Idle: {idle}")),
            self.cap_message.as_ref().filter(|_| self.cap < Some(self.pods)).map(|why| format!("Cap: {why}")),
        ];
        lines.into_iter().flatten().chain(self.notes.iter().cloned()).collect()
    }
}

fn hours(hours: f64) -> String {
    if hours < 100.0 { format!("{hours:.2}") } else { grouped(hours.round() as u64) }
}

impl Leftover {
    pub fn sentence(&self) -> String {
        let candidates: Vec<_> = self.candidates.iter().map(ToString::to_string).collect();
        let candidates =
            if candidates.is_empty() { String::new() } else { format!(" ({})", candidates.join(", ")) };
        format!("{}: {}{candidates}", self.group, self.reason)
    }
}

impl Scan {
    pub fn headline(&self) -> String {
        let (total, requests) = (&self.total, self.total.idle_requests);
        if total.workloads == 0 {
            return format!("No workload in {} was found to run a group of these brokers.", self.place);
        }
        let (pods, workloads) = (count(total.pods, "pod"), count(total.workloads as u64, "workload"));
        let unknown = self.workloads.iter().filter(|finding| finding.idle.is_none()).count();
        let unknown = if unknown > 0 {
            format!(" That leaves out {unknown} whose group is rebalancing.")
        } else {
            String::new()
        };
        match total.idle {
            0 => format!("Idle: none of {pods} in {workloads}.{unknown}"),
            idle => format!(
                "Idle: {} of {pods} in {workloads}, with requests of {} CPU and {} of memory.{unknown}",
                grouped(idle.into()),
                requests.cpu(),
                requests.memory()
            ),
        }
    }

    /// The total of the replays, and how to read them.
    pub fn replay_sentences(&self) -> Vec<String> {
        let replays = || self.workloads.iter().filter_map(|finding| finding.replay.as_ref());
        let saving: Vec<&Replay> = replays().filter(|replay| replay.saved_pod_hours > 0.0).collect();
        let total = format!(
            "Scalers on {} would have saved {}{} of their {} pod-hours. A message is late after {}.",
            count(saving.len() as u64, "workload"),
            if saving.iter().any(|replay| replay.saving_is_lower_bound) { "at least " } else { "" },
            hours(saving.iter().fold(0.0, |sum, replay| sum + replay.saved_pod_hours)),
            hours(saving.iter().fold(0.0, |sum, replay| sum + replay.today.pod_hours)),
            seconds(self.late_after_seconds as f64),
        );
        let caveat = replays().any(|replay| replay.saving_is_lower_bound).then(|| LOWER_BOUND.to_owned());
        replays().next().map(|_| total).into_iter().chain(caveat).collect()
    }

    /// The unmatched groups that have members or a problem, and a sentence that counts the rest.
    pub fn unmatched_sentences(&self, most: usize) -> Vec<String> {
        let (empty, others): (Vec<_>, Vec<_>) = self.unmatched.iter().partition(|it| it.members == Some(0));
        let mut lines: Vec<_> = others.iter().take(most).map(|leftover| leftover.sentence()).collect();
        lines.extend(
            (others.len() > most).then(|| format!("{} more, which -o json lists", others.len() - most)),
        );
        lines.extend(
            (!empty.is_empty()).then(|| format!("{} without members", count(empty.len() as u64, "group"))),
        );
        lines
    }

    pub fn text(&self) -> String {
        let section = |title: String, lines: Vec<String>| {
            let body: String = lines.iter().map(|line| format!("  {}\n", plain(line))).collect();
            (!lines.is_empty()).then(|| format!("{}:\n{body}", plain(&title)))
        };
        let mut parts = Vec::new();
        parts.extend(
            (!self.workloads.is_empty())
                .then(|| headed(&HEADINGS, self.workloads.iter().map(Finding::cells))),
        );
        parts.push(format!("{}\n", plain(&self.headline())));
        let replays = self.replay_sentences();
        if !replays.is_empty() {
            parts.push(headed(&REPLAY_HEADINGS, self.workloads.iter().filter_map(Finding::replay_cells)));
            parts.push(replays.join("\n") + "\n");
        }
        parts.extend(
            self.workloads
                .iter()
                .filter_map(|finding| section(finding.workload.to_string(), finding.sentences())),
        );
        parts.extend(section(
            "Ambiguous groups".into(),
            self.ambiguous.iter().map(Leftover::sentence).collect(),
        ));
        parts.extend(section(
            format!("Groups not found in {}", self.place),
            self.unmatched_sentences(MOST_UNMATCHED),
        ));
        parts.join("\n")
    }
}
