//! Keeps one group's reading current.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::group::{Freshness, GroupReader};
use super::history::PastFeed;
use super::intervals::{Activity, PollHints, Urgency};
use super::session::Session;
use crate::scaling::{Observation, Partition, Reading, Reason};

/// A reading that nothing has changed is published again at the last look within this time.
const REPEAT: Duration = Duration::from_secs(11);

/// When a reading takes longer than this, the subscriber is told that it does.
pub const OVERDUE: Duration = Duration::from_secs(12);

/// The least time between the readings of an urgent group that records keep arriving for.
const URGENT_GAP: Duration = Duration::from_secs(1);

/// How long members are followed closely after the subscriber expects a change.
const CHANGE_TAKES: Duration = Duration::from_secs(45);

/// How many readings in a row may come early because the one before had a problem.
const QUICK_RETRIES: u32 = 3;

/// Where a watch's findings go. Neither call may block.
pub trait Outlet: Send + Sync {
    fn publish(&self, reading: Reading);

    /// The topics that a new watch of this group should start from.
    fn remember(&self, topics: Vec<String>);
}

pub struct Watch {
    session: Arc<Session>,
    outlet: Arc<dyn Outlet>,
    hint_updates: watch::Receiver<PollHints>,
    hints: PollHints,
    change_expected: Option<Instant>,
    past: PastFeed,
    /// Without `past`. `None` before the first.
    reading: Option<Reading>,
    read_at: Instant,
    published_at: Instant,
    moved: bool,
    is_behind: bool,
    failures: u32,
    /// Shortens the first interval, so that groups which start together don't stay together.
    stagger: f64,
    urgent_partitions: usize,
}

impl Watch {
    pub fn new(
        session: Arc<Session>,
        outlet: Arc<dyn Outlet>,
        hints: watch::Receiver<PollHints>,
        past: PastFeed,
    ) -> Self {
        session.intervals.groups.fetch_add(1, Relaxed);
        Self {
            session,
            outlet,
            hint_updates: hints,
            hints: PollHints::default(),
            change_expected: None,
            past,
            reading: None,
            read_at: Instant::now(),
            published_at: Instant::now(),
            moved: false,
            is_behind: false,
            failures: 0,
            stagger: 1.0,
            urgent_partitions: 0,
        }
    }

    pub async fn run(mut self, mut reader: GroupReader) -> ! {
        self.read(&mut reader, false).await;
        self.stagger = 0.4 + 0.6 * fastrand::f64();
        loop {
            self.take_hints();
            let (activity, intervals) = (self.activity(&reader), &self.session.intervals);
            let gap = intervals.commits(activity, self.hints.goal).mul_f64(self.stagger);
            let due = intervals.align(self.read_at + gap);
            let interval = intervals.log_ends(self.hints);
            let look = Some(intervals.next_tick(interval)).filter(|&at| at < due && self.looks(activity));
            tokio::select! {
                Ok(()) = self.hint_updates.changed() => {}
                // A whole reading, since the subscriber may pass over one that it has seen.
                () = self.past.next_stage() => self.read(&mut reader, false).await,
                () = sleep_until(look.unwrap_or(due)) => match look {
                    Some(at) => self.look(&mut reader, at, interval).await,
                    None => self.read(&mut reader, false).await,
                }
            }
        }
    }

    fn take_hints(&mut self) {
        let hints = *self.hint_updates.borrow_and_update();
        if std::mem::replace(&mut self.hints, hints).changes_expected != hints.changes_expected {
            self.change_expected = Some(Instant::now());
        }
        let urgent = self.observation().filter(|_| hints.urgency == Urgency::Urgent);
        self.count_urgent(urgent.map_or(0, |observation| observation.partition_total() as usize));
    }

    fn observation(&self) -> Option<&Arc<Observation>> {
        self.reading.as_ref()?.as_ref().ok()
    }

    fn activity(&self, reader: &GroupReader) -> Activity {
        let expected = self.change_expected.is_some_and(|at| at.elapsed() < CHANGE_TAKES);
        if expected || reader.is_changing() || (1..=QUICK_RETRIES).contains(&self.failures) {
            Activity::Changing
        } else if self.is_behind || self.failures > 0 {
            Activity::Behind
        } else if self.moved || self.observation().is_some_and(|seen| seen.partitions().any(lags)) {
            Activity::KeepingUp
        } else {
            Activity::Quiet
        }
    }

    /// Whether to watch the log ends between readings.
    fn looks(&self, activity: Activity) -> bool {
        let has_or_awaits_topics =
            !matches!(&self.reading, Some(Err(problem)) if problem.reason != Reason::TopicNotFound);
        has_or_awaits_topics && (activity == Activity::Quiet || self.hints.urgency == Urgency::Urgent)
    }

    async fn look(&mut self, reader: &mut GroupReader, at: Instant, interval: Duration) {
        let (known, published_at) = (self.reading.clone(), self.published_at);
        let topics = known.iter().flatten().next().map_or(&[][..], |observation| &observation.topics);
        let Some(at) = self.patiently(reader.unchanged(topics, self.hints, at)).await else {
            if std::mem::replace(&mut self.moved, true) {
                sleep_until(self.read_at + URGENT_GAP).await;
            }
            return self.read(reader, self.hints.urgency == Urgency::Urgent).await;
        };
        // Also when `patiently` has replaced the reading meanwhile.
        if let Some(known) = known
            && (published_at.elapsed() + interval >= REPEAT || published_at != self.published_at)
        {
            self.publish(known.map(|observation| Arc::new(Observation { at, ..(*observation).clone() })));
        }
    }

    async fn read(&mut self, reader: &mut GroupReader, hurried: bool) {
        let members = self.session.intervals.members(self.activity(reader));
        let freshness = Freshness { members, hints: self.hints, hurried };
        (self.read_at, self.stagger) = (Instant::now(), 1.0);
        // Boxed, so that a watch that waits holds no room for a reading.
        let reading = self.patiently(Box::pin(reader.read(freshness))).await;
        if let Some(topics) = reader.topics_to_remember() {
            self.outlet.remember(topics);
        }
        let both = self.observation().zip(reading.as_ref().ok());
        let is_behind =
            both.is_none_or(|(before, now)| before.partitions().zip(now.partitions()).any(waited));
        (self.moved, self.is_behind) =
            (both.is_some_and(|(before, now)| before.topics != now.topics), is_behind);
        let whole = reading.as_ref().is_ok_and(|observation| observation.problem.is_none());
        self.failures = if whole { 0 } else { self.failures.saturating_add(1) };
        self.publish(reading);
    }

    /// Waits for `work`, but lets no old reading pass for a current one meanwhile.
    async fn patiently<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            match timeout_at(Instant::now() + OVERDUE, &mut work).await {
                Ok(done) => return done,
                Err(_) => self.publish(Err(self.session.brokers.explain("the brokers answer too slowly"))),
            }
        }
    }

    fn publish(&mut self, reading: Reading) {
        (self.reading, self.published_at) = (Some(reading.clone()), Instant::now());
        self.outlet.publish(reading.map(|observation| self.past.add_to(observation, &self.session)));
    }

    fn count_urgent(&mut self, partitions: usize) {
        let total = &self.session.intervals.urgent_partitions;
        total.fetch_add(partitions, Relaxed);
        total.fetch_sub(std::mem::replace(&mut self.urgent_partitions, partitions), Relaxed);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.count_urgent(0);
        self.session.intervals.groups.fetch_sub(1, Relaxed);
    }
}

fn lags(partition: &Partition) -> bool {
    partition.commit.offset().max(partition.log_start) < partition.log_end
}

/// Whether a record has waited from one reading to the next.
fn waited((before, now): (&Partition, &Partition)) -> bool {
    now.commit.offset().max(now.log_start) < before.log_end
}
