//! A group's members, and the partitions that they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::{GroupReader, denied, named};
use crate::kafka::batch::Answer;
use crate::kafka::messages::{Code, Description, Request};
use crate::scaling::{GroupState, Member, Membership, Problem, Protocol, Reason, Topic};

/// Members that vanish from sight are a problem at first. But some brokers cannot describe a group at
/// all, or once it is empty, and its commits must then be enough to go on.
const FAILURES_THAT_COUNT: u8 = 5;

/// Between two attempts to read the subscriptions of the same members.
const SUBSCRIPTION_RETRY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Members {
    pub membership: Option<Membership>,
    /// For each topic, its held partitions and the index of their member.
    owners: BTreeMap<String, Vec<(usize, u32)>>,
    read_at: Option<Instant>,
    changed: bool,
    /// How many more failures to describe the group count as a problem.
    failures_that_count: u8,
    pub problem: Option<Problem>,
    subscriptions: Subscriptions,
}

/// How far the subscriptions and tasks of the present members are known.
#[derive(Default)]
enum Subscriptions {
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

    fn set(&mut self, description: Description) {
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
fn copy_subscriptions<'a>(from: impl ExactSizeIterator<Item = &'a Member>, to: &mut Membership) -> bool {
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

impl GroupReader {
    pub fn take_description(&mut self, description: Description) {
        let targets = description.members.iter().flat_map(|member| &member.will_hold);
        let targets: BTreeSet<_> = targets.map(|target| target.topic.clone()).collect();
        self.members.set(description);
        self.select_members_topics(&targets);
    }

    /// Tells the selection of the topics that members hold or subscribe to, and of `others`.
    fn select_members_topics(&mut self, others: &BTreeSet<String>) {
        let Some(membership) = &self.members.membership else { return };
        let subscribed = membership.members.iter().flat_map(|member| member.subscription.iter().flatten());
        let topics = self.members.owners.keys().chain(subscribed).chain(others).map(String::as_str);
        self.selection.assigned(&topics.collect(), membership.state, Instant::now());
    }

    /// Asks once for each membership of a stable classic group. A slow answer goes into a later reading.
    pub(super) async fn read_subscriptions(&mut self) {
        let Members { membership: Some(membership), subscriptions, .. } = &mut self.members else { return };
        let shows_them = membership.state == GroupState::Stable && membership.protocol == Protocol::Classic;
        let Some(patience) = self.patience.filter(|_| shows_them) else { return };
        let (answer, patience) = match subscriptions {
            Subscriptions::Known => return,
            Subscriptions::Failed(at) if at.elapsed() < SUBSCRIPTION_RETRY => return,
            Subscriptions::Asked(answer) => (answer.clone(), Duration::ZERO),
            Subscriptions::NotAsked | Subscriptions::Failed(_) => {
                let window = self.session.intervals.classic_window();
                (self.session.classic.get(&self.group, Instant::now(), window), patience)
            }
        };
        let mut filled = membership.clone();
        *subscriptions = match timeout(patience, answer.clone()).await {
            Err(_) => Subscriptions::Asked(answer),
            Ok(Ok(Some(raw))) if copy_subscriptions(raw.members.iter().map(|m| &m.member), &mut filled) => {
                *membership = filled;
                Subscriptions::Known
            }
            Ok(_) => Subscriptions::Failed(Instant::now()),
        };
        self.select_members_topics(&BTreeSet::new());
    }

    pub(super) async fn describe(&mut self) -> Result<(), Problem> {
        let request = Request::Describe { group: &self.group };
        let code =
            match self.session.coordinators.ask(&self.route, request, |event| event.description()).await {
                Ok(description) => {
                    self.take_description(description);
                    return Ok(());
                }
                Err(code) => code,
            };
        self.selection.assigned(&BTreeSet::new(), GroupState::Rebalancing, Instant::now());
        let counts = self.members.failures_that_count.checked_sub(1);
        self.members = Members { failures_that_count: counts.unwrap_or(0), ..Members::default() };
        let group = named("group", &[&self.group]);
        match code {
            Code::GroupAuthorizationFailed => return Err(denied(&group)),
            // librdkafka's word for a group of another protocol, such as Kafka Connect's.
            Code::InvalidArgument => {
                return Err(Problem::new(
                    Reason::GroupNotFound,
                    format!("{group} is of an unsupported type"),
                ));
            }
            // KIP-848 hides the whole group from a credential that may not describe one of its topics.
            Code::TopicAuthorizationFailed => {
                self.members.problem = Some(denied(&format!("a topic that {group} reads")));
            }
            Code::UnsupportedFeature | Code::UnsupportedVersion => {
                self.members.read_at = Some(Instant::now())
            }
            _ if counts.is_some() => self.members.problem = Some(self.no_coordinator()),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn no_coordinator(&self) -> Problem {
        self.session.brokers.explain(format!("the coordinator of group {:?} is not available", self.group))
    }
}
