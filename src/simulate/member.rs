//! One member of the group: in which order it handles what waits, and when it commits.

use std::collections::VecDeque;

use fastrand::Rng;

use super::log::{Log, NOTHING, Waits};
use super::partition::Partition;
use super::{Client, Commits, Workload};

/// The most that a fetch brings of one partition: the default 1 MiB, in messages of 100 bytes.
const FETCH: f64 = 10_000.0;

#[derive(Clone, Debug)]
pub struct Member {
    pub id: u64,
    /// Pods are numbered in the order of their start.
    pub pod: usize,
    pub partitions: Vec<usize>,
    /// It handles nothing until then.
    pub works_from: u32,
    /// Its pod has gone, and it stays in the group until then.
    pub leaves_at: Option<u32>,
    /// A rebalance has begun, so it begins no other poll.
    pub must_rejoin: bool,
    speed: f64,
    next_commit: f64,
    /// What waits for it in this second, and how much of that it can handle.
    backlog: f64,
    planned: f64,
    /// What was fetched and is not yet handled: a partition, and its number of messages.
    turns: VecDeque<(usize, f64)>,
    /// What it has handled of the poll in hand.
    polled: f64,
    job: Option<Job>,
}

/// A whole message that is being handled.
#[derive(Clone, Copy, Debug)]
struct Job {
    partition: usize,
    began: u32,
    /// In messages of the mean length.
    left: f64,
}

impl Member {
    pub fn new(pod: usize, workload: &Workload, now: u32, rng: &mut Rng) -> Self {
        Self {
            id: rng.u64(..),
            pod,
            partitions: Vec::new(),
            works_from: now + workload.warm_up.as_secs() as u32,
            leaves_at: None,
            must_rejoin: false,
            speed: vary(workload.speed_noise, rng),
            next_commit: f64::from(now) + workload.commit_interval.as_secs_f64() * rng.f64(),
            backlog: 0.0,
            planned: 0.0,
            turns: VecDeque::new(),
            polled: 0.0,
            job: None,
        }
    }

    pub fn is_working(&self, now: u32) -> bool {
        self.works_from <= now && self.leaves_at.is_none()
    }

    pub fn is_between_polls(&self) -> bool {
        self.polled == 0.0 || self.turns.is_empty()
    }

    /// Gives up its job unless it still holds that partition, and says whether it lost one.
    pub fn drop_lost_job(&mut self, partitions: &mut [Partition]) -> bool {
        let (held, gone) = (&self.partitions, self.leaves_at.is_some());
        let lost = self.job.take_if(|job| gone || !held.contains(&job.partition));
        lost.inspect(|job| partitions[job.partition].in_hand = false).is_some()
    }

    /// Returns the messages that it would handle in this second.
    pub fn plan(&mut self, partitions: &[Partition], workload: &Workload, now: u32, rng: &mut Rng) -> f64 {
        self.turns.retain(|&(index, _)| partitions[index].flows(now) && !partitions[index].refetch);
        let ready = || self.partitions.iter().map(|&index| partitions[index].ready);
        self.backlog = if self.is_working(now) { ready().sum() } else { 0.0 };
        let mut speed = workload.member_capacity() * self.speed;
        if workload.speed_noise > 0.0 {
            speed *= vary(workload.speed_noise, rng);
        }
        self.planned = match workload.client {
            Client::Sarama => ready().map(|ready| ready.min(speed)).sum::<f64>().min(self.backlog),
            _ => self.backlog.min(speed),
        };
        self.planned
    }

    /// Handles the `allowed` share of what it planned, and commits if that is due.
    pub fn work(
        &mut self,
        allowed: f64,
        partitions: &mut [Partition],
        workload: &Workload,
        now: u32,
        (waits, rng): (&mut Waits, &mut Rng),
    ) {
        let commit_at = self.commit_at(workload, now, rng).filter(|_| self.is_working(now) && allowed > 0.0);
        let before: Vec<f64> = match commit_at {
            Some(_) => self.partitions.iter().map(|&index| partitions[index].log.position).collect(),
            None => Vec::new(),
        };
        let messages = allowed * self.planned;
        match (workload.job_spread, workload.client) {
            _ if messages <= 0.0 => {}
            (Some(spread), _) => self.do_jobs(messages, spread, partitions, now, (waits, rng)),
            (None, Client::Ideal | Client::Sarama) => self.share_out(messages, partitions, now, waits),
            (None, _) => {
                let left = self.take_turns(messages, partitions, workload, now, waits);
                self.backlog -= messages - left;
                self.share_out(left, partitions, now, waits);
            }
        }
        for (place, &index) in self.partitions.iter().enumerate() {
            let Partition { log, trail, in_hand, .. } = &mut partitions[index];
            match (workload.commits, commit_at) {
                // A commit within the second lies between where the member stood before it and after.
                (Commits::ByTime, Some(share)) => {
                    log.commit = before[place] + share * (log.position - before[place])
                }
                (Commits::AsBegun, Some(_)) => {
                    log.commit = log.commit.max(log.position + f64::from(*in_hand))
                }
                (Commits::Stale, Some(_)) => {
                    log.commit = std::mem::replace(trail, log.position).max(log.commit)
                }
                (Commits::ByCount(count), _) => {
                    log.commit += ((log.position - log.commit) / f64::from(count)).floor() * f64::from(count)
                }
                _ => {}
            }
        }
        if let Commits::ByTotal(count) = workload.commits {
            self.commit_total(count.into(), partitions);
        }
    }

    /// Commits as many whole counts as it has handled, divided among its partitions by what each has gathered.
    fn commit_total(&self, count: f64, partitions: &mut [Partition]) {
        let gathered = |log: &Log| (log.position - log.commit).floor();
        let mut rest: f64 = self.partitions.iter().map(|&index| gathered(&partitions[index].log)).sum();
        let mut due = rest - rest % count;
        for &index in &self.partitions {
            let log = &mut partitions[index].log;
            let part = (gathered(log) * due / rest.max(1.0)).round();
            (rest, due) = (rest - gathered(log), due - part);
            log.commit += part;
        }
    }

    /// Sharing the time by backlog keeps the partitions equally far behind.
    fn share_out(&self, messages: f64, partitions: &mut [Partition], now: u32, waits: &mut Waits) {
        if messages <= NOTHING {
            return;
        }
        let share = (messages / self.backlog).min(1.0);
        for &index in &self.partitions {
            let Partition { log, ready, .. } = &mut partitions[index];
            if *ready > 0.0 {
                log.consume(now, share * *ready, waits);
            }
        }
    }

    /// Handles up to `left` messages partition by partition, and returns what it did not use.
    fn take_turns(
        &mut self,
        mut left: f64,
        partitions: &mut [Partition],
        workload: &Workload,
        now: u32,
        waits: &mut Waits,
    ) -> f64 {
        let mut is_first = true;
        while left > NOTHING {
            if self.must_rejoin && self.is_between_polls() {
                return 0.0;
            }
            if std::mem::take(&mut is_first) || self.turns.is_empty() {
                self.fetch(partitions, workload, now);
            }
            let Some((index, fetched)) = self.turns.pop_front() else { break };
            let poll = if let Commits::AfterPoll(most) = workload.commits { most } else { u32::MAX };
            let partition = &mut partitions[index];
            let messages = fetched.min(left).min(partition.ready).min(f64::from(poll) - self.polled);
            partition.log.consume(now, messages, waits);
            partition.ready -= messages;
            left -= messages;
            if messages + NOTHING < fetched {
                self.turns.push_front((index, fetched - messages));
                // What is left of this turn is held.
                left = if partition.ready > NOTHING { left } else { 0.0 };
            }
            if matches!(workload.commits, Commits::AfterFetch | Commits::AfterPoll(_)) {
                self.polled += messages;
                if self.turns.is_empty() || self.polled + NOTHING >= f64::from(poll) {
                    self.polled = 0.0;
                    for &index in &self.partitions {
                        partitions[index].log.commit = partitions[index].log.position;
                    }
                }
            }
        }
        left
    }

    /// Gives a turn to each partition whose fetch is gone, or in Java's order to all once none is left.
    fn fetch(&mut self, partitions: &mut [Partition], workload: &Workload, now: u32) {
        let all = workload.client == Client::Java && self.turns.is_empty();
        for &index in &self.partitions {
            let partition = &mut partitions[index];
            let found = if workload.blocks_on_hold { partition.log.backlog() } else { partition.ready };
            if partition.flows(now) && (std::mem::take(&mut partition.refetch) || all) && found > NOTHING {
                self.turns.push_back((index, found.min(FETCH)));
            }
        }
    }

    /// Handles whole messages one at a time, the oldest first.
    fn do_jobs(
        &mut self,
        mut time: f64,
        spread: f64,
        partitions: &mut [Partition],
        now: u32,
        (waits, rng): (&mut Waits, &mut Rng),
    ) {
        while time > NOTHING {
            let waiting = self.partitions.iter().filter(|&&index| partitions[index].ready > 0.5);
            let oldest = |&&index: &&usize| partitions[index].log.written(partitions[index].log.position);
            let next =
                || Some(Job { partition: *waiting.min_by_key(oldest)?, began: now, left: vary(spread, rng) });
            let Some(mut job) = self.job.take().or_else(next) else { return };
            let (partition, spent) = (&mut partitions[job.partition], job.left.min(time));
            (job.left, time) = (job.left - spent, time - spent);
            partition.in_hand = job.left > NOTHING;
            if partition.in_hand {
                self.job = Some(job);
            } else {
                partition.log.consume(job.began, 1.0, waits);
                partition.ready -= 1.0;
            }
        }
    }

    /// The share of this second that passes before its timer commits, if it does.
    fn commit_at(&mut self, workload: &Workload, now: u32, rng: &mut Rng) -> Option<f64> {
        let (interval, due_in) = (workload.commit_interval.as_secs_f64(), self.next_commit - f64::from(now));
        (due_in < 1.0).then(|| {
            let last = due_in + ((1.0 - due_in) / interval).floor() * interval;
            // Commits are made between polls, so they come a little late and drift.
            self.next_commit = f64::from(now) + last + interval * (1.0 + 0.02 * rng.f64());
            if workload.job_spread.is_some() { 1.0 } else { last }
        })
    }
}

/// A factor within `share` of 1.
fn vary(share: f64, rng: &mut Rng) -> f64 {
    1.0 + share * (2.0 * rng.f64() - 1.0)
}
