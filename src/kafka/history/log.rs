//! Finds where one topic's logs ended at past times.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::time::{Instant, sleep};

use crate::clock;
use crate::kafka::limits::MAX_PARTITIONS;
use crate::kafka::logs::{Edge, OffsetBatch};
use crate::kafka::messages::{Code, Layout, Record};
use crate::kafka::query::is_topic_name;
use crate::kafka::session::Session;
use crate::kafka::timestamps::{Distortion, Timestamps};
use crate::scaling::{Offset, Problem, Reason, Time};

/// September 2001, before Kafka. A timestamp in seconds reads as 1970.
const EARLIEST_DATE: Time = Time::from_secs(1_000_000_000);

/// New records are watched for at least this long before timestamps are trusted.
const WATCHED_FOR: Duration = Duration::from_secs(3);

const WINDOW: Duration = Duration::from_millis(20);

/// A topic as it stood when its reading began.
pub struct Log<'a> {
    session: &'a Session,
    timestamps: &'a Timestamps,
    layout: Arc<Layout>,
    pub at: Time,
    starts: Vec<Offset>,
    pub ends: Vec<Offset>,
    /// Each partition's oldest record.
    oldest: Vec<Option<Record>>,
    /// What the look-ups so far have shown.
    pub distortion: Option<Distortion>,
}

impl<'a> Log<'a> {
    pub async fn open(session: &'a Session, timestamps: &'a Timestamps, name: &str) -> Result<Self, Problem> {
        let open = || async {
            let layout = layout(session, name).await?;
            let silent = || no_answer(session, name);
            let (starts, ends) = tokio::join!(
                offsets(&session.logs.starts, Edge::Start(layout.clone())),
                offsets(&session.logs.ends, Edge::End(layout.clone())),
            );
            let ((_, starts), (at, ends)) = starts.zip(ends).ok_or_else(silent)?;
            let times = starts.iter().zip(&ends).map(|(start, end)| (start < end).then_some(EARLIEST_DATE));
            let oldest = timestamps.find(&layout, times.collect()).await.ok_or_else(silent)?;
            let distortion = if starts != ends && oldest.iter().all(Option::is_none) {
                Some(Distortion::Undated)
            } else {
                let ahead = timestamps
                    .any_dated_ahead(&layout, oldest.iter().map(Option::is_some).collect())
                    .await
                    .ok_or_else(silent)?;
                ahead.then_some(Distortion::DatedAhead)
            };
            Ok(Self { session, timestamps, layout, at, starts, ends, oldest, distortion })
        };
        open.retry(ExponentialBuilder::new()).when(is_passing).await
    }

    /// Older records have been deleted, so their times are unknown. `None` when the logs are whole.
    pub fn known_since(&self) -> Option<Time> {
        let held = |partition: usize| self.ends[partition].saturating_sub(self.starts[partition]) as f64;
        let partitions = 0..self.ends.len();
        let mean = partitions.clone().map(held).sum::<f64>() / self.ends.len() as f64;
        // The oldest record of a nearly unused partition says little about retention.
        let cut =
            partitions.filter(|&partition| self.starts[partition] > 0 && held(partition) >= mean / 10.0);
        cut.map(|partition| self.oldest[partition].map_or(self.at, |record| record.timestamp)).max()
    }

    /// Tells `found` each partition's log end for every index in `times`, which are in rising order.
    ///
    /// An answer carries its record's timestamp, and holds for every time up to that. So a stretch in
    /// which nothing arrived costs no request.
    pub async fn ends_at(
        &self,
        times: &[Time],
        mut found: impl FnMut(usize, Range<usize>, Offset),
    ) -> Result<(), Problem> {
        let mut next = vec![0; self.ends.len()];
        let (mut records, mut least_step) = (self.oldest.clone(), 0);
        loop {
            for (partition, next) in next.iter_mut().enumerate().filter(|(_, next)| **next < times.len()) {
                let end = self.ends[partition];
                let (until, offset) = match records[partition].filter(|record| record.offset < end) {
                    Some(record) => (times.partition_point(|&time| time <= record.timestamp), record.offset),
                    None => (times.len(), end),
                };
                let until = until.max(*next + least_step);
                found(partition, std::mem::replace(next, until)..until, offset);
            }
            if next.iter().all(|&next| next == times.len()) {
                return Ok(());
            }
            records = self.find(next.iter().map(|&next| times.get(next).copied()).collect()).await?;
            least_step = 1;
        }
    }

    /// Compares the timestamps of the records that have arrived meanwhile with the clock.
    pub async fn check_new_records(&mut self) {
        sleep((self.at + WATCHED_FOR) - clock::now()).await;
        let Some((_, now)) = offsets(&self.session.logs.ends, Edge::End(self.layout.clone())).await else {
            return;
        };
        let arrived: Vec<_> = self.ends.iter().copied().zip(now).collect();
        if self.timestamps.arrive_dated_back(&self.layout, self.at, &arrived).await == Some(true) {
            self.distortion.get_or_insert(Distortion::DatedBack);
        }
    }

    async fn find(&self, times: Vec<Option<Time>>) -> Result<Vec<Option<Record>>, Problem> {
        if let Some(found) = self.timestamps.find(&self.layout, times.clone()).await {
            return Ok(found);
        }
        // A leader may have moved.
        let again = || async {
            let layout = layout(self.session, &self.layout.name).await?;
            let found = self.timestamps.find(&layout, times.clone()).await;
            found.ok_or_else(|| no_answer(self.session, &layout.name))
        };
        again.retry(ExponentialBuilder::new().with_max_times(5)).when(is_passing).await
    }
}

async fn layout(session: &Session, name: &str) -> Result<Arc<Layout>, Problem> {
    let answer = match is_topic_name(name) {
        true => session.logs.layouts.get(&name.to_owned(), Instant::now(), WINDOW).await,
        false => Ok(Err(Code::InvalidTopic)),
    };
    let (reason, what) = match answer.unwrap_or(Err(Code::Fail)) {
        Ok(layout) if layout.leaders.len() <= MAX_PARTITIONS => return Ok(layout),
        Ok(_) => (Reason::TooManyPartitions, "there are too many partitions in"),
        Err(Code::UnknownTopicOrPartition | Code::InvalidTopic) => {
            (Reason::TopicNotFound, "the brokers have no")
        }
        Err(Code::TopicAuthorizationFailed) => {
            (Reason::NotAuthorized, "the credential lacks the Describe ACL on")
        }
        Err(_) => return Err(no_answer(session, name)),
    };
    Err(Problem::new(reason, format!("{what} topic {name:?}")))
}

async fn offsets(batch: &OffsetBatch, edge: Edge) -> Option<(Time, Vec<Offset>)> {
    let offsets = batch.get(&edge, Instant::now(), WINDOW).await.ok()?;
    Some((offsets.at, offsets.values.iter().copied().collect::<Option<_>>()?))
}

fn no_answer(session: &Session, name: &str) -> Problem {
    session.brokers.explain(format!("not every leader of topic {name:?} answers"))
}

fn is_passing(problem: &Problem) -> bool {
    matches!(problem.reason, Reason::PartialData | Reason::BrokersUnreachable)
}
