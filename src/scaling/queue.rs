//! The queue model: what waits for one member, and how much of it is late, as time passes.

use super::Secs;

/// The points in each stretch of time at which the wait is looked at.
const LOOKS: u32 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Queue {
    pub backlog: f64,
    /// Of the oldest message if they are handled in order, and of the average one. They are the same in a burst.
    pub age: Secs,
    pub mean_age: Secs,
}

/// How a queue is served.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Service {
    /// Messages a second.
    pub speed: f64,
    /// Clients read their partitions in turns, so a message can wait for this share of the whole backlog on top.
    pub turns: f64,
    /// A longer wait is late.
    pub allowed: Secs,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// The messages that are handled late.
    pub late: f64,
    /// The same, each weighed by how late it is.
    pub harm: f64,
    pub longest_wait: Secs,
}

impl Outcome {
    pub fn add(&mut self, other: Self) {
        (self.late, self.harm) = (self.late + other.late, self.harm + other.harm);
        self.longest_wait = self.longest_wait.max(other.longest_wait);
    }
}

impl Queue {
    fn after(self, secs: Secs, rate: f64, speed: f64) -> Self {
        let (handled, backlog) = (speed * secs, (self.backlog + (rate - speed) * secs).max(0.0));
        if handled >= self.backlog {
            let age = if rate > 0.0 { backlog / rate } else { 0.0 };
            return Self { backlog, age, mean_age: age / 2.0 };
        }
        let (youngest, left) = ((2.0 * self.mean_age - self.age).max(0.0), self.backlog - handled);
        let oldest = self.age - (self.age - youngest) * handled / self.backlog;
        let mean_age = (left * (oldest.midpoint(youngest) + secs) + rate * secs * secs / 2.0) / backlog;
        Self { backlog, age: oldest + secs, mean_age }
    }

    /// The two as one.
    pub fn with(self, other: Self) -> Self {
        let backlog = self.backlog + other.backlog;
        let mean_age = (self.backlog * self.mean_age + other.backlog * other.mean_age) / backlog.max(1e-12);
        Self { backlog, age: self.age.max(other.age), mean_age }
    }

    /// Nothing is handled for `secs`.
    pub fn pause(&mut self, secs: Secs, rate: f64) {
        *self = self.after(secs, rate, 0.0);
    }

    /// `rate` messages a second arrive for `secs`.
    pub fn serve(&mut self, secs: Secs, rate: f64, service: Service) -> Outcome {
        let Service { speed, turns, allowed } = service;
        let start = std::mem::replace(self, self.after(secs, rate, speed));
        let busy_for = if rate < speed { secs.min(start.backlog / (speed - rate)) } else { secs };
        // The wait changes course where the old backlog ends.
        let old_for = busy_for.min(start.backlog / speed);
        let longest = |queue: Self| queue.age + turns * queue.backlog / speed;
        let corners = [start, start.after(old_for, rate, speed), start.after(busy_for, rate, speed)];
        let mut outcome = Outcome {
            longest_wait: corners.map(longest).into_iter().fold(0.0, f64::max),
            ..Outcome::default()
        };
        if outcome.longest_wait <= allowed {
            return outcome;
        }
        for (from, to) in [(0.0, old_for), (old_for, busy_for)] {
            for look in 0..=LOOKS {
                let queue = start.after(
                    from + (to - from) * f64::from(look) / f64::from(LOOKS) * 0.9999,
                    rate,
                    speed,
                );
                // Waits lie around the age, and thin out towards the longest.
                let past = (longest(queue) - allowed) / (longest(queue) - queue.age).max(1e-9);
                let share = match past.clamp(0.0, 2.0) {
                    past @ ..1.0 => past * past / 2.0,
                    past => 1.0 - (2.0 - past).powi(2) / 2.0,
                };
                let messages =
                    speed * (to - from) / f64::from(LOOKS) * if look % LOOKS == 0 { 0.5 } else { 1.0 };
                outcome.late += share * messages;
                outcome.harm += share * messages * (1.0 + (queue.age / allowed).max(1.0).ln());
            }
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_twice_the_speed_a_message_waits_half_as_long_as_the_overload_has_lasted() {
        let (mut queue, service) = (Queue::default(), Service { speed: 100.0, turns: 0.0, allowed: 60.0 });
        let outcome = queue.serve(320.0, 200.0, service);
        assert_eq!(
            (queue, outcome.longest_wait),
            (Queue { backlog: 32_000.0, age: 160.0, mean_age: 80.0 }, 160.0)
        );
        assert!((outcome.late - 20_000.0).abs() < 100.0, "{outcome:?}");
    }

    #[test]
    fn a_backlog_that_fits_is_late_only_if_it_is_read_in_turns_while_more_arrives() {
        let late = |age, turns| {
            Queue { backlog: 4_000.0, age, mean_age: age / 2.0 }
                .serve(100.0, 90.0, Service { speed: 100.0, turns, allowed: 60.0 })
                .late
        };
        assert_eq!(late(44.0, 0.0), 0.0);
        assert!(late(44.0, 1.0) > 500.0);
    }
}
