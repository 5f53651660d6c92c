//! Asks the brokers for a group's members and their subscriptions.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::members::{Members, Subscriptions, copy_subscriptions};
use super::{GroupReader, denied, named};
use crate::kafka::messages::{Code, Description, Request};
use crate::scaling::{GroupState, Problem, Protocol, Reason};

/// Between two attempts to read the subscriptions of the same members.
const SUBSCRIPTION_RETRY: Duration = Duration::from_secs(30);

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
                let patience = if window < patience { patience } else { Duration::ZERO };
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
