//! Rebuilds groups' past traffic from the log's timestamps, for the simulator to replay.

mod recording;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Result, ensure};

pub use self::recording::{Recording, Sizing, Step};
use super::flags::duration;
use super::output::{progress_bar, tell};
use crate::clock;
use crate::kafka::{HISTORY_REQUESTS_A_SECOND, Inspector, TopicHistory};
use crate::scaling::{Observation, Problem, Span, Time, count, grouped};

const LONGEST: Duration = Duration::from_secs(400 * 86_400);
/// Seconds in a step, unless one is given.
const STEPS: [u64; 14] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 86_400];
/// Steps times partitions that the default step aims for: a minute at the default rate.
const USUAL_LOOKUPS: u64 = 300_000;
/// The same for any step. Each is eight bytes of memory.
const MOST_LOOKUPS: u64 = 50_000_000;

#[derive(clap::Args)]
pub struct HistoryFlags {
    /// The length of a step of the history. Bursts within one are averaged [default: by the history's length
    /// and the number of partitions; 5m for 7d of a few topics]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    step: Option<Duration>,

    /// The most requests a second that read history, to all brokers together
    #[arg(long, value_name = "COUNT", default_value_t = HISTORY_REQUESTS_A_SECOND, value_parser = clap::value_parser!(u32).range(1..))]
    request_rate: u32,
}

/// The log ends of some topics at the same moments.
pub struct Histories {
    times: Vec<Time>,
    topics: HashMap<String, Result<TopicHistory, Problem>>,
}

impl HistoryFlags {
    /// Reads each topic of `groups` once, for the last `length`.
    pub async fn read(
        &self,
        inspector: &Inspector,
        groups: &[&Observation],
        length: Duration,
    ) -> Result<Histories> {
        ensure!((Duration::from_secs(10)..=LONGEST).contains(&length), "--history must be from 10s to 400d");
        let topics = groups.iter().flat_map(|group| &group.topics);
        let sizes: BTreeMap<_, _> =
            topics.map(|topic| (topic.name.clone(), topic.partitions.len() as u64)).collect();
        let partitions: u64 = sizes.values().sum();
        let step = self.step.map_or_else(|| usual_step(length, partitions), |step| step.as_secs());
        ensure!(
            (1..=length.as_secs()).contains(&step),
            "--step must be at least 1s, and no longer than --history"
        );
        ensure!(
            length.as_secs() / step * partitions.max(1) <= MOST_LOOKUPS,
            "that is over {} steps of a partition: give a longer --step, or name fewer groups",
            grouped(MOST_LOOKUPS)
        );
        let (names, times) = (Vec::from_iter(sizes.into_keys()), moments(clock::now(), length, step));
        tell(&format!(
            "Reading the history of {} in steps of {}, at up to {} a second.",
            count(partitions, "partition"),
            Span(Duration::from_secs(step)),
            count(self.request_rate, "request")
        ));
        let bar = progress_bar("Reading history");
        let progress = |done: f64| bar.set_position((done * 1000.0) as u64);
        let histories = inspector.history(&names, &times, self.request_rate, progress).await;
        Ok(Histories { times, topics: names.into_iter().zip(histories).collect() })
    }
}

fn usual_step(length: Duration, partitions: u64) -> u64 {
    // The steps of one partition are read one after another, so even a small topic gets only so many.
    let steps = (USUAL_LOOKUPS / partitions.max(1)).clamp(168, 2016);
    STEPS.into_iter().find(|step| length.as_secs() <= step * steps).unwrap_or(86_400)
}

/// Multiples of `step`, and then `now`. The last step is at least half as long as the others.
fn moments(now: Time, length: Duration, step: u64) -> Vec<Time> {
    let now = now.0.as_secs();
    let first = now.saturating_sub(length.as_secs()) / step * step;
    let grid = (first..=now - step.div_ceil(2)).step_by(step as usize);
    grid.chain([now]).map(Time::from_secs).collect()
}

impl Histories {
    /// The error says why this group's traffic is unknown.
    pub fn of<'a>(&'a self, group: &'a Observation) -> Result<Recording<'a>, String> {
        let (mut log_ends, mut known_since) = (Vec::new(), None);
        for topic in &group.topics {
            let name = &topic.name;
            let history = self.topics[name].as_ref().map_err(|problem| problem.message.clone())?;
            if let Some(distortion) = history.distortion {
                return Err(format!("the timestamps of topic {name} cannot be trusted: {distortion}"));
            }
            let ends = history.log_ends.get(..topic.partitions.len());
            log_ends.extend(ends.ok_or_else(|| format!("topic {name} was made anew while it was read"))?);
            known_since = known_since.max(history.known_since);
        }
        Recording::new(group, &self.times, log_ends, known_since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_lie_on_the_clock_and_grow_with_the_partitions() {
        let secs = |now| {
            moments(Time::from_secs(now), Duration::from_secs(120), 60)
                .into_iter()
                .map(|time| time.0.as_secs())
        };
        assert_eq!(Vec::from_iter(secs(610)), [480, 540, 610]);
        assert_eq!(Vec::from_iter(secs(640)), [480, 540, 600, 640]);
        let week = Duration::from_secs(7 * 86_400);
        assert_eq!([12, 400, 50_000].map(|partitions| usual_step(week, partitions)), [300, 900, 3600]);
    }
}
