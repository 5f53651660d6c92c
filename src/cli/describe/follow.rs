//! Rates and delay for `--watch`. They are the operator's own, from a scaler that only observes.

use std::sync::Arc;

use serde::Serialize;

use crate::api::Diagnosis;
use crate::cli::output::{or_dash, seconds};
use crate::clock;
use crate::scaling::{History, Mode, Observation, Policy, Reading, Target, decide, rate};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Flow {
    arrival_rate: Option<f64>,
    consumption_rate: Option<f64>,
    delay_seconds: Option<f64>,
    delay_is: Certainty,
    pub diagnoses: Vec<Diagnosis>,
}

/// Only a message that arrived during the watch has a known age.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Certainty {
    Measured,
    /// From the rate at which its partition has filled since.
    Estimated,
    AtLeast,
}

#[derive(Default)]
pub struct Follower {
    history: History,
    first: Option<Arc<Observation>>,
}

impl Follower {
    pub fn follow(&mut self, reading: &Reading) -> Flow {
        let policy = Policy { mode: Mode::Observe, ..Policy::default() };
        let target = Target::settled(reading.as_ref().map_or(0, |seen| seen.members().len() as u32));
        let decision =
            decide(&policy, &target, std::slice::from_ref(reading), &mut self.history, clock::now());
        let whole = reading.as_ref().ok().filter(|seen| seen.problem.is_none());
        let older =
            whole.and_then(|seen| older_backlog(self.first.get_or_insert_with(|| seen.clone()), seen));
        let measured = decision.figures.delay.map(|delay| delay.as_secs_f64());
        let (delay_seconds, delay_is) = match older {
            None => (measured, Certainty::Measured),
            Some(estimate) if estimate > measured.unwrap_or(0.0) => (Some(estimate), Certainty::Estimated),
            Some(_) => (measured, Certainty::AtLeast),
        };
        let diagnoses = decision.diagnoses.into_iter();
        Flow {
            arrival_rate: decision.figures.arrival_rate,
            consumption_rate: decision.figures.consumption_rate,
            delay_seconds,
            delay_is,
            diagnoses: diagnoses
                .map(|why| Diagnosis { reason: why.reason.to_string(), message: why.message })
                .collect(),
        }
    }
}

/// If messages from before `first` still wait: their age at the rate since then, or 0 where none has arrived.
fn older_backlog(first: &Observation, now: &Observation) -> Option<f64> {
    let watched = (now.at - first.at).as_secs_f64();
    let partitions = now.topics.iter().flat_map(|topic| {
        let before = first.topics.binary_search_by_key(&&topic.name, |before| &before.name).ok();
        before.into_iter().flat_map(|index| first.topics[index].partitions.iter().zip(&topic.partitions))
    });
    let ages = partitions.filter_map(|(before, partition)| {
        let (was, end, commit) = (before.log_end?, partition.log_end?, partition.commit.offset()?);
        (commit < was)
            .then(|| if end > was { watched * (end - commit) as f64 / (end - was) as f64 } else { 0.0 })
    });
    ages.reduce(f64::max)
}

impl Flow {
    /// The arrival rate, the consumption rate and the delay.
    pub fn cells(&self) -> [String; 3] {
        let sign = match self.delay_is {
            Certainty::Measured => "",
            Certainty::Estimated => "~",
            Certainty::AtLeast => ">",
        };
        let delay = self.delay_seconds.map(|delay| format!("{sign}{}", seconds(delay)));
        [self.arrival_rate.map(rate), self.consumption_rate.map(rate), delay].map(or_dash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scaling::{Commit, Partition, Time, Topic};

    fn seen(secs: u64, commit: u64, end: u64) -> Observation {
        let partition = Partition {
            log_start: Some(0),
            log_end: Some(end),
            commit: Commit::At(commit),
            ..Partition::default()
        };
        let topics = vec![Topic { name: "orders".into(), partitions: vec![partition] }];
        Observation { at: Time::from_secs(secs), topics, ..Observation::default() }
    }

    #[test]
    fn a_backlog_from_before_the_watch_is_not_taken_for_new() {
        let first = seen(0, 0, 1000);
        assert_eq!(older_backlog(&first, &seen(2, 20, 1020)), Some(100.0));
        assert_eq!(older_backlog(&first, &seen(2, 20, 1000)), Some(0.0));
        assert_eq!(older_backlog(&first, &seen(9, 1000, 1090)), None);
    }
}
