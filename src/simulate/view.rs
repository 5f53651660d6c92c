//! What brokers and Kubernetes would show of the simulated group, and no more.

use super::Rebalance;
use super::group::Group;
use crate::scaling::{
    Assignor, Commit, GroupState, Member, Membership, Observation, Partition, Protocol, Target, Time, Topic,
};

impl Group {
    pub fn time(&self) -> Time {
        Time::from_secs(self.now.into())
    }

    /// The sum of log end minus commit.
    pub fn lag(&self) -> u64 {
        self.offsets().map(|(commit, log_end)| log_end - commit).sum()
    }

    /// Each partition's commit and log end, in whole records. Each rounds at a point of its own, since
    /// records go to partitions in turn: rounded alike, slow traffic would show as a record in all at once.
    fn offsets(&self) -> impl Iterator<Item = (u64, u64)> {
        let (step, marker) = (1.0 / self.partitions.len() as f64, u64::from(self.workload.transactional));
        self.partitions.iter().enumerate().map(move |(index, each)| {
            let whole = |messages: f64| (messages + step * index as f64) as u64;
            (whole(each.log.commit), whole(each.log.end) + marker)
        })
    }

    pub fn target(&self) -> Target {
        let (replicas, ready) = (self.replicas(), self.running as u32);
        let cause =
            (self.unschedulable && ready < replicas).then(|| "Unschedulable: Insufficient cpu".into());
        Target {
            ready,
            rolling: self.rollout.is_some(),
            revision: self.revision,
            not_ready_cause: cause,
            ..Target::settled(replicas)
        }
    }

    pub fn observation(&self) -> Observation {
        let state = match self.members.len() {
            0 => GroupState::Empty,
            _ if self.now < self.rebalancing_until => GroupState::Rebalancing,
            _ => GroupState::Stable,
        };
        let assigned = state == GroupState::Stable
            || (state == GroupState::Rebalancing && self.workload.rebalance == Rebalance::Cooperative);
        let partition = |(commit, log_end)| Partition {
            log_start: Some(0),
            log_end: Some(log_end),
            commit: Commit::At(commit),
            ..Partition::default()
        };
        let mut partitions: Vec<_> = self.offsets().map(partition).collect();
        let mut members = Vec::with_capacity(self.members.len());
        for (index, member) in self.members.iter().enumerate() {
            let held = if assigned { member.partitions.as_slice() } else { &[] };
            held.iter().for_each(|&partition| partitions[partition].owner = Some(index as u32));
            members.push(Member {
                id: format!("consumer-{:016x}", member.id),
                client_id: "consumer".into(),
                host: format!("pod-{}", member.pod),
                assigned: held.len() as u32,
                ..Member::default()
            });
        }
        let assignor = match self.workload.assignor {
            _ if !assigned => "",
            Assignor::Range => "range",
            Assignor::RoundRobin => "roundrobin",
            Assignor::Sticky => "cooperative-sticky",
            Assignor::Other => "stream",
        };
        Observation {
            group: "simulated".into(),
            at: self.time(),
            commits_at: self.time(),
            membership: Some(Membership {
                state,
                protocol: Protocol::Classic,
                assignor: assignor.into(),
                members,
            }),
            topics: vec![Topic { name: "events".into(), partitions }],
            ..Observation::default()
        }
    }
}
