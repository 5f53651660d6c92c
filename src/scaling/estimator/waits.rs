//! Reads from the commits how long each topic's records wait, and acts on a standing delay.

use std::ops::Range;

use super::Estimator;
use super::cursor::Cursor;
use super::input::Input;
use super::member::MemberWork;
use super::progress::MANY_JOBS;
use super::standing::{AGE_ERROR, BLUR, Overtaking};
use crate::scaling::estimate::MARGIN;
use crate::scaling::{Proposal, Reason, Secs, span};

/// A wait is taken for a standing one after this long, or sooner while more pods are on trial.
const STANDING_AFTER: Secs = 300.0;
const STANDING_ON_TRIAL_AFTER: Secs = 60.0;
/// Batches that follow each other without a break must take the same time this often.
const EVEN_BATCHES: f64 = 4.0;
/// The `client.id` that librdkafka has by default.
const LIBRDKAFKA: &str = "rdkafka";

/// What the commits of one reading show of a topic.
#[derive(Clone, Copy)]
struct Waits {
    /// The least and the most that a commit's newest record had waited.
    range: [Secs; 2],
    /// How many such waits a run must last, where a member may have spent the time on its records.
    repeats: f64,
}

/// A member's partitions of one topic.
#[derive(Clone, Copy, Default)]
struct Holding {
    /// The age of their oldest record that a commit should have covered.
    oldest: Secs,
    /// Those whose commits have moved.
    moved: u32,
    /// The age of the newest record that such a commit covers, where that is oldest.
    newest_covered: Secs,
}

impl Estimator {
    pub(super) fn read_waits(&mut self, input: &Input, anew: bool) {
        if anew || self.roster.short_since.is_some() {
            let now = self.partitions.at;
            return self.partitions.topics.iter_mut().for_each(|topic| topic.standing.interrupt(now));
        }
        self.find_standing_delays();
        self.find_blocking(input);
    }

    /// The pods that give each partition its own member, where members that hold several make records late.
    pub(super) fn pods_against_blocking(&self, input: &Input) -> Option<Proposal> {
        let blocking = self.partitions.topics.iter().filter_map(|topic| {
            let delay = topic.standing.delay.filter(|&delay| 2.0 * delay > MARGIN * input.goal())?;
            let has_traffic = self.partitions.ends.rate(STANDING_AFTER + 2.0 * delay) > 0.0;
            (has_traffic && topic.standing.blocks_past_due_records(input.now)).then_some((topic, delay))
        });
        let (topic, delay) = blocking.max_by_key(|(topic, _)| topic.size)?;
        let message = format!(
            "members block on each record of {} until it is about {} old, and meanwhile leave due records of \
             their other partitions waiting, so each partition gets its own member; a consumer that pauses the \
             partition instead needs fewer",
            topic.name,
            span(delay)
        );
        Some(Proposal::new(topic.size.div_ceil(input.members_per_pod.max(1)), Reason::StandingDelay, message))
    }

    /// For each topic.
    fn waits(&self) -> Vec<Option<Waits>> {
        let Self { partitions, progress, roster, .. } = self;
        let mut waits = vec![None::<Waits>; partitions.topics.len()];
        for (index, cursor) in partitions.cursors.iter().enumerate() {
            let Some(from) = cursor.moved_from else { continue };
            let wait = partitions.age(index, cursor.position - 1);
            let owner = roster.owner(index).and_then(|owner| progress.members.get(owner));
            let silent_for = owner.map_or(wait, |member| member.silent_for);
            let may_be_work = wait < 2.0 * silent_for && wait >= progress.patience();
            // A few jobs, or a burst that keeps coming, can well take the same time again and again.
            let is_one_of_many = (cursor.position - from) as f64 >= MANY_JOBS
                && 2.0 * partitions.age(index, cursor.position) >= wait;
            let repeats = match (may_be_work, is_one_of_many) {
                (false, _) => 1.0,
                (true, true) => EVEN_BATCHES,
                (true, false) => f64::INFINITY,
            };
            let all = waits[cursor.topic].get_or_insert(Waits { range: [wait; 2], repeats });
            all.range = [all.range[0].min(wait), all.range[1].max(wait)];
            all.repeats = all.repeats.min(repeats);
        }
        waits
    }

    fn find_standing_delays(&mut self) {
        let waits = self.waits();
        let Self { partitions, progress, trials, .. } = self;
        let needed = if trials.is_open() { STANDING_ON_TRIAL_AFTER } else { STANDING_AFTER };
        let (lag, lags): (u64, Vec<u64>) = (
            partitions.lag(),
            partitions.by_topic().map(|(_, cursors)| cursors.iter().map(|it| it.lag()).sum()).collect(),
        );
        let (now, is_only) = (partitions.at, partitions.topics.len() == 1);
        for ((topic, waits), topic_lag) in partitions.topics.iter_mut().zip(waits).zip(lags) {
            let Some(Waits { range: range @ [_, wait], repeats }) = waits else { continue };
            let needed = if topic.standing.was_prompt { 2.0 * STANDING_AFTER } else { needed };
            let needed = needed.max(repeats * wait);
            let is_new = topic.standing.delay.is_none_or(|known| (wait - known).abs() > progress.patience());
            if topic.standing.follow(range, now, progress.commit_interval(), needed) && is_new {
                progress.members.iter_mut().for_each(MemberWork::catch_up);
                // A retry topic's wait says nothing of a step that was made for another topic's queue.
                let is_guess = trials.is_guessing() || progress.speed.measured.is_none();
                if is_only || (2 * topic_lag > lag && is_guess) {
                    // What looked like a queue showed only demand.
                    progress.speed.doubt();
                    let (name, wait) = (&topic.name, span(wait));
                    trials.give_up(&format!("records of {name} wait {wait} however many pods run"));
                }
            }
        }
    }

    fn find_blocking(&mut self, input: &Input) {
        let (now, patience) = (self.partitions.at, self.progress.patience());
        for topic in 0..self.partitions.topics.len() {
            let Some(delay) = self.partitions.topics[topic].standing.delay else { continue };
            let first = |topic| self.partitions.cursors.partition_point(|cursor| cursor.topic < topic);
            let indices = first(topic)..first(topic + 1);
            let members = self.holdings(indices.clone());
            let overtaking = self.overtaking(input, indices, &members, delay);
            // A member that handles only overdue records is busy, not blocked.
            let may_block = now - self.roster.assigned_at < delay + patience
                && members.iter().all(|member| member.newest_covered <= delay + patience);
            let standing = &mut self.partitions.topics[topic].standing;
            if members.iter().any(|member| member.oldest > 2.0 * (delay + patience)) {
                standing.doubt_blocking();
            } else if members.iter().any(|member| member.moved > 0) {
                standing.watch_blocking(&overtaking, may_block, now);
            }
        }
    }

    /// For each member, of these partitions.
    fn holdings(&self, indices: Range<usize>) -> Vec<Holding> {
        let mut members = vec![Holding::default(); self.roster.members];
        for (index, owner) in indices.filter_map(|index| Some((index, self.roster.owner(index)?))) {
            let (cursor, member) = (&self.partitions.cursors[index], &mut members[owner]);
            let first_due = cursor.position + self.progress.count.known().unwrap_or(0.0) as u64;
            member.oldest = member.oldest.max(self.partitions.age(index, first_due));
            if cursor.moved_from.is_some() {
                member.moved += 1;
                member.newest_covered =
                    member.newest_covered.max(self.partitions.age(index, cursor.position - 1));
            }
        }
        members
    }

    fn overtaking(
        &self,
        input: &Input,
        indices: Range<usize>,
        members: &[Holding],
        delay: Secs,
    ) -> Vec<Overtaking> {
        let Self { partitions, progress, roster, .. } = self;
        // The ages of records from before the watch are too rough to compare.
        let is_dated = |cursor: &Cursor| cursor.moved_from.unwrap_or(cursor.position) >= cursor.first_seen.1;
        if !partitions.cursors[indices.clone()].iter().all(is_dated) {
            return Vec::new();
        }
        let queues_in_order = input.observation.members().iter().all(|member| member.client_id == LIBRDKAFKA);
        let overtakes = |index: usize| {
            let (cursor, member) = (&partitions.cursors[index], &members[roster.owner(index)?]);
            let is_prompt = partitions.age(index, cursor.moved_from?) <= delay + progress.patience() / 2.0;
            let written = partitions.at - partitions.age(index, cursor.position - 1);
            (is_prompt && member.oldest > delay + progress.patience()).then_some(Overtaking {
                partition: index,
                is_alone: member.moved == 1,
                will_pass: queues_in_order && written <= roster.assigned_at + BLUR + AGE_ERROR * delay,
            })
        };
        indices.filter_map(overtakes).collect()
    }
}
