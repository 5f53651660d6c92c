//! What brokers and Kubernetes would show of the simulated group, and no more.

use super::group::Group;
use super::{Client, Rebalance};
use crate::scaling::{
    Assignor, Commit, GroupState, Member, Membership, Observation, Offset, Partition, Protocol, Target, Time,
    Topic,
};

impl Group {
    /// The sum of log end minus commit.
    pub fn lag(&self) -> u64 {
        self.offsets().map(|(commit, log_end, _)| log_end - commit).sum()
    }

    /// Each partition's commit, log end and stable end, in whole records. Each rounds at a point of its own,
    /// since records go to partitions in turn: rounded alike, slow traffic would show as a record in all at once.
    fn offsets(&self) -> impl Iterator<Item = (Offset, Offset, Option<Offset>)> {
        let (step, markers) = (1.0 / self.partitions.len() as f64, u64::from(self.workload.transactional));
        self.partitions.iter().enumerate().map(move |(index, each)| {
            let offset = |messages: f64| (messages + step * index as f64 + 1e-9) as u64 * (1 + markers);
            let log_end = offset(each.log.end);
            let stable_end = each.stable_end.map(offset).filter(|&end| end < log_end);
            (offset(each.log.commit).saturating_sub(markers), log_end, stable_end)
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
            template: self.template,
            grace_period: Some(self.workload.grace_period),
            not_ready_cause: cause,
            ..Target::settled(replicas)
        }
    }

    pub fn observation(&self, at: Time) -> Observation {
        let state = match self.members.len() {
            0 => GroupState::Empty,
            _ if self.now < self.rebalancing_until => GroupState::Rebalancing,
            _ => GroupState::Stable,
        };
        let assigned = state == GroupState::Stable
            || (state == GroupState::Rebalancing && self.workload.rebalance == Rebalance::Cooperative);
        let partition = |(commit, log_end, stable_end)| Partition {
            stable_end,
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
                client_id: if self.workload.client == Client::Librdkafka { "rdkafka" } else { "consumer" }
                    .into(),
                host: format!("pod-{}", member.pod),
                instance_id: (!self.workload.linger.is_zero()).then(|| format!("static-{:x}", member.id)),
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
        let mut partitions = partitions.into_iter();
        let topic = |(index, &size): (usize, &u32)| Topic {
            name: if index == 0 { "events".into() } else { format!("events{index:05}") },
            partitions: partitions.by_ref().take(size as usize).collect(),
        };
        Observation {
            group: "simulated".into(),
            at,
            commits_at: at,
            membership: Some(Membership {
                state,
                protocol: Protocol::Classic,
                assignor: assignor.into(),
                members,
            }),
            topics: self.workload.topic_sizes().iter().enumerate().map(topic).collect(),
            ..Observation::default()
        }
    }
}
