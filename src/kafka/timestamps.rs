//! Finds records by time, and tells whether their timestamps say when they were written.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::batch::Batch;
use super::brokers::Brokers;
use super::budget::Budget;
use super::lookup::{Lookup, Offsets, Question};
use super::messages::{Layout, Record};
use crate::clock;
use crate::scaling::{Offset, Time};

/// How far a timestamp may be from the time of writing.
const TOLERANCE: Duration = Duration::from_secs(60);

/// The least time that a question waits for others to share its request.
const WINDOW: Duration = Duration::from_millis(2);

/// Why a topic's timestamps do not say when its records arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distortion {
    DatedAhead,
    /// As on a mirror, in a replay, or in the output of Kafka Streams.
    DatedBack,
    Undated,
}

impl fmt::Display for Distortion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DatedAhead => "some records are dated in the future",
            Self::DatedBack => "new records are dated over a minute before they arrive",
            Self::Undated => "the records have no timestamps in milliseconds",
        })
    }
}

/// A time for each partition that is asked about.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ByTime(Arc<Layout>, Vec<Option<Time>>);

impl Question for ByTime {
    type Value = Option<Record>;

    /// Each may be a read from disk, and the broker answers nothing else on the connection meanwhile.
    const PARTITIONS_PER_CALL: usize = 100;

    fn layout(&self) -> &Layout {
        &self.0
    }

    fn position(&self, partition: usize) -> Option<rdkafka::Offset> {
        let millis = (*self.1.get(partition)?)?.0.as_millis();
        Some(rdkafka::Offset::Offset(millis.try_into().ok()?))
    }

    fn value(record: Option<Record>) -> Option<Option<Record>> {
        Some(record)
    }
}

/// Clones share their requests.
#[derive(Clone)]
pub struct Timestamps {
    batch: Arc<Batch<ByTime, Arc<Offsets<Option<Record>>>>>,
    budget: Option<Arc<Budget>>,
}

impl Timestamps {
    pub fn new(brokers: Arc<Brokers>, budget: Option<Arc<Budget>>) -> Self {
        let lookup = Lookup { brokers, read_committed: false, budget: budget.clone() };
        Self { batch: Batch::new(None, move |questions| lookup.start(questions)), budget }
    }

    /// For each partition that has a time, its first record that is dated then or later, if any.
    /// `None` when a leader gave no answer.
    pub async fn find(&self, layout: &Arc<Layout>, times: Vec<Option<Time>>) -> Option<Vec<Option<Record>>> {
        let window = self.budget.as_ref().map_or(5 * WINDOW, |budget| budget.wait().max(WINDOW));
        let question = ByTime(layout.clone(), times);
        let found = self.batch.get(&question, Instant::now(), window).await.ok()?;
        let answer = |(partition, time): (usize, &Option<Time>)| match time {
            Some(_) => *found.values.get(partition)?,
            None => Some(None),
        };
        question.1.iter().enumerate().map(answer).collect()
    }

    /// Whether any partition that is `asked` about has a record that is dated in the future. Such a record
    /// answers every look-up, and hides those after it.
    pub async fn any_dated_ahead(&self, layout: &Arc<Layout>, asked: Vec<bool>) -> Option<bool> {
        let future = clock::now() + TOLERANCE;
        let found = self.find(layout, asked.iter().map(|asked| asked.then_some(future)).collect()).await?;
        Some(found.iter().any(Option::is_some))
    }

    /// Whether the records that were seen to arrive after `since` are mostly dated well before it.
    /// `arrived` has each partition's log end then and now. `None` when none arrived, or a leader is silent.
    pub async fn arrive_dated_back(
        &self,
        layout: &Arc<Layout>,
        since: Time,
        arrived: &[(Offset, Offset)],
    ) -> Option<bool> {
        let total: u128 = arrived.iter().map(|(then, now)| u128::from(now.saturating_sub(*then))).sum();
        if total == 0 {
            return None;
        }
        let earliest = before(since, TOLERANCE);
        let times = arrived.iter().map(|(then, now)| (now > then).then_some(earliest)).collect();
        let found = self.find(layout, times).await?;
        let dated_back = arrived.iter().zip(found).map(|(&(then, now), first_in_time)| {
            u128::from(first_in_time.map_or(now, |record| record.offset.min(now)).saturating_sub(then))
        });
        Some(2 * dated_back.sum::<u128>() >= total)
    }
}

pub fn before(time: Time, span: Duration) -> Time {
    Time(time.0.saturating_sub(span))
}
