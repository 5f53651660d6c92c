//! The pods and the consumer group that they form, a second at a time.

use std::time::Duration;

use fastrand::Rng;

use super::assign::assign;
use super::log::{Log, Waits};
use super::member::Member;
use super::partition::Partition;
use super::{Commits, Rebalance, Workload};
use crate::scaling::Replicas;

/// Something that happens to a running group.
#[derive(Clone, Debug, PartialEq)]
pub enum Incident {
    /// This many messages arrive at once.
    Backlog(f64),
    /// A record that always fails stops this partition; `None` ends that.
    Poison(Option<u32>),
    /// Nothing is handled while this is true, as when the consumers' database is away.
    Outage(bool),
    /// What is produced while this is true belongs to one open transaction.
    OpenTransaction(bool),
    /// New pods stay Pending while this is true.
    Unschedulable(bool),
    /// A new pod template rolls out, whose pods handle this many messages a second.
    Release(f64),
    /// The same pods roll out again.
    Restart,
    /// The same pods now handle this many messages a second.
    PodCapacity(f64),
    SharedLimit(Option<f64>),
    /// From now on a rebalance stops consumption for this long.
    Pause(Duration),
    /// A member is thrown out and joins again this often; `None` ends that.
    Evictions(Option<Duration>),
    ResetOffsets,
    /// The group's offsets are reset to the log ends.
    SkipBacklog,
    RecreateTopic,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub workload: Workload,
    /// Seconds since the start.
    pub now: u32,
    pub partitions: Vec<Partition>,
    /// Sorted by id.
    pub members: Vec<Member>,
    pub waits: Waits,
    /// The whole messages whose handling a rebalance or a pod's end cut short.
    pub cut_jobs: u32,
    pub running: usize,
    pub rebalancing_until: u32,
    pub revision: u64,
    pub template: u64,
    pub unschedulable: bool,
    /// When a rollout ends, and the capacity of its pods.
    pub rollout: Option<(u32, f64)>,
    /// When each pod that is still starting will join, the earliest first.
    starting: Vec<u32>,
    evictions: Option<u32>,
    outage: bool,
    rng: Rng,
}

fn secs(duration: Duration) -> u32 {
    duration.as_secs_f64().round() as u32
}

impl Group {
    /// A stable group with nothing waiting.
    pub fn new(workload: &Workload, replicas: Replicas) -> Self {
        let total = workload.partitions;
        let first_held = total - workload.topic_sizes().last().unwrap_or(&total);
        let partition = |(index, share)| Partition {
            share,
            credit: f64::from(total - 1 - index) / f64::from(total),
            hold: if index >= first_held { secs(workload.hold) } else { 0 },
            ..Partition::default()
        };
        let mut group = Self {
            workload: workload.clone(),
            now: 0,
            partitions: (0..).zip(workload.shares()).map(partition).collect(),
            members: Vec::new(),
            waits: Waits::default(),
            cut_jobs: 0,
            running: replicas as usize,
            rebalancing_until: 0,
            revision: 1,
            template: 1,
            unschedulable: false,
            rollout: None,
            starting: Vec::new(),
            evictions: None,
            outage: false,
            rng: Rng::with_seed(workload.seed),
        };
        group.rebalance();
        group.rebalancing_until = 0;
        group.partitions.iter_mut().for_each(|partition| partition.paused_until = 0);
        group.members.iter_mut().for_each(|member| member.works_from = 0);
        group
    }

    pub fn replicas(&self) -> Replicas {
        (self.running + self.starting.len()) as Replicas
    }

    /// The newest pods go first, as in a Deployment.
    pub fn scale(&mut self, replicas: Replicas) {
        let replicas = replicas as usize;
        self.starting.resize(replicas.saturating_sub(self.running), self.now + secs(self.workload.startup));
        if replicas < self.running {
            self.running = replicas;
            for member in self.members.iter_mut().filter(|member| member.pod >= replicas) {
                member.leaves_at.get_or_insert(self.now + secs(self.workload.linger));
                self.cut_jobs += u32::from(member.drop_lost_job(&mut self.partitions));
            }
            if self.workload.linger.is_zero() {
                self.rebalance();
            }
        }
    }

    pub fn suffer(&mut self, incident: Incident) {
        let now = self.now;
        match incident {
            Incident::Backlog(messages) => self.produce(messages),
            Incident::Poison(number) => {
                (0..)
                    .zip(&mut self.partitions)
                    .for_each(|(index, each)| each.poisoned = number == Some(index));
            }
            Incident::Outage(outage) => self.outage = outage,
            Incident::OpenTransaction(open) => {
                for each in &mut self.partitions {
                    let was_withheld = each.stable_end.is_some_and(|end| end <= each.log.position + 1.0);
                    each.released_at = if was_withheld && !open { now } else { each.released_at };
                    each.stable_end = open.then(|| each.stable_end.unwrap_or(each.log.end));
                }
            }
            Incident::Unschedulable(stuck) => self.unschedulable = stuck,
            Incident::Release(capacity) => {
                self.revision += 1;
                self.roll_out(capacity);
            }
            Incident::Restart => self.roll_out(self.workload.pod_capacity),
            Incident::PodCapacity(capacity) => self.workload.pod_capacity = capacity,
            Incident::SharedLimit(limit) => self.workload.shared_limit = limit,
            Incident::Pause(pause) => self.workload.pause = pause,
            Incident::Evictions(every) => self.evictions = every.map(|every| secs(every).max(1)),
            Incident::ResetOffsets => self.change_logs(|log| log.rewind(now)),
            Incident::SkipBacklog => self.change_logs(Log::skip),
            Incident::RecreateTopic => self.change_logs(|log| *log = Log::default()),
        }
    }

    fn roll_out(&mut self, capacity: f64) {
        self.template += 1;
        self.rollout = Some((self.now + secs(self.workload.startup), capacity));
    }

    fn change_logs(&mut self, change: impl Fn(&mut Log)) {
        for partition in &mut self.partitions {
            change(&mut partition.log);
            (partition.refetch, partition.trail) = (true, partition.log.commit);
        }
    }

    /// One second, in which `messages` arrive.
    pub fn tick(&mut self, messages: f64) {
        self.change_members();
        self.produce(messages);
        self.consume();
        self.now += 1;
    }

    /// Whole messages come at random moments. Without `random_arrivals` they go to the partitions in turn.
    fn produce(&mut self, messages: f64) {
        let whole = self.workload.job_spread.is_some();
        if self.workload.random_arrivals {
            for partition in &mut self.partitions {
                partition.log.produce(self.now, by_chance(messages * partition.share, &mut self.rng));
            }
            return;
        }
        let messages = if whole { (messages + self.rng.f64()).floor() } else { messages };
        for partition in &mut self.partitions {
            let mut due = messages * partition.share;
            if whole {
                partition.credit += due;
                due = (partition.credit + 1e-9).floor();
                partition.credit -= due;
            }
            partition.log.produce(self.now, due);
        }
    }

    fn change_members(&mut self) {
        let due = if self.unschedulable { 0 } else { self.starting.partition_point(|&at| at <= self.now) };
        self.starting.drain(..due);
        self.running += due;
        let now = self.now;
        let mut leaving = 0;
        if let Some((_, capacity)) = self.rollout.take_if(|(at, _)| *at <= now) {
            self.workload.pod_capacity = capacity;
            leaving = self.members.len();
        } else if self.evictions.is_some_and(|every| now.is_multiple_of(every)) {
            leaving = 1;
        }
        self.members.iter_mut().rev().take(leaving).for_each(|member| member.leaves_at = Some(now));
        let is_changing =
            |member: &Member| member.must_rejoin || member.leaves_at.is_some_and(|at| at <= now);
        if due > 0 || self.members.iter().any(is_changing) {
            self.rebalance();
        }
    }

    /// Brings the members in line with the running pods, and deals the partitions again.
    fn rebalance(&mut self) {
        let Self { workload, members, partitions, rng, now, .. } = self;
        let awaits_polls = matches!(workload.commits, Commits::AfterPoll(_))
            && members.iter().any(|member| member.is_working(*now) && !member.is_between_polls());
        members.iter_mut().for_each(|member| member.must_rejoin = awaits_polls);
        if awaits_polls {
            return self.rebalancing_until = *now + 2;
        }
        for mut member in members.extract_if(.., |member| member.leaves_at.is_some_and(|at| at <= *now)) {
            self.cut_jobs += u32::from(member.drop_lost_job(partitions));
        }
        let mut missing = vec![workload.consumers_per_pod; self.running];
        members
            .iter()
            .filter(|member| member.leaves_at.is_none())
            .for_each(|member| missing[member.pod] -= 1);
        for (pod, count) in missing.into_iter().enumerate() {
            members.extend((0..count).map(|_| Member::new(pod, workload, *now, rng)));
        }
        members.sort_by_key(|member| member.id);

        let mut previous = vec![None; partitions.len()];
        for (index, member) in members.iter_mut().enumerate() {
            member.partitions.drain(..).for_each(|partition| previous[partition] = Some(index));
        }
        let owners = if members.is_empty() { vec![] } else { assign(workload, members.len(), &previous) };
        self.rebalancing_until = *now + secs(workload.pause);
        for (index, partition) in partitions.iter_mut().enumerate() {
            let owner = owners.get(index).copied();
            let moved = owner != previous[index];
            if moved || workload.rebalance == Rebalance::Eager {
                let mut stop = if moved { secs(workload.restore) } else { 0 };
                match workload.commits {
                    // A consumer commits what it gives up.
                    Commits::ByTime | Commits::Stale | Commits::AsBegun => {
                        partition.log.commit = partition.log.commit.max(partition.log.position)
                    }
                    // Or else the next owner handles it again.
                    Commits::ByCount(_)
                    | Commits::ByTotal(_)
                    | Commits::AfterFetch
                    | Commits::AfterPoll(_) => {
                        let again = partition.log.position - partition.log.commit;
                        stop += (again / workload.member_capacity()) as u32;
                    }
                }
                partition.refetch = true;
                partition.paused_until = partition.paused_until.max(self.rebalancing_until + stop);
            }
            if let Some(owner) = owner {
                members[owner].partitions.push(index);
            }
        }
        members.iter_mut().for_each(|member| self.cut_jobs += u32::from(member.drop_lost_job(partitions)));
    }

    fn consume(&mut self) {
        let Self { workload, members, partitions, rng, waits, now, .. } = self;
        partitions.iter_mut().for_each(|partition| partition.find_ready(*now, workload.read_committed));
        let planned: f64 =
            members.iter_mut().map(|member| member.plan(partitions, workload, *now, rng)).sum();
        let limit = if self.outage { Some(0.0) } else { workload.shared_limit };
        let allowed = limit.map_or(1.0, |limit| if limit < planned { limit / planned } else { 1.0 });
        members.iter_mut().for_each(|member| member.work(allowed, partitions, workload, *now, (waits, rng)));
    }
}

/// How many come in a second if `mean` do on average. Past a few dozen, chance adds too little to matter.
fn by_chance(mean: f64, rng: &mut Rng) -> f64 {
    let (drawn, mut elapsed) = (mean.min(30.0), 0.0);
    let in_time = |_: &u32| {
        elapsed -= (1.0 - rng.f64()).ln();
        elapsed < drawn
    };
    (0..).take_while(in_time).count() as f64 + (mean - drawn).round()
}
