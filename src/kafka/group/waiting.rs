//! Dates the records that were already waiting when a topic was first read.
//!
//! Later records are dated by the log ends that are watched, which needs no trust in timestamps.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::kafka::messages::Layout;
use crate::kafka::timestamps::{Timestamps, before};
use crate::scaling::{Commit, Offset, Time, Topic};

/// The ages between which a record is searched for, in seconds. Commits expire long before the
/// oldest, so a record beyond it is taken for misdated.
const AGES: (f64, f64) = (1.0, 40.0 * 24.0 * 3600.0);

/// Each halves the range of the age's logarithm, which leaves it known to 13%.
const ROUNDS: usize = 7;

pub struct Waits {
    /// How long a reading waits for a search. One that takes longer shows in a later reading.
    patience: Duration,
    /// Sorted by name. Every topic that has been read whole is here.
    topics: Vec<(String, Option<Box<TopicWaits>>)>,
}

struct TopicWaits {
    search: JoinSet<Option<Vec<Wait>>>,
    found: Vec<Wait>,
    /// The log ends at the first reading, until newer records have shown how timestamps are set.
    unchecked: Option<(Time, Vec<Offset>)>,
}

struct Wait {
    partition: usize,
    commit: Offset,
    since: Time,
}

impl Waits {
    pub fn new(patience: Duration) -> Self {
        Self { patience, topics: Vec::new() }
    }

    /// Sets `waiting_since` in `topics`, whose log ends were read `at`.
    pub async fn fill(
        &mut self,
        timestamps: &Timestamps,
        layouts: &[Arc<Layout>],
        topics: &mut [Topic],
        at: Time,
    ) {
        let patience = self.patience;
        let mut before = std::mem::take(&mut self.topics).into_iter().peekable();
        let updates = layouts.iter().zip(topics).map(|(layout, topic)| {
            while before.next_if(|(name, _)| *name < topic.name).is_some() {}
            let known = before.next_if(|(name, _)| *name == topic.name);
            async move {
                let (name, mut waits, patience) = match known {
                    Some((name, waits)) => (name, waits, Duration::ZERO),
                    None if is_read(topic) => {
                        (topic.name.clone(), start(timestamps, layout, topic, at), patience)
                    }
                    None => return None,
                };
                if let Some(unfinished) = &mut waits {
                    unfinished.update(timestamps, layout, topic, patience).await;
                }
                Some((name, waits.filter(|waits| !waits.found.is_empty() || !waits.search.is_empty())))
            }
        });
        self.topics = join_all(updates).await.into_iter().flatten().collect();
    }
}

/// A partition without a leader does not keep the others from being dated.
fn is_read(topic: &Topic) -> bool {
    let commits_known = topic.partitions.iter().all(|p| p.commit != Commit::Unknown);
    commits_known && topic.partitions.iter().any(|p| p.log_end.is_some())
}

fn start(timestamps: &Timestamps, layout: &Arc<Layout>, topic: &Topic, at: Time) -> Option<Box<TopicWaits>> {
    let waiting = topic.partitions.iter().map(|partition| {
        let commit = partition.commit.offset()?;
        let position = commit.max(partition.log_start?);
        (position < partition.log_end?).then_some((commit, position))
    });
    let waiting: Vec<_> = waiting.collect();
    waiting.iter().any(Option::is_some).then(|| {
        let mut search = JoinSet::new();
        search.spawn(date(timestamps.clone(), layout.clone(), waiting, at));
        let ends = topic.partitions.iter().map(|partition| partition.log_end.unwrap_or(Offset::MAX));
        Box::new(TopicWaits { search, found: Vec::new(), unchecked: Some((at, ends.collect())) })
    })
}

impl TopicWaits {
    async fn update(
        &mut self,
        timestamps: &Timestamps,
        layout: &Arc<Layout>,
        topic: &mut Topic,
        patience: Duration,
    ) {
        if let Ok(Some(Ok(Some(found)))) = timeout(patience, self.search.join_next()).await {
            self.found = found;
        }
        // A commit that the brokers did not give this time may still be the same.
        self.found.retain(|wait| {
            let commit = topic.partitions.get(wait.partition).map(|partition| partition.commit);
            commit.is_some_and(|commit| commit.offset().is_none_or(|commit| commit == wait.commit))
        });
        if let Some((at, ends)) = self.unchecked.as_ref().filter(|_| !self.found.is_empty()) {
            let now = topic.partitions.iter().map(|partition| partition.log_end.unwrap_or(0));
            let arrived: Vec<_> = ends.iter().copied().zip(now).collect();
            match timestamps.arrive_dated_back(layout, *at, &arrived).await {
                Some(true) => self.found.clear(),
                Some(false) => self.unchecked = None,
                None => {}
            }
        }
        for wait in &self.found {
            let partition = &mut topic.partitions[wait.partition];
            partition.waiting_since = partition.commit.offset().map(|_| wait.since);
        }
    }
}

/// `waiting` has the commit of each partition to date, and the offset of its first waiting record.
async fn date(
    timestamps: Timestamps,
    layout: Arc<Layout>,
    waiting: Vec<Option<(Offset, Offset)>>,
    now: Time,
) -> Option<Vec<Wait>> {
    if timestamps.any_dated_ahead(&layout, waiting.iter().map(Option::is_some).collect()).await? {
        return None;
    }
    let ago = |age: f64| before(now, Duration::from_secs_f64(age));
    let mut ages: Vec<_> = waiting.iter().map(|waiting| waiting.map(|_| AGES)).collect();
    let mut since = vec![now; waiting.len()];
    for _ in 0..ROUNDS {
        let middles: Vec<_> =
            ages.iter().map(|ages| ages.map(|(least, most)| (least * most).sqrt())).collect();
        let found = timestamps.find(&layout, middles.iter().map(|age| age.map(ago)).collect()).await?;
        for (partition, record) in found.into_iter().enumerate() {
            let (Some((least, most)), Some(middle), Some((_, position))) =
                (ages[partition], middles[partition], waiting[partition])
            else {
                continue;
            };
            (ages[partition], since[partition]) = match record {
                Some(record) if record.offset == position => (None, record.timestamp.min(now)),
                Some(record) if record.offset < position => (Some((least, middle)), since[partition]),
                _ => (Some((middle, most)), ago(middle)),
            };
        }
    }
    let wait = |partition: usize| {
        let is_misdated = ages[partition].is_some_and(|(_, most)| most == AGES.1);
        let (commit, _) = waiting[partition].filter(|_| !is_misdated)?;
        Some(Wait { partition, commit, since: since[partition] })
    };
    Some((0..waiting.len()).filter_map(wait).collect())
}
