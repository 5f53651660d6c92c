//! Tells waiting from queueing.
//!
//! A queue grows or shrinks. A wait that stays the same while the member goes on with other records is one
//! that the consumer chose, such as a retry's, or else only its commits trail the work. Pods do not change it.

use std::time::Duration;

use crate::scaling::Secs;

/// A shorter wait is lost in the time between commits and readings.
const SHORTEST: Secs = 15.0;
/// The most that readings and commits make one wait differ from another.
const BLUR: Secs = 6.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// How long a topic's records wait however many pods there are.
    pub delay: Option<Secs>,
    run: Option<Run>,
}

/// Commits whose newest records had all waited about as long.
#[derive(Clone, Copy, Debug)]
struct Run {
    since: Secs,
    first: Secs,
    shortest: Secs,
    longest: Secs,
}

impl Standing {
    pub fn restore(delay: Option<Duration>) -> Self {
        Self { delay: delay.map(|delay| delay.as_secs_f64()), run: None }
    }

    pub fn interrupt(&mut self) {
        self.run = None;
    }

    /// The newest records of some commits had waited from `least` to `wait`. Concludes once a run has lasted
    /// `needed`, and says so.
    pub fn follow(&mut self, [least, wait]: [Secs; 2], now: Secs, interval: Secs, needed: Secs) -> bool {
        self.delay.take_if(|delay| least < *delay / 2.0);
        let widen =
            |run: Run| Run { shortest: run.shortest.min(least), longest: run.longest.max(wait), ..run };
        let is_even =
            |run: &Run| run.longest - run.shortest <= (2.0 * BLUR + interval + 0.05 * wait).min(wait / 2.0);
        let start = Run { since: now, first: wait, shortest: least, longest: wait };
        let run = self.run.map(widen).filter(is_even).unwrap_or(start);
        self.run = (least >= SHORTEST).then_some(run);
        let concluded =
            least >= SHORTEST && now - run.since >= needed.max(wait) && (wait - run.first).abs() <= BLUR;
        if concluded {
            (self.delay, self.run) = (Some(run.longest), None);
        }
        concluded
    }
}
