//! What is shown of a group: its lag, its rates, and whether it is on time.

use super::Estimator;
use super::arrivals::SHOWN_WINDOW;
use super::cursor::{Cursor, WITHHELD_FOR};
use super::stops::RESTORE_WITHIN;
use crate::scaling::{Figures, Secs, Timeliness, Why, count, duration, grouped, span};

/// Records keep coming if any came in this long.
const LATELY: Secs = 300.0;

impl Estimator {
    /// Each partition's lag, without what no pod would help: a partition that is stuck on a record. Where most
    /// are stuck and records keep coming, the cause is another, and passes.
    pub fn movable_lags(&self) -> Vec<u64> {
        let (stops, cursors) = (&self.progress.stops, &self.partitions.cursors);
        let passing = 2 * stops.iter().filter(|stop| stop.is_stuck).count() > stops.len()
            && self.partitions.ends.rate(LATELY) > 0.0;
        cursors
            .iter()
            .zip(stops)
            .map(|(cursor, stop)| if stop.is_stuck && !passing { 0 } else { cursor.lag() })
            .collect()
    }

    /// Records that the lag leaves out, though the consumers may have to read them.
    pub fn uncounted(&self) -> Option<String> {
        let partitions = &self.partitions;
        // A transaction that ends within seconds hides too little to matter, whoever waits for it.
        let unread = |(index, cursor): (usize, &Cursor)| {
            let is_old =
                cursor.end < cursor.first_seen.1 || partitions.ends.age(index, cursor.end) >= WITHHELD_FOR;
            let release =
                cursor.release.filter(|_| partitions.ends.age(index, cursor.position + 1) >= WITHHELD_FOR);
            u64::from(is_old) * cursor.withheld()
                + release.map_or(0, |release| release.offsets.1.saturating_sub(cursor.position + 1))
        };
        let withheld: u64 = partitions.cursors.iter().enumerate().map(unread).sum();
        if withheld > 0 && partitions.habits.isolation.is_none() {
            return Some(format!(
                "a transaction has held {}, and the consumers have not shown yet whether they wait for it",
                count(withheld, "record")
            ));
        }
        let earlier: u64 = partitions
            .cursors
            .iter()
            .map(|cursor| cursor.position.saturating_sub(cursor.last.log_start.unwrap_or(0)))
            .sum();
        let is_new =
            self.roster.members > 0 && !partitions.has_commits() && partitions.ends.span() < RESTORE_WITHIN;
        (is_new && earlier > 0).then(|| {
            format!(
                "the group has no commit yet to show whether it reads the {} from before it joined",
                count(earlier, "record")
            )
        })
    }

    /// The delay, the rates and a pod's capacity.
    pub fn figures(&self, members_per_pod: u32) -> Figures {
        let watched = self.partitions.ends.span() > 0.0;
        let lateness = self.lateness;
        Figures {
            delay: (watched || !lateness.may_be_longer || lateness.delay > 0.0)
                .then(|| duration(lateness.delay)),
            arrival_rate: watched.then(|| self.partitions.ends.rate(SHOWN_WINDOW)),
            consumption_rate: self.progress.consumption_rate,
            pod_capacity: self
                .progress
                .speed
                .measured
                .map(|_| self.progress.speed.sure() * f64::from(members_per_pod)),
            ..Figures::default()
        }
    }

    /// Takes the counts of messages since the last call. `unknown` says why the readings are incomplete.
    pub fn timeliness(&mut self, goal: Secs, unknown: Option<&Why>) -> Timeliness {
        let lateness = self.lateness;
        (self.lateness.messages, self.lateness.late_messages) = (0, 0);
        let (delay, against) = (span(lateness.delay), span(goal));
        let (on_time, message) = if lateness.delay > goal {
            let (name, lag) = (
                self.partitions.name(lateness.partition),
                grouped(self.partitions.cursors[lateness.partition].lag()),
            );
            (
                Some(false),
                format!(
                    "the oldest record in {name} has waited {delay} against a goal of {against}; {lag} wait there"
                ),
            )
        } else if let Some(message) = unknown.map(|why| why.message.clone()).or_else(|| self.uncounted()) {
            (None, message)
        } else if lateness.may_be_longer {
            (None, "records wait that were written before the operator began to watch".to_owned())
        } else {
            (Some(true), format!("no record has waited longer than the goal of {against}"))
        };
        Timeliness { on_time, message, messages: lateness.messages, late_messages: lateness.late_messages }
    }
}
