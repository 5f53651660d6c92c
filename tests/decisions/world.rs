//! One group and its target, which a test changes by hand between decisions.

use std::sync::Arc;
use std::time::Duration;

use cgscaler::api::Remembered;
use cgscaler::scaling::*;

pub const POLL: u64 = 5;

pub struct World {
    pub policy: Policy,
    pub target: Target,
    pub group: Observation,
    /// Read in place of `group`.
    pub outage: Option<Problem>,
    /// Further groups of the same pods.
    pub others: Vec<Observation>,
    /// Members that each pod adds as it starts; with `None` the test sets the members itself.
    pub members_per_pod: Option<u32>,
    /// Every count that the target has had.
    pub counts: Vec<Replicas>,
    history: History,
    now: Time,
}

pub fn lag_per_replica(lag: u64) -> Policy {
    Policy { goal: Goal::LagPerReplica(lag), ..Policy::default() }
}

pub fn one_per_partition() -> Policy {
    Policy { goal: Goal::OnePerPartition, ..Policy::default() }
}

pub fn caught_up() -> Partition {
    Partition { log_start: Some(0), log_end: Some(100), commit: Commit::At(100), ..Partition::default() }
}

impl World {
    /// A caught-up group under `assignor`, with one member in each pod.
    pub fn new(policy: Policy, topics: &[usize], assignor: &str, replicas: Replicas) -> Self {
        let topic = |(index, &size)| Topic { name: format!("t{index}"), partitions: vec![caught_up(); size] };
        let group = Observation {
            group: "g".into(),
            topics: topics.iter().enumerate().map(topic).collect(),
            membership: Some(Membership { assignor: assignor.into(), ..Membership::default() }),
            ..Observation::default()
        };
        Self {
            policy,
            target: Target::settled(replicas),
            group,
            outage: None,
            others: Vec::new(),
            members_per_pod: Some(1),
            counts: vec![replicas],
            history: History::default(),
            now: Time::from_secs(1_800_000_000),
        }
    }

    pub fn membership(&mut self) -> &mut Membership {
        self.group.membership.as_mut().unwrap()
    }

    pub fn partitions(&mut self) -> impl Iterator<Item = &mut Partition> {
        self.group.topics.iter_mut().flat_map(|topic| &mut topic.partitions)
    }

    pub fn partition(&mut self, index: usize) -> &mut Partition {
        self.partitions().nth(index).unwrap()
    }

    pub fn produce(&mut self, index: usize, records: u64) {
        *self.partition(index).log_end.as_mut().unwrap() += records;
    }

    pub fn produce_to_all(&mut self, records: u64) {
        self.partitions().for_each(|partition| *partition.log_end.as_mut().unwrap() += records);
    }

    pub fn consume(&mut self) {
        self.partitions().for_each(|partition| partition.commit = Commit::At(partition.log_end.unwrap()));
    }

    /// A transaction ends each partition. Then the consumer handles another at once, and again stays one short.
    pub fn prove_markers(&mut self) {
        for _ in 0..2 {
            self.produce_to_all(2);
            self.partitions()
                .for_each(|partition| partition.commit = Commit::At(partition.log_end.unwrap() - 1));
            self.run(20);
        }
    }

    /// Gives the group `members` members, which hold the partitions that `owners` gives them.
    pub fn assign(&mut self, members: u32, owners: impl IntoIterator<Item = u32>) {
        let mut all: Vec<Member> =
            (0..members).map(|id| Member { id: format!("m{id:04}"), ..Member::default() }).collect();
        let mut owners = owners.into_iter();
        for partition in self.partitions() {
            partition.owner = owners.next();
            partition.owner.iter().for_each(|&owner| all[owner as usize].assigned += 1);
        }
        self.membership().state = if members == 0 { GroupState::Empty } else { GroupState::Stable };
        self.membership().members = all;
    }

    /// Lets `members` members with one subscription join.
    pub fn join(&mut self, members: u32) {
        let range = self.membership().assignor == "range";
        let sizes = self.group.topics.iter().map(|topic| topic.partitions.len() as u32);
        let assignor = if range { Assignor::Range } else { Assignor::RoundRobin };
        let owners: Vec<u32> =
            if members == 0 { Vec::new() } else { assignor.owners(sizes, members).unwrap().collect() };
        self.assign(members, owners);
    }

    /// Someone other than the scaler sets the count.
    pub fn set_replicas(&mut self, replicas: Replicas) {
        self.target =
            Target { replicas, pods: replicas, ready: replicas, rolling: false, ..self.target.clone() };
        self.counts.push(replicas);
    }

    /// Keeps only what the status would, through its stored form.
    pub fn restart_operator(&mut self) {
        let stored = serde_json::to_string(&Remembered::from(&self.history.memory())).unwrap();
        self.history = History::restore(&Memory::from(&serde_json::from_str::<Remembered>(&stored).unwrap()));
    }

    pub fn memory(&self) -> Memory {
        self.history.memory()
    }

    /// Reads, decides and scales once, `seconds` later.
    pub fn after(&mut self, seconds: u64) -> Decision {
        self.now = self.now + Duration::from_secs(seconds);
        if let Some(per_pod) = self.members_per_pod {
            self.join(self.target.ready * per_pod);
        }
        let read = |group: &Observation| {
            Ok(Arc::new(Observation { at: self.now, commits_at: self.now, ..group.clone() }))
        };
        let main = self.outage.clone().map_or_else(|| read(&self.group), Err);
        let readings: Vec<Reading> = [main].into_iter().chain(self.others.iter().map(read)).collect();
        let decision = decide(&self.policy, &self.target, &readings, &mut self.history, self.now);
        if decision.scale {
            self.set_replicas(decision.replicas);
        }
        decision
    }

    pub fn tick(&mut self) -> Decision {
        self.after(POLL)
    }

    /// Ticks for `seconds`, and returns the last decision.
    pub fn run(&mut self, seconds: u64) -> Decision {
        (0..seconds / POLL).map(|_| self.tick()).reduce(|_, last| last).unwrap()
    }
}

#[track_caller]
pub fn assert_says(why: &Why, reason: Reason, words: &str) {
    assert!(
        why.reason == reason && why.message.contains(words),
        "expected {reason} with {words:?}, got {why:?}"
    );
}
