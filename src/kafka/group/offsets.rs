//! The log ends and log starts of a group's topics.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{GroupReader, named};
use crate::clock;
use crate::kafka::intervals::ago;
use crate::kafka::logs::{Edge, OffsetBatch};
use crate::kafka::lookup::Offsets;
use crate::kafka::messages::Layout;
use crate::scaling::{Offset, Partition, Problem, Time, Topic};

/// How old a log start may be while the group keeps up, and so does not depend on it.
const LOG_START_AGE: Duration = Duration::from_secs(240);

/// Fewer new records than this call for no pod, even if they are taken for a backlog.
const SURGE: Offset = 10;

/// For this long after an open transaction, a topic's stable offsets are part of every reading.
const TRANSACTIONAL_FOR: Duration = Duration::from_secs(3600);

impl GroupReader {
    /// Says when the log ends were read, and why any offset is unknown.
    pub(super) async fn read_offsets(
        &self,
        layouts: &[Arc<Layout>],
        topics: &mut [Topic],
    ) -> (Time, Option<Problem>) {
        let (logs, now) = (&self.session.logs, Instant::now());
        let (ends, starts) = tokio::join!(
            self.offsets(&logs.ends, layouts.iter().map(|layout| (Edge::End(layout.clone()), now))),
            self.offsets(
                &logs.starts,
                layouts.iter().map(|layout| (Edge::Start(layout.clone()), ago(LOG_START_AGE)))
            ),
        );
        let mut since = Vec::new();
        for ((topic, ends), starts) in topics.iter_mut().zip(&ends).zip(starts) {
            fill(topic, ends, |partition| &mut partition.log_end);
            fill(topic, &starts, |partition| &mut partition.log_start);
            since.push(if self.is_behind(topic) { now } else { ago(LOG_START_AGE * 3 / 2) });
        }
        let starts = self.offsets(&logs.starts, layouts.iter().cloned().map(Edge::Start).zip(since)).await;

        let mut unknown = Vec::new();
        for (topic, starts) in topics.iter_mut().zip(starts) {
            fill(topic, &starts, |partition| &mut partition.log_start);
            for (index, partition) in topic.partitions.iter_mut().enumerate() {
                match (partition.log_start, partition.log_end) {
                    // The start was read later, and retention may have passed that end since.
                    (Some(start), Some(end)) => partition.log_start = Some(start.min(end)),
                    _ => unknown.push(format!("{}-{index}", topic.name)),
                }
            }
        }
        let message = || format!("no leader gave the offsets of {}", named("partition", &unknown));
        (latest(&ends), (!unknown.is_empty()).then(|| self.session.brokers.explain(message())))
    }

    /// They are asked for after the log ends are known, so records that arrive in between can only raise
    /// them. One below its log end is therefore held by a transaction.
    pub(super) async fn read_stable_ends(&mut self, layouts: &[Arc<Layout>], topics: &mut [Topic]) {
        self.transactional.retain(|_, at| at.elapsed() < TRANSACTIONAL_FOR);
        let matters = |topic: &Topic| {
            self.last_topic(&topic.name).is_none()
                || self.transactional.contains_key(&topic.name)
                || self.is_behind(topic)
                || self.has_surged(topic)
        };
        let wanted: Vec<_> = layouts.iter().zip(topics).filter(|(_, topic)| matters(topic)).collect();
        let now = Instant::now();
        let edges: Vec<_> = wanted.iter().map(|&(layout, _)| (Edge::End(layout.clone()), now)).collect();
        let answers = self.offsets(&self.session.logs.stable_ends, edges.into_iter()).await;
        for ((_, topic), stable_ends) in wanted.into_iter().zip(answers) {
            for (partition, stable_end) in topic.partitions.iter_mut().zip(&stable_ends.values) {
                partition.stable_end = stable_end.filter(|&end| Some(end) < partition.log_end);
            }
            if topic.partitions.iter().any(|partition| partition.stable_end.is_some()) {
                self.transactional.insert(topic.name.clone(), now);
            }
        }
    }

    /// Whether far more records arrived than were committed. A large transaction must not pass for a
    /// backlog even in one reading.
    fn has_surged(&self, topic: &Topic) -> bool {
        let before = self.last_topic(&topic.name).map_or(&[][..], |topic| &topic.partitions);
        let advance = |offset: fn(&Partition) -> Option<Offset>| {
            let pairs = topic.partitions.iter().zip(before);
            let steps = pairs.filter_map(|(now, before)| offset(now)?.checked_sub(offset(before)?));
            steps.fold(0, Offset::saturating_add)
        };
        let arrived = advance(|partition| partition.log_end);
        arrived >= SURGE && arrived / 2 > advance(|partition| partition.commit.offset())
    }

    /// A commit that has passed the previous reading's log end is too recent for retention to have
    /// reached it, and no transaction holds it up. Any other commit short of the end, or none, makes
    /// the lag depend on the log start and the stable offset.
    fn is_behind(&self, topic: &Topic) -> bool {
        let before = self.last_topic(&topic.name).map_or(&[][..], |topic| &topic.partitions);
        topic.partitions.iter().enumerate().any(|(index, now)| {
            let end_before = before.get(index).and_then(|partition| partition.log_end);
            let behind = match now.commit.offset() {
                Some(commit) => Some(commit) < now.log_end && end_before.is_none_or(|end| commit < end),
                None => now.log_start != now.log_end,
            };
            let made_anew = now.log_end.is_some() && now.log_end < end_before.max(now.log_start);
            behind || made_anew
        })
    }

    pub(super) async fn offsets(
        &self,
        batch: &OffsetBatch,
        wanted: impl Iterator<Item = (Edge, Instant)>,
    ) -> Vec<Arc<Offsets>> {
        let window = self.session.intervals.window();
        let mut asked = Vec::new();
        for (edge, since) in wanted {
            asked.push(batch.get(&edge, since, window));
        }
        let mut answers = Vec::new();
        for answer in asked {
            answers.push(answer.await.unwrap_or_default());
        }
        answers
    }
}

fn fill(topic: &mut Topic, offsets: &Offsets, field: fn(&mut Partition) -> &mut Option<Offset>) {
    for (partition, offset) in topic.partitions.iter_mut().zip(&offsets.values) {
        *field(partition) = *offset;
    }
}

pub fn latest(ends: &[Arc<Offsets>]) -> Time {
    ends.iter().map(|ends| ends.at).max().unwrap_or_else(clock::now)
}
