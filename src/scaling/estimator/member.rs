//! What one member's commits show.

use crate::scaling::Secs;

/// A wait this long is a queue. A shorter one may be only the time that a message and its commit take.
pub const QUEUED: Secs = 15.0;
/// A commit's time is known only to a reading, so no speed is taken from less time than this.
const SHORTEST_SAMPLE: Secs = 9.0;
const LONGEST_SAMPLE: Secs = 600.0;
/// A queue has changed, and so is no standing wait, once it differs by this much work.
const DRIFT: Secs = 8.0;
/// A commit that only trails the work leaves up to this many times what it covers.
const OUTRUN: f64 = 2.0;
/// What a member does without a queue is averaged over about this long.
const TALLY: Secs = 120.0;

/// A count of messages, less what chance may have added.
fn at_least(messages: f64) -> f64 {
    messages - 2.0 * messages.sqrt()
}

/// The moves of one member's partitions between two readings. Ages leave out the standing delay.
#[derive(Clone, Copy, Debug, Default)]
pub struct Commit {
    pub messages: f64,
    /// As many may have been done long before, if commits wait for a count.
    pub gathered: f64,
    /// The whole age of the oldest record that it covers, and the standing delay in that.
    pub oldest_covered: Secs,
    pub standing: Secs,
    /// The age of the newest record that it covers in a partition, where that is oldest.
    pub newest_covered: Secs,
    /// The same where it is youngest.
    pub freshest: Option<Secs>,
    /// The age of the oldest record that it leaves, and how many it leaves.
    pub oldest_left: Secs,
    pub left: f64,
    /// All that the member holds.
    pub partitions: u32,
}

impl Commit {
    /// It covers a record that was written just now, so that one neither waited nor took long.
    pub fn is_fresh(&self, step: Secs) -> bool {
        self.freshest.is_some_and(|age| age < (2.0 * step).max(QUEUED / 2.0))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub messages: f64,
    pub secs: Secs,
}

impl Work {
    pub fn add(&mut self, other: Self) {
        (self.messages, self.secs) = (self.messages + other.messages, self.secs + other.secs);
    }

    pub fn speed(self) -> f64 {
        self.messages / self.secs
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SpeedSample {
    /// A speed that the member has at least.
    pub least: f64,
    /// Work that it did without ever waiting for a record.
    pub measured: Work,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct MemberWork {
    pub committed_at: Option<Secs>,
    /// How long it has had something to commit.
    pub silent_for: Secs,
    /// The records that it should not take longer than a commit interval to commit.
    pub due: f64,
    /// How long it is sure to have had some and committed none: the time since the first reading that showed them.
    pub due_for: Secs,
    /// What waited as that began, and so may be one batch.
    pub batch: f64,
    /// It is silent for longer than its batch can take.
    pub is_stalled: bool,
    /// So it was before its last commit.
    pub was_stalled: bool,
    /// The messages of its last commit.
    covered: f64,
    /// How long that batch is known to have taken, if it left far more than it covered.
    outrun_after: Option<Secs>,
    /// How long records waited for it, as of its last commit.
    pub wait: Secs,
    /// The longest wait of a record that it handled lately, and until when that counts.
    served: (Secs, Secs),
    period: Option<BacklogPeriod>,
    tally: Work,
}

/// A time in which each commit leaves records waiting.
#[derive(Clone, Copy, Debug, Default)]
struct BacklogPeriod {
    /// The shortest wait and the longest.
    waits: (Secs, Secs),
    first_left: f64,
    /// The work that has not been handed on yet.
    work: Work,
    is_queue: bool,
}

/// What a member is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    KeepingUp,
    /// It works through a queue, and may serve its partitions in long turns.
    Busy,
    /// It has not committed lately, but its batch or its job may take that long.
    InBatch,
    Stalled,
}

impl MemberWork {
    /// `patience` is how long a member that keeps up may show no commit.
    pub fn activity(&self, now: Secs, patience: Secs) -> Activity {
        match self.committed_at.filter(|at| now - at <= patience) {
            _ if self.is_stalled => Activity::Stalled,
            None => Activity::InBatch,
            Some(_) if self.is_behind() => Activity::Busy,
            Some(_) => Activity::KeepingUp,
        }
    }

    /// Nothing is left for it.
    pub fn catch_up(&mut self) {
        (self.period, self.wait, self.batch, self.outrun_after) = (None, 0.0, 0.0, None);
    }

    /// Its batches grow: the last left far more than it covered, and it or the next takes over `usual`.
    pub fn is_outrun(&self, usual: Secs) -> bool {
        self.outrun_after.is_some_and(|took| took.max(self.silent_for) > usual)
    }

    /// It has committed twice since the last rebalance.
    pub fn has_pace(&self) -> bool {
        self.tally.secs > 0.0
    }

    pub fn is_behind(&self) -> bool {
        self.period.is_some_and(|period| period.waits.1 >= DRIFT)
    }

    /// Nothing shows that records wait for it.
    pub fn is_calm(&self) -> bool {
        self.wait < QUEUED && !self.has_queue() && !self.is_stalled
    }

    /// It works at full speed, through a backlog that grows or shrinks.
    pub fn has_queue(&self) -> bool {
        self.period.is_some_and(|period| period.is_queue)
    }

    /// Hands on the work of a backlog that has not shown itself to be a queue yet, because another member's has.
    /// The first to show are those whose commits came late, so alone they would seem slow.
    pub fn take_work(&mut self) -> Work {
        let period =
            self.period.as_mut().filter(|period| period.waits.1 >= DRIFT && period.work.secs < 4.0 * QUEUED);
        period.map(|period| std::mem::take(&mut period.work)).unwrap_or_default()
    }

    /// Takes in a commit that was made within `step` before `now`. `counts` is whether the time since the
    /// last one was ordinary work, and `queued` the wait from which a backlog can be a queue.
    pub fn commit(&mut self, commit: &Commit, [now, step, queued]: [Secs; 3], counts: bool) -> SpeedSample {
        // A record that is left may always fail, or wait for a count of others. So it shows a queue only as far
        // as records that were handled had to wait too. In turns of partitions those come once in a round.
        if commit.newest_covered >= self.served.0 || now > self.served.1 {
            self.served = (commit.newest_covered, now + commit.newest_covered);
        }
        self.wait = commit.oldest_left.min(self.served.0);

        let is_first = self.committed_at.replace(now).is_none();
        // A timer's commit that just missed a reading seems slow too, but covers no more than the one before.
        let has_grown = at_least(commit.messages) > std::mem::replace(&mut self.covered, commit.messages);
        let took = if has_grown { self.silent_for } else { self.silent_for - step };
        // A batch holds no record that came long after it began.
        let was_fetched_at_once = !is_first && commit.freshest >= Some(self.silent_for / 2.0 - step);
        self.outrun_after =
            (was_fetched_at_once && at_least(self.due) > OUTRUN * commit.messages).then_some(took);
        let work = Work { messages: commit.messages, secs: self.silent_for };
        // Of few messages that took time, some may have been quick by luck.
        let sure = if commit.is_fresh(step) { commit.messages } else { at_least(commit.messages) };
        let mut sample =
            SpeedSample { least: sure / (commit.oldest_covered + 2.0 * step), ..Default::default() };
        if !is_first {
            self.tally.add(work);
            let Work { messages, secs } = self.tally;
            if secs >= TALLY / 4.0 {
                sample.least = sample.least.max((at_least(messages) - commit.gathered) / (secs + step));
            }
            if secs > TALLY.max(4.0 * work.secs) && messages > TALLY {
                self.tally = Work { messages: messages / 2.0, secs: secs / 2.0 };
            }
        }

        let fresh = BacklogPeriod {
            waits: (self.wait, self.wait),
            first_left: commit.left,
            ..BacklogPeriod::default()
        };
        self.period = (self.wait >= step).then(|| {
            let Some(mut period) = self.period.filter(|_| counts) else { return fresh };
            period.work.add(work);
            period.waits = (period.waits.0.min(self.wait), period.waits.1.max(self.wait));
            let drift = DRIFT.min(queued / 2.0);
            if period.work.secs >= SHORTEST_SAMPLE
                && period.work.messages >= 2.0 * commit.gathered
                && period.waits.1 >= queued
                && period.waits.1 - period.waits.0 >= drift + period.waits.0 / 50.0
                && (commit.left - period.first_left).abs()
                    >= (drift * period.work.speed())
                        .max(2.0)
                        .max(commit.left.sqrt())
                        .max(commit.gathered / 2.0)
            {
                // Earlier work must not contradict a speed that has fallen since.
                (sample.measured, self.tally) = (period.work, period.work);
                return BacklogPeriod { is_queue: true, ..fresh };
            }
            if period.work.secs > LONGEST_SAMPLE.max(4.0 * work.secs) { fresh } else { period }
        });
        (self.silent_for, self.batch) = (0.0, commit.left);
        (self.was_stalled, self.is_stalled) = (self.is_stalled, false);
        sample
    }
}
