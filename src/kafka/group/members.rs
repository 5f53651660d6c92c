//! A group's members, and the partitions that they hold.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::kafka::batch::Answer;
use crate::kafka::messages::Description;
use crate::scaling::{GroupState, Member, Membership, Problem, Reason, Topic};

/// Members that vanish from sight are a problem at first. But some brokers cannot describe a group at
/// all, or once it is empty, and its commits must then be enough to go on.
const FAILURES_THAT_COUNT: u8 = 5;

#[derive(Default)]
pub struct Members {
    pub membership: Option<Membership>,
    /// For each topic, its held partitions and the index of their member.
    pub owners: BTreeMap<String, Vec<(usize, u32)>>,
    pub read_at: Option<Instant>,
    pub changed: bool,
    /// How many more failures to describe the group count as a problem.
    pub failures_that_count: u8,
    pub problem: Option<Problem>,
    pub subscriptions: Subscriptions,
}

/// How far the subscriptions and tasks of the present members are known.
#[derive(Default)]
pub enum Subscriptions {
    #[default]
    NotAsked,
    Asked(Answer<Option<Arc<Description>>>),
    Failed(Instant),
    Known,
}

impl Members {
    pub fn is_older_than(&self, age: Duration) -> bool {
        self.read_at.is_none_or(|at| at.elapsed() >= age)
    }

    pub fn state(&self) -> Option<GroupState> {
        self.membership.as_ref().map(|membership| membership.state)
    }

    pub fn are_none(&self) -> bool {
        matches!(self.state(), Some(GroupState::Empty | GroupState::NotFound))
    }

    pub fn is_changing(&self) -> bool {
        self.changed || self.state() == Some(GroupState::Rebalancing)
    }

    /// Marks each partition's owner. A held partition that its topic lacks shows that the topic has
    /// grown since it was described, and must not be counted as it was.
    pub fn place(&self, topics: &mut [Topic]) -> Option<Problem> {
        let mut problem = None;
        for topic in topics {
            for &(index, owner) in self.owners.get(&topic.name).into_iter().flatten() {
                if let Some(partition) = topic.partitions.get_mut(index) {
                    partition.owner = Some(owner);
                } else if problem.is_none() {
                    let message =
                        format!("members hold more partitions of {:?} than the brokers list", topic.name);
                    problem = Some(Problem::new(Reason::PartialData, message));
                }
            }
        }
        problem.or(self.problem.clone())
    }

    pub fn set(&mut self, description: Description) {
        let Description { state, protocol, assignor, mut members } = description;
        members.sort_by(|a, b| a.member.id.cmp(&b.member.id));
        let mut membership = Membership { state, protocol, assignor, members: Vec::new() };
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for (index, described) in members.into_iter().enumerate() {
            membership.members.push(described.member);
            for held in described.holds {
                owners.entry(held.topic).or_default().push((held.partition, index as u32));
            }
        }
        // Subscriptions and tasks change only in a rebalance, and few leave everything else as it was.
        let is_given = membership.members.iter().any(|member| member.subscription.is_some());
        let mut subscriptions = if is_given { Subscriptions::Known } else { Subscriptions::NotAsked };
        if let Some(before) = self.membership.as_ref().filter(|_| !is_given && self.owners == owners) {
            let mut carried = membership.clone();
            if copy_subscriptions(before.members.iter(), &mut carried) && carried == *before {
                (membership, subscriptions) = (carried, std::mem::take(&mut self.subscriptions));
            }
        }
        *self = Self {
            subscriptions,
            changed: self.membership.as_ref().is_some_and(|before| *before != membership),
            failures_that_count: if membership.members.is_empty() { 0 } else { FAILURES_THAT_COUNT },
            membership: Some(membership),
            owners,
            read_at: Some(Instant::now()),
            problem: None,
        };
    }
}

/// Says whether `from` has the same members, each with as many partitions.
pub fn copy_subscriptions<'a>(from: impl ExactSizeIterator<Item = &'a Member>, to: &mut Membership) -> bool {
    from.len() == to.members.len()
        && from.into_iter().all(|known| {
            let Ok(index) = to.members.binary_search_by(|member| member.id.cmp(&known.id)) else {
                return false;
            };
            let member = &mut to.members[index];
            (member.subscription, member.tasks) = (known.subscription.clone(), known.tasks);
            member.assigned == known.assigned
        })
}
