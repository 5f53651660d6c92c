//! All measurement of one group. It turns readings into an [`Estimate`](super::estimate::Estimate), and decides nothing.
//!
//! `partitions`, `cursor`, `markers` and `ends` find what waits and since when. `roster` follows members and
//! rescales. `progress`, `member`, `stops`, `speed`, `waits` and `standing` read the commits. `trials` judges
//! steps up.
//! `summary`, `arrivals`, `basis` and `holds` make the estimate; `lateness`, `figures` and `diagnose` what is shown.

mod arrivals;
mod basis;
mod count;
mod cursor;
mod diagnose;
mod ends;
mod figures;
mod holds;
mod input;
mod lateness;
mod markers;
mod member;
mod motion;
mod partitions;
mod progress;
mod recent;
mod retention;
mod roster;
mod speed;
mod standing;
mod stops;
mod summary;
mod trials;
mod waits;

use self::arrivals::SHOWN_WINDOW;
pub use self::input::Input;
use self::lateness::Lateness;
use self::motion::Motion;
use self::partitions::Partitions;
pub use self::partitions::is_whole;
use self::progress::{LONGEST_STEP, Progress};
use self::roster::Roster;
use self::trials::Trials;
use super::spread::by_member;
use super::{GroupMemory, Learned, Observation, OffsetReset, Secs, Target, Why, duration};

/// An overload is a lasting one when the mean over this long shows it.
const LASTING: Secs = 300.0;

#[derive(Clone, Debug, Default)]
pub struct Estimator {
    pub partitions: Partitions,
    pub motion: Motion,
    pub lateness: Lateness,
    roster: Roster,
    progress: Progress,
    trials: Trials,
    loss: Option<(Secs, Why)>,
    /// The time between the last two readings of the log ends.
    step: Secs,
    /// Since when the readings have had no gap.
    unbroken_since: Secs,
}

impl Estimator {
    pub fn restore(memory: &GroupMemory) -> Self {
        Self {
            partitions: Partitions::restore(memory),
            motion: Motion::restore(memory.manual),
            roster: Roster::restore(&memory.learned),
            progress: Progress::restore(&memory.learned),
            ..Self::default()
        }
    }

    pub fn learned(&self) -> Learned {
        let Self { roster, progress, partitions, .. } = self;
        let some = |secs: Option<Secs>| secs.filter(|&secs| secs >= 0.5).map(duration);
        Learned {
            capacity: progress.speed.measured,
            capacity_at: progress.speed.measured_at,
            least_capacity: Some(progress.speed.least).filter(|&least| least > 0.0),
            revision: progress.speed.revision,
            startup: some(
                roster.joining.usual().map(|joining| joining + progress.warm_up.usual().unwrap_or(0.0)),
            ),
            warm_up: some(progress.warm_up.usual()),
            rebalance: some(roster.pause.usual()),
            linger: some(roster.linger.usual()),
            commit_interval: some(progress.interval.usual()),
            job: some(progress.job.usual()),
            leftover: progress.leftover,
            isolation: partitions.habits.isolation,
            from_earliest: partitions.habits.from_earliest,
        }
    }

    /// The first half of taking in a new observation. Returns whether the topics or their sizes changed.
    pub fn read_offsets(&mut self, observation: &Observation, target: &Target, reset: OffsetReset) -> bool {
        let before = self.motion.watched_since.map(|_| self.partitions.at);
        let reshaped = self.partitions.observe(observation, reset, self.progress.commit_interval());
        self.step = before.map_or(0.0, |before| self.partitions.at - before);
        if before.is_none() || self.step > 2.0 * LONGEST_STEP {
            self.unbroken_since = self.partitions.at;
        }
        if reshaped {
            self.progress.stops.clear();
        }
        self.motion.observe(observation, target, &self.partitions, reshaped);
        self.loss = self.retention_loss().map(|why| (self.partitions.at, why)).or(self.loss.take());
        reshaped
    }

    /// The second half, once the group's shape is known.
    pub fn read_members(&mut self, input: &Input) {
        self.follow(input);
        let anew = self.roster.observe(input, &self.partitions, self.step.min(LONGEST_STEP));
        self.read_waits(input, anew);
        self.progress.observe(input, &self.partitions, &self.roster, anew, self.step);
        self.trials.observe(input, &self.partitions, &self.roster, &mut self.progress);
        self.lateness.observe(&mut self.partitions, &self.progress, input.goal());
        // An owner that leaves them alone for good has started at the log end after all.
        let mut stops = self.partitions.cursors.iter().zip(&self.progress.stops);
        if stops.any(|(cursor, stop)| stop.is_stuck && cursor.joined_at_offset > Some(cursor.position)) {
            self.partitions.habits.from_earliest = false;
        }
    }

    /// Notices a rescale, whoever made it.
    pub fn follow(&mut self, input: &Input) {
        let Some(rescale) = self.roster.follow(input) else { return };
        let busiest = self.member_rates(LASTING).into_iter().fold(0.0, f64::max);
        let speed = self.progress.speed.measured.filter(|_| rescale.to > rescale.from);
        let load = speed
            .filter(|&speed| busiest > 0.95 * speed)
            .map(|speed| self.partitions.ends.rate(LASTING) / speed);
        self.trials.begin(rescale, &self.partitions, &self.progress, self.throughput(), load);
        let (speed, members) = (&self.progress.speed, f64::from(rescale.to * input.members_per_pod));
        let may_be_faster = speed.most(input.target, input.observation.at) != Some(speed.sure());
        if rescale.to > rescale.from {
            self.progress.expect_warm_up();
        } else if may_be_faster && members > 0.0 && self.rate(SHOWN_WINDOW) > speed.sure() * members {
            // A try of fewer pods is judged by what they do, not by the speed that it is to test.
            self.progress.speed.doubt();
        }
    }

    /// The messages a second that each member has been getting.
    fn member_rates(&self, window: Secs) -> Vec<f64> {
        let window = window.min(self.partitions.ends.span()).max(1.0);
        let arrivals = self.partitions.ends.arrivals(window);
        by_member(&self.roster.owners, (0..self.roster.owners.len()).map(|index| arrivals(index) / window))
    }

    /// Members with a queue work at full speed, and the others handle what arrives.
    fn throughput(&self) -> f64 {
        let (speed, members) = (self.progress.speed.sure(), self.progress.members.iter());
        members
            .zip(self.member_rates(LONGEST_STEP))
            .map(|(member, rate)| if member.has_queue() { speed } else { rate.min(speed) })
            .sum()
    }
}
