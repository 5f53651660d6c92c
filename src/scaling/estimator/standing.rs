//! Tells waiting from queueing.
//!
//! A queue grows or shrinks. A wait that stays the same while the member goes on with other records is one
//! that the consumer chose, such as a retry's, or else only its commits trail the work. Pods do not change it.
//!
//! A member that waits by blocking can block on a new record of one partition while older ones of another are
//! due. That adds up to one more delay. librdkafka does so only for what waited at a rebalance, since it queues
//! later records as they come. Other clients go on for as long as they hold several partitions. Commits tell the two
//! apart only once records are late, so a member is excused only if its client id says that it is librdkafka.

use std::time::Duration;

use crate::scaling::Secs;

/// A shorter wait is lost in the time between commits and readings.
const SHORTEST: Secs = 15.0;
/// The most that readings and commits make one wait differ from another.
pub const BLUR: Secs = 6.0;
/// Older log ends are kept more sparsely, so an age may also be off by this share.
pub const AGE_ERROR: f64 = 0.05;
/// Members that went on blocking past due records are given several partitions again after this long.
const NEXT_TRY_AFTER: Secs = 86_400.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// How long a topic's records wait however many pods there are.
    pub delay: Option<Secs>,
    blocking: Blocking,
    /// The partition that a member seemed to block on at its last commit.
    overtaking: Option<usize>,
    /// The consumers have handled records at once, so a wait that begins later is most likely a queue.
    pub was_prompt: bool,
    run: Option<Run>,
}

/// Whether members block on a held record while older ones of their other partitions are due.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Blocking {
    #[default]
    No,
    /// Partitions have changed hands, and no commit has shown yet that they do not.
    Possible,
    /// On records that waited at a rebalance. That is excused until this time.
    AfterRebalance(Secs),
    /// Whenever they hold several partitions. That is believed until this time.
    Always(Secs),
}

/// Commits whose newest records had all waited about as long.
#[derive(Clone, Copy, Debug)]
struct Run {
    since: Secs,
    first: Secs,
    shortest: Secs,
    longest: Secs,
}

pub struct Overtaking {
    pub partition: usize,
    /// Its member has committed no other.
    pub is_alone: bool,
    /// Its records waited at the last rebalance, and its member is known to recover from that.
    pub will_pass: bool,
}

impl Standing {
    pub fn restore(delay: Option<Duration>) -> Self {
        Self { delay: delay.map(|delay| delay.as_secs_f64()), ..Self::default() }
    }

    fn blocking(&self, now: Secs) -> Blocking {
        match self.blocking {
            Blocking::AfterRebalance(until) | Blocking::Always(until) if now >= until => Blocking::No,
            blocking => blocking,
        }
    }

    /// The longest wait that shows no queue.
    pub fn longest(&self, now: Secs) -> Secs {
        self.delay.unwrap_or(0.0) * if self.blocking(now) == Blocking::No { 1.0 } else { 2.0 }
    }

    pub fn blocks_past_due_records(&self, now: Secs) -> bool {
        matches!(self.blocking(now), Blocking::Always(_))
    }

    /// Partitions are changing hands.
    pub fn interrupt(&mut self, now: Secs) {
        (self.run, self.overtaking) = (None, None);
        if !self.blocks_past_due_records(now) {
            self.blocking = Blocking::Possible;
        }
    }

    /// The newest records of some commits had waited from `least` to `wait`. Concludes once a run has lasted
    /// `needed`, and says so.
    pub fn follow(&mut self, [least, wait]: [Secs; 2], now: Secs, interval: Secs, needed: Secs) -> bool {
        if self.delay.is_some_and(|delay| least < delay / 2.0) {
            *self = Self { run: self.run, ..Self::default() };
        }
        self.was_prompt |= wait < SHORTEST;
        let widen =
            |run: Run| Run { shortest: run.shortest.min(least), longest: run.longest.max(wait), ..run };
        let is_even = |run: &Run| {
            run.longest - run.shortest <= (2.0 * BLUR + interval + AGE_ERROR * wait).min(wait / 2.0)
        };
        let start = Run { since: now, first: wait, shortest: least, longest: wait };
        let run = self.run.map(widen).filter(is_even).unwrap_or(start);
        let has_lasted = least >= SHORTEST && now - run.since >= needed;
        let concluded = has_lasted && (wait - run.first).abs() <= BLUR;
        self.run = (least >= SHORTEST).then_some(if has_lasted { start } else { run });
        if concluded {
            self.delay = Some(run.longest);
        }
        concluded
    }

    /// Takes in the partitions whose records were handled just as they came due, while their member left much
    /// older ones waiting. A member that works in turns does so too, but not twice in a row in one partition.
    /// `may_block` is whether one may still be blocked on what waited at the last rebalance.
    pub fn watch_blocking(&mut self, overtaking: &[Overtaking], may_block: bool, now: Secs) {
        // A member that goes on with several may only be too busy for the rest, unless it is known to block.
        let blocking = self.blocking(now);
        let is_known = matches!(blocking, Blocking::AfterRebalance(_) | Blocking::Always(_));
        let telling = || overtaking.iter().filter(|it| it.is_alone || is_known);
        let (first, again) = (telling().next(), telling().find(|it| Some(it.partition) == self.overtaking));
        self.blocking = match (again.zip(self.delay), blocking) {
            (Some((it, _)), _) if !it.will_pass => Blocking::Always(now + NEXT_TRY_AFTER),
            (_, Blocking::Always(_)) => blocking,
            (Some((_, delay)), _) => Blocking::AfterRebalance(now + delay),
            (None, Blocking::Possible) if !may_block => Blocking::No,
            (None, _) => blocking,
        };
        self.overtaking = again.or(first).map(|it| it.partition);
    }

    /// Some record has waited longer than blocking explains.
    pub fn doubt_blocking(&mut self) {
        (self.blocking, self.overtaking) = (Blocking::No, None);
    }
}
