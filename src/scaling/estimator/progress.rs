//! How far the members have really got. A commit shows it only now and then, and late.

use super::count::CommitCount;
use super::input::Input;
use super::member::{Commit, MemberWork, QUEUED, Work};
use super::partitions::Partitions;
use super::recent::Recent;
use super::roster::Roster;
use super::speed::{NOISE, Speed};
use super::stops::Stop;
use crate::scaling::{Learned, Secs};

/// Kafka's default `auto.commit.interval.ms`, assumed until one is measured.
const USUAL_COMMIT_INTERVAL: Secs = 5.0;
/// Readings further apart than this have a gap between them, in which the consumers may have been cut off too.
pub const LONGEST_STEP: Secs = 30.0;
/// New pods are slow at first, so a known speed is not corrected until this long after a rebalance.
const SLOW_AT_FIRST: Secs = 15.0;
/// Without a measured speed, one batch is given no longer than this.
const LONGEST_BATCH: Secs = 900.0;
/// This many records at once are no slow jobs.
pub const MANY_JOBS: f64 = 5.0;
/// A commit of this many times what a member can do, out of a backlog, has skipped records.
const JUMP: f64 = 10.0;

#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub members: Vec<MemberWork>,
    /// For each partition: the messages that wait now, which is the lag less what is probably done.
    pub backlogs: Vec<f64>,
    pub stops: Vec<Stop>,
    pub speed: Speed,
    /// The time between the commits of a member that keeps up.
    pub interval: Recent,
    /// The time that a message takes at most.
    pub job: Recent,
    /// From a rebalance until the last member, or the last task of Kafka Streams, works.
    pub warm_up: Recent,
    /// By what share the records that a member handles are younger than the oldest that it leaves.
    pub overtaking: Recent,
    pub count: CommitCount,
    /// A lag in each partition that more pods did not get committed.
    pub leftover: u64,
    /// The time between the last two readings of the commits.
    pub step: Secs,
    /// Messages committed since the watch began.
    pub handled: f64,
    pub consumption_rate: Option<f64>,
    /// When `interval` was last measured.
    pub timed_at: Secs,
    /// The longest time until a member's first commit since one made its second. The interval is at least that.
    first_gap: Secs,
    /// The longest warm-up since pods were added, until all work.
    pub(super) warming: Option<Secs>,
    /// The most that a member may have had in one batch as partitions changed hands. Some go on with it.
    kept_batch: f64,
    pub(super) commits_at: Secs,
}

impl Progress {
    pub fn restore(learned: &Learned) -> Self {
        let recent = |time: Option<std::time::Duration>| Recent::of(time.map(|time| time.as_secs_f64()));
        Self {
            speed: Speed::restore(learned),
            interval: recent(learned.commit_interval),
            job: recent(learned.job),
            warm_up: recent(learned.warm_up),
            leftover: learned.leftover,
            ..Self::default()
        }
    }

    pub fn commit_interval(&self) -> Secs {
        self.interval.usual().unwrap_or(USUAL_COMMIT_INTERVAL).max(self.first_gap)
    }

    /// How long a member that keeps up may show no commit.
    pub fn patience(&self) -> Secs {
        2.0 * self.commit_interval().max(USUAL_COMMIT_INTERVAL) + self.step.min(USUAL_COMMIT_INTERVAL)
    }

    /// The members that have had records to commit for longer than one that keeps up would.
    pub fn overdue(&self) -> impl Iterator<Item = &MemberWork> {
        let allowed = self.due_within() + self.job.usual().unwrap_or(0.0);
        self.members.iter().filter(move |member| member.due_for > allowed)
    }

    /// How long a member that keeps up may be seen to have records due. A count is committed once it is full.
    fn due_within(&self) -> Secs {
        let interval = if self.count.known().is_some() { 0.0 } else { self.commit_interval() };
        2.0 * interval.max(USUAL_COMMIT_INTERVAL)
    }

    /// The members whose batches grow. A rebalance may wait for one, so pods cannot wait until a speed shows.
    pub fn outrun(&self) -> impl Iterator<Item = &MemberWork> {
        let usual = self.commit_interval() + self.step / 2.0;
        self.members.iter().filter(move |member| member.is_outrun(usual))
    }

    /// Some member has committed since the last rebalance.
    pub fn has_resumed(&self) -> bool {
        self.members.iter().any(|member| member.committed_at.is_some())
    }

    /// Pods were added, so the next assignment shows how long they take to work.
    pub fn expect_warm_up(&mut self) {
        self.warming = Some(0.0);
    }

    /// The records of a partition that its owner should have committed by now, if it had them.
    pub fn due(&self, partitions: &Partitions, index: usize) -> u64 {
        let due = match partitions.standing(index) {
            0.0 => partitions.cursors[index].lag(),
            standing => partitions.first_younger(index, standing) - partitions.cursors[index].position,
        };
        if due <= self.leftover || self.count.known().is_some_and(|count| due as f64 <= count) {
            0
        } else {
            due
        }
    }

    /// `anew` is whether partitions have changed hands, so that what was known of each member is void.
    pub fn observe(
        &mut self,
        input: &Input,
        partitions: &Partitions,
        roster: &Roster,
        anew: bool,
        elapsed: Secs,
    ) {
        let commits_at = input.observation.commits_at.as_secs_f64();
        let since = commits_at - std::mem::replace(&mut self.commits_at, commits_at);
        let step = since.clamp(0.0, partitions.ends.span());
        if step > 0.0 {
            self.step = step.min(LONGEST_STEP);
        }
        if self.stops.len() != partitions.cursors.len() {
            self.stops = vec![Stop::default(); partitions.cursors.len()];
            self.backlogs = partitions.cursors.iter().map(|cursor| cursor.lag() as f64).collect();
        }
        if anew || step > 2.0 * LONGEST_STEP {
            let silent = self.overdue().chain(self.outrun()).map(|member| member.due);
            self.kept_batch = silent.fold(self.kept_batch, f64::max);
            self.members.clear();
        }
        self.members.resize_with(if roster.is_stable() { roster.members } else { 0 }, MemberWork::default);
        if partitions.lag() == 0 {
            self.leftover = 0;
        }
        if !self.members.is_empty() && self.members.iter().all(|member| member.committed_at.is_some()) {
            self.kept_batch = 0.0;
        }

        // A commit that is seen with a new assignment may be the old owner's last.
        let (commits, due) = self.read_commits(partitions, roster, step, !anew);
        self.learn(input, roster, &commits, &due, if anew { 0.0 } else { step }, elapsed);
        self.judge_stops(input, partitions, roster, step.min(2.0 * LONGEST_STEP), anew);
        self.reckon(partitions, roster, &commits, elapsed);
        if let Some(warm_up) =
            self.warming.filter(|_| roster.short_since.is_none() && !anew && !self.is_resuming(input, roster))
        {
            self.warm_up.push(if warm_up < QUEUED { 0.0 } else { warm_up });
            self.warming = None;
        }
    }

    /// What each member has committed, and what it has yet to.
    fn read_commits(
        &mut self,
        partitions: &Partitions,
        roster: &Roster,
        step: Secs,
        owned: bool,
    ) -> (Vec<Commit>, Vec<f64>) {
        let (mut commits, mut due) =
            (vec![Commit::default(); self.members.len()], vec![0.0; self.members.len()]);
        let (unread, mut handled) = (partitions.at - self.commits_at, 0.0);
        let most = self.speed.measured.map_or(f64::INFINITY, |speed| JUMP * speed * (self.patience() + step));
        for (index, cursor) in partitions.cursors.iter().enumerate() {
            let Some(member) = roster.owner(index) else { continue };
            let age = |offset| (partitions.age(index, offset) - unread - partitions.standing(index)).max(0.0);
            let commit = &mut commits[member];
            if !self.stops[index].is_stuck {
                due[member] += self.due(partitions, index) as f64;
                commit.left += cursor.lag() as f64;
                commit.oldest_left = commit.oldest_left.max(age(cursor.position));
            }
            commit.partitions += 1;
            commit.gathered = self.count.gathered(commit.partitions);
            let Some(from) = cursor.moved_from else { continue };
            let messages = (cursor.position - from) as f64;
            let owner = &self.members[member];
            if messages > most.max(JUMP) && owner.is_behind() && owner.silent_for <= self.patience() {
                continue;
            }
            handled += messages;
            if owned {
                self.count.note_move(messages as u64);
                commit.messages += messages;
                commit.oldest_covered = commit.oldest_covered.max(age(from) + partitions.standing(index));
                commit.standing = commit.standing.max(partitions.standing(index));
                commit.newest_covered = commit.newest_covered.max(age(cursor.position - 1));
                commit.freshest =
                    Some(commit.freshest.unwrap_or(f64::INFINITY).min(age(cursor.position - 1)));
                // Of a record from before the watch, the age is not known.
                if from < cursor.first_seen.1 {
                    commit.oldest_covered = f64::INFINITY;
                }
            }
        }
        self.handled += handled;
        if step > 0.0 {
            let weight = (step / (3.0 * self.patience())).min(1.0);
            let rate = self.consumption_rate.get_or_insert(handled / step);
            *rate += (handled / step - *rate) * weight;
        }
        (commits, due)
    }

    fn learn(
        &mut self,
        input: &Input,
        roster: &Roster,
        commits: &[Commit],
        due: &[f64],
        step: Secs,
        elapsed: Secs,
    ) {
        let (now, at, patience) = (self.commits_at, input.observation.at, self.patience());
        let queued = QUEUED.min(input.goal() / 2.0);
        let slow_at_first = self.speed.measured.is_some() && now - roster.assigned_at < SLOW_AT_FIRST;
        let some_work = self.has_resumed();
        let (mut measured, mut least, mut longest_gap) = (Work::default(), Vec::new(), None::<Secs>);
        let (due_within, interval) = (self.due_within(), self.commit_interval());
        for ((member, commit), &due) in self.members.iter_mut().zip(commits).zip(due) {
            let was_due = std::mem::replace(&mut member.due, due) > 0.0;
            member.due_for =
                if due > 0.0 && was_due && commit.messages == 0.0 { member.due_for + step } else { 0.0 };
            // The commits of a quiet group are read rarely, and for most of that time it had nothing to commit.
            let waited = step.min(commit.oldest_left.max(commit.oldest_covered) + elapsed);
            if commit.messages == 0.0 {
                let was_silent = member.silent_for > 0.0;
                member.silent_for = if commit.left > 0.0 { member.silent_for + waited } else { 0.0 };
                member.batch = if was_silent { member.batch } else { member.batch.max(due) };
                let kept = if member.committed_at.is_none() && some_work { self.kept_batch } else { 0.0 };
                let batch = (member.batch.max(kept) * NOISE / self.speed.sure()).min(LONGEST_BATCH);
                let batch = if self.speed.sure() > 0.0 { batch } else { 0.0 };
                member.is_stalled =
                    member.due_for > due_within + batch + 2.0 * self.job.usual().unwrap_or(0.0);
                if commit.left == 0.0 {
                    member.catch_up();
                }
                continue;
            }
            member.silent_for += waited;
            let (work, is_first) =
                (Work { messages: commit.messages, secs: member.silent_for }, member.committed_at.is_none());
            // One long silence may have been an outage. Two in a row are how it works now.
            let counts = !member.is_stalled || member.was_stalled;
            let since_last = member.committed_at.map_or(f64::INFINITY, |at| now - at);
            let sample = member.commit(commit, [now, step, queued], counts && !slow_at_first);
            let is_fresh = commit.is_fresh(step) && !member.is_behind();
            // With one partition, or with records from before a rebalance, the order shows nothing of the client.
            let is_telling = member.wait >= queued
                && commit.oldest_left < now - roster.assigned_at
                && commit.partitions > 1;
            if let Some(freshest) = commit.freshest.filter(|_| is_telling) {
                self.overtaking.push(1.0 - freshest / commit.oldest_left);
            }
            // A record that finds its member idle waits for the next commit, however quick it is.
            let may_be_quick = is_fresh || (work.secs <= interval + 2.0 * step && member.wait < step);
            self.job.push(if may_be_quick { 0.0 } else { work.secs / work.messages });
            // One slow record among quick ones is no speed.
            let is_job = !may_be_quick && work.secs >= QUEUED * work.messages && self.job.usual() > Some(0.0);
            if is_fresh && is_first {
                self.first_gap = self.first_gap.max(work.secs);
            } else if is_fresh {
                // A member that was idle for part of the time shows only bounds of the interval.
                let gap = self.interval.usual().unwrap_or(0.0).min(since_last).max(work.secs);
                longest_gap = Some(gap.max(longest_gap.unwrap_or(0.0)));
            }
            let came_slowly =
                (QUEUED + step..f64::INFINITY).contains(&(commit.oldest_covered - commit.standing));
            self.count.follow(commit.messages as u64, |size| {
                let was_just_full = commit.messages <= 2.0 * size as f64 * f64::from(commit.partitions);
                is_fresh
                    && if came_slowly { was_just_full } else { !(commit.left as u64).is_multiple_of(size) }
            });
            measured.add(if is_job && ((counts && !is_first) || self.speed.sure() == 0.0) {
                work
            } else {
                sample.measured
            });
            let is_batch = !is_fresh && work.secs > patience;
            // Some clients commit a job as they begin it, so only many at once show that jobs have become quick.
            let has_slow_jobs = self.speed.measured.is_some_and(|speed| speed * QUEUED < 1.0);
            let proven =
                if has_slow_jobs && is_fresh && work.messages < MANY_JOBS { 0.0 } else { sample.least };
            least.push((proven, is_batch || member.wait > input.goal() / 2.0));
            // A first commit of a whole batch cannot show when the work began.
            let busy = (work.messages / self.speed.sure()).max(self.job.largest());
            let shows_warm_up = is_first && busy < patience && (!is_fresh || self.interval.count() > 0);
            if let Some(longest) = self.warming.as_mut().filter(|_| shows_warm_up) {
                *longest = longest.max(work.secs - busy - patience / 3.0);
            }
        }
        if let Some(gap) = longest_gap {
            (self.first_gap, self.timed_at) = (0.0, now);
            self.interval.push(gap);
        }
        least.into_iter().for_each(|(speed, strained)| self.speed.prove(speed, strained, input.target, at));
        if measured.messages > 0.0 {
            self.members.iter_mut().for_each(|member| measured.add(member.take_work()));
            self.speed.measure(measured, input.target, at);
        }
    }

    /// Credits each member with the work that no commit shows yet.
    fn reckon(&mut self, partitions: &Partitions, roster: &Roster, commits: &[Commit], elapsed: Secs) {
        let arrived = partitions.ends.arrivals(elapsed);
        let mut waiting = vec![0.0; self.members.len()];
        for (index, cursor) in partitions.cursors.iter().enumerate() {
            let older_than = |age: Secs| (partitions.first_younger(index, age) - cursor.position) as f64;
            let (owner, standing) = (roster.owner(index), partitions.standing(index));
            let all = if standing > 0.0 { older_than(standing) } else { cursor.lag() as f64 };
            self.backlogs[index] =
                match owner.map(|owner| (&self.members[owner], commits[owner].messages > 0.0)) {
                    _ if self.stops[index].is_stuck || cursor.lag() <= self.leftover => 0.0,
                    // A member that keeps up has done its older records, or cannot.
                    Some((member, true)) if !member.is_behind() && all > 0.0 => {
                        all - older_than(standing + 2.0 * (self.step + member.wait)).min(all)
                    }
                    Some((member, false)) if !member.is_stalled => {
                        (self.backlogs[index] + arrived(index)).min(all)
                    }
                    _ => all,
                };
            owner.into_iter().for_each(|owner| waiting[owner] += self.backlogs[index]);
        }
        for (index, backlog) in self.backlogs.iter_mut().enumerate() {
            let credited = |&owner: &usize| {
                let member = &self.members[owner];
                commits[owner].messages == 0.0 && !member.is_stalled && waiting[owner] > 0.0
            };
            if let Some(owner) = roster.owner(index).filter(credited) {
                *backlog *= (1.0 - self.speed.sure() * elapsed / waiting[owner]).max(0.0);
            }
        }
    }
}
