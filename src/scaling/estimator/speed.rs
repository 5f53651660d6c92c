//! What one member can do, in messages a second.
//!
//! A member that keeps up shows only that it can do at least that much. One that works through a queue shows
//! its speed.

use super::member::Work;
use crate::scaling::{Learned, Secs, Target, Time};

/// Members differ by about this factor without anything having changed.
pub const NOISE: f64 = 1.3;
/// Earlier work weighs at most this many times a new sample, or this many messages if that is more.
const MEMORY: f64 = 8.0;
const FEW_MESSAGES: f64 = 30.0;
/// A speed that rests on this much work is no fluke of timing.
const SOLID: Secs = 30.0;
const TRUSTED_FOR: Secs = 3.0 * 86_400.0;
/// A speed well under the best of the same pods may be a passing trouble, so it is doubted this soon.
const SLUMP_TRUSTED_FOR: Secs = 300.0;

#[derive(Clone, Debug, Default)]
pub struct Speed {
    pub measured: Option<f64>,
    pub measured_at: Option<Time>,
    /// The pod template that all this was seen on.
    pub revision: Option<u64>,
    /// The most that a member was seen to do since the last measurement.
    pub least: f64,
    /// `least` was seen while records waited, so it is probably all that a member can do.
    pub least_is_strained: bool,
    /// The member-seconds behind `measured`.
    weight: Secs,
    /// The most that these pods ever did, and when they last came near it.
    best: (f64, Time),
    /// That was measured, and so is no mere lower bound.
    best_is_measured: bool,
}

impl Speed {
    pub fn restore(learned: &Learned) -> Self {
        Self {
            measured: learned.capacity,
            measured_at: learned.capacity_at,
            revision: learned.revision,
            least: learned.least_capacity.unwrap_or(0.0),
            weight: SOLID,
            ..Self::default()
        }
    }

    /// Members did this work without ever waiting for a record.
    pub fn measure(&mut self, work: Work, target: &Target, now: Time) {
        let old = self.measured.unwrap_or(0.0);
        let changed =
            work.messages >= FEW_MESSAGES && (work.speed() / old).max(old / work.speed()) > NOISE * NOISE;
        if self.revision != Some(target.revision) {
            (self.weight, self.best, self.best_is_measured) = Default::default();
        }
        let stale = self.measured.is_none() || changed;
        self.weight = if stale { 0.0 } else { self.weight.min((MEMORY * work.secs).max(FEW_MESSAGES / old)) };
        let speed = (old * self.weight + work.messages) / (self.weight + work.secs);
        self.weight += work.secs;
        (self.measured, self.measured_at, self.least) = (Some(speed), Some(now), 0.0);
        // A rollout mixes two templates, so its measurement belongs to neither.
        self.revision = (!target.rolling).then_some(target.revision);
        if self.weight >= SOLID {
            self.best_is_measured |= speed * NOISE >= self.best.0;
            self.note(speed, now);
        }
    }

    /// A member did at least this much. `strained` is whether records waited for it meanwhile.
    pub fn prove(&mut self, speed: f64, strained: bool, target: &Target, now: Time) {
        if self.measured.is_none()
            && self.revision.replace(target.revision).is_some_and(|old| old != target.revision)
        {
            (self.least, self.best, self.best_is_measured) = Default::default();
        }
        if speed > self.least || (strained && speed * NOISE > self.least) {
            self.least_is_strained = strained || (self.least_is_strained && speed < self.least * NOISE);
            self.least = self.least.max(speed);
        }
        self.measured.take_if(|measured| speed > NOISE * *measured);
        self.best_is_measured &= speed <= NOISE * self.best.0;
        self.note(speed, now);
    }

    /// Takes what was measured for a lower bound.
    pub fn doubt(&mut self) {
        (self.least, self.measured, self.least_is_strained) = (self.sure(), None, false);
    }

    fn note(&mut self, speed: f64, now: Time) {
        if speed * NOISE >= self.best.0 {
            self.best = (speed.max(self.best.0), now);
        }
    }

    /// What a member can be counted on to do; 0 when nothing is known.
    pub fn sure(&self) -> f64 {
        self.measured.unwrap_or(0.0).max(self.least)
    }

    /// What a member may be able to do; `None` when there is no telling.
    pub fn most(&self, target: &Target, now: Time) -> Option<f64> {
        let (best, near_at) = self.best;
        let slumped = best > NOISE * self.sure();
        let best = if self.best_is_measured { best } else { NOISE * best };
        let Some(at) = self.measured.and(self.measured_at).filter(|_| self.revision == Some(target.revision))
        else {
            return (slumped && self.revision == Some(target.revision)).then_some(best);
        };
        // The longer a slump has lasted, the less often it is doubted.
        let slump_trusted_for = (2.0 * (at - near_at).as_secs_f64()).max(SLUMP_TRUSTED_FOR);
        match (now - at).as_secs_f64() {
            age if age >= TRUSTED_FOR => None,
            age if slumped && age >= slump_trusted_for => Some(best),
            _ => Some(self.sure()),
        }
    }
}
