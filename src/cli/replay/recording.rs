//! One group's past: its traffic, its shape, and how fast its members were seen to be.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1;
use serde::Serialize;

use crate::api::timestamp;
use crate::cli::brokers::delay;
use crate::scaling::{Assignor, Observation, Offset, Protocol, Time, useful_members};
use crate::simulate::{Rebalance, Skew, Trace, Workload};

/// A shorter rise may have been queued rather than kept up with.
const SUSTAINED: Duration = Duration::from_secs(3600);

pub struct Recording<'a> {
    group: &'a Observation,
    /// At least two.
    times: &'a [Time],
    /// For each of the group's partitions, its log end at each of `times`.
    log_ends: Vec<&'a [Offset]>,
    /// Retention has deleted part of what was asked for.
    pub is_cut_short: bool,
}

#[derive(Serialize)]
pub struct Step {
    time: v1::Time,
    seconds: u64,
    messages: u64,
}

/// What is known of the group's size in the past.
#[derive(Clone, Copy, PartialEq)]
pub enum Sizing {
    /// It has had today's members.
    Fixed,
    /// It may have had any number.
    Autoscaled,
}

impl<'a> Recording<'a> {
    pub(super) fn new(
        group: &'a Observation,
        times: &'a [Time],
        log_ends: Vec<&'a Vec<Offset>>,
        known_since: Option<Time>,
    ) -> Result<Self, String> {
        let kept = times.partition_point(|&time| Some(time) < known_since);
        // Before its first record, a topic may not have existed.
        let unborn =
            (0..times.len()).take_while(|&index| log_ends.iter().all(|ends| ends[index] == 0)).count();
        let first = kept.max(unborn.saturating_sub(1));
        let log_ends: Vec<&[Offset]> = log_ends.iter().map(|ends| &ends[first..]).collect();
        if kept + 1 >= times.len() {
            return Err("retention keeps less than one step of its records; give a shorter --step".into());
        }
        if log_ends.iter().all(|ends| ends.first() == ends.last()) {
            return Err("no record arrived in that time".into());
        }
        Ok(Self { group, times: &times[first..], log_ends, is_cut_short: kept > 0 })
    }

    pub fn start(&self) -> Time {
        self.times[0]
    }

    pub fn steps(&self) -> Vec<Step> {
        let steps = self.times.windows(2).enumerate().map(|(index, span)| Step {
            time: timestamp(span[0]),
            seconds: (span[1] - span[0]).as_secs(),
            messages: self.log_ends.iter().map(|ends| ends[index + 1] - ends[index]).sum(),
        });
        steps.collect()
    }

    pub fn trace(&self) -> Trace {
        let steps = self.steps().into_iter().map(|step| (step.seconds as f64, step.messages as f64));
        Trace::of(&self.group.group, steps.map(|(seconds, messages)| (seconds, messages / seconds)))
    }

    /// `consumers` with the group's topics, skew and assignor.
    pub fn workload(&self, consumers: Workload) -> Workload {
        let membership = self.group.membership.clone().unwrap_or_default();
        let is_cooperative = membership.protocol == Protocol::Consumer
            || matches!(membership.assignor.as_str(), "cooperative-sticky" | "stream");
        let weights = self.log_ends.iter().map(|ends| (ends[ends.len() - 1] - ends[0]) as f64);
        let workload = Workload {
            partitions: self.group.partition_total(),
            topics: self.group.topics.iter().map(|topic| topic.partitions.len() as u32).collect(),
            skew: Skew::Weights(weights.collect()),
            ..consumers
        };
        match membership.assignor.as_str() {
            "" => workload,
            name => Workload {
                assignor: Assignor::named(name),
                rebalance: if is_cooperative { Rebalance::Cooperative } else { Rebalance::Eager },
                ..workload
            },
        }
    }

    /// The messages a second that the busiest member handled in its busiest hour. It can do at least that,
    /// unless it fell behind in that hour. So for a group that is late now, only the whole time counts.
    pub fn seen_member_speed(&self, sizing: Sizing, goal: Duration) -> Option<f64> {
        let window =
            if delay(self.group).is_some_and(|delay| delay <= goal) { SUSTAINED } else { Duration::MAX };
        let peak = |partitions: &[usize]| self.peak_handled(partitions, window);
        let mut shares = BTreeMap::<_, Vec<usize>>::new();
        for (index, partition) in self.group.partitions().enumerate() {
            // With more members than today, a partition may have had one to itself.
            let owner = partition.owner.filter(|_| sizing == Sizing::Fixed).ok_or(index);
            shares.entry(owner).or_default().push(index);
        }
        let all: Vec<usize> = (0..self.log_ends.len()).collect();
        let mean = peak(&all) / f64::from(useful_members(self.group).replicas);
        Some(shares.values().map(|share| peak(share)).fold(mean, f64::max)).filter(|&speed| speed > 0.0)
    }

    /// The highest rate over `window` of the records in `partitions` that have been committed by now.
    fn peak_handled(&self, partitions: &[usize], window: Duration) -> f64 {
        let commits: Vec<_> = self.group.partitions().map(|it| it.commit.offset().unwrap_or(0)).collect();
        let handled =
            |at: usize| partitions.iter().map(|&it| self.log_ends[it][at].min(commits[it])).sum::<u64>();
        let totals: Vec<u64> = (0..self.times.len()).map(handled).collect();
        let last = self.times.len() - 1;
        let rates = (0..last).filter_map(|from| {
            let to = self.times.partition_point(|&time| time - self.times[from] < window);
            let to = (to <= last || from == 0).then_some(to.min(last))?;
            Some((totals[to] - totals[from]) as f64 / (self.times[to] - self.times[from]).as_secs_f64())
        });
        rates.fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scaling::{Commit, Partition, Topic};

    /// One member holds both partitions.
    fn group(commit: Offset) -> Observation {
        let partition = Partition {
            commit: Commit::At(commit),
            log_end: Some(36_001),
            owner: Some(0),
            ..Partition::default()
        };
        Observation {
            topics: vec![Topic { name: "orders".into(), partitions: vec![partition; 2] }],
            ..Observation::default()
        }
    }

    fn half_hours() -> Vec<Time> {
        (0..5).map(|step| Time::from_secs(step * 1800)).collect()
    }

    #[test]
    fn the_seen_speed_counts_only_sustained_and_committed_traffic() {
        let (times, ends) = (half_hours(), vec![1, 1, 36_001, 36_001, 36_001]);
        let speed = |commit, sizing| {
            Recording::new(&group(commit), &times, vec![&ends; 2], None)
                .unwrap()
                .seen_member_speed(sizing, Duration::from_secs(60))
        };
        assert_eq!(speed(36_001, Sizing::Fixed), Some(20.0));
        assert_eq!(speed(36_001, Sizing::Autoscaled), Some(10.0));
        assert_eq!(speed(18_001, Sizing::Fixed), Some(5.0));
        assert_eq!(speed(1, Sizing::Fixed), None);
    }

    #[test]
    fn time_before_the_first_record_or_past_retention_is_left_out() {
        let (group, times) = (group(0), half_hours());
        let messages = |ends: Vec<Offset>, known_since: Option<u64>| {
            let recording = Recording::new(&group, &times, vec![&ends; 2], known_since.map(Time::from_secs))?;
            Ok::<_, String>(recording.steps().iter().map(|step| step.messages).collect::<Vec<_>>())
        };
        assert_eq!(messages(vec![0, 0, 0, 5, 6], None), Ok(vec![10, 2]));
        assert_eq!(messages(vec![7, 7, 9, 9, 10], Some(2000)), Ok(vec![0, 2]));
        assert!(messages(vec![7, 7, 7, 7, 9], Some(7000)).unwrap_err().contains("retention"));
        assert!(messages(vec![7, 7, 7, 7, 9], Some(9000)).unwrap_err().contains("retention"));
        assert!(messages(vec![0; 5], None).unwrap_err().contains("no record"));
    }
}
