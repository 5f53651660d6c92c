//! A scaler's subscriptions to the Kafka pool, kept in step with its connection and its Secrets.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::brokers::{Brokers, Clients};
use super::resolve::secret_names;
use super::secrets::{Contents, SharedSecret};
use crate::api::Spec;
use crate::controller::api_server::ApiServer;
use crate::kafka::{Query, Subscription, Topics, Urgency};
use crate::scaling::{Goal, History, Problem, Reading, Reason};

/// For this long, to be connecting is not news. A restart would otherwise flip every scaler's conditions.
const GRACE: Duration = Duration::from_secs(15);

/// What to read.
#[derive(Default, PartialEq)]
pub struct Groups {
    /// The main one first.
    pub names: Vec<String>,
    /// The main group's.
    pub topics: Vec<String>,
    pub pattern: Option<String>,
    /// Whether the goal has a use for the traffic before the groups were watched.
    pub uses_past: bool,
    /// A pattern for topics to leave out of every group.
    pub excluded: Option<String>,
}

impl Groups {
    pub fn of(spec: &Spec, goal: Goal) -> Self {
        Self {
            names: spec.groups().cloned().collect(),
            topics: spec.topics.clone(),
            pattern: spec.topic_pattern.clone(),
            uses_past: matches!(goal, Goal::MaxDelay(_)),
            excluded: spec.excluded_pattern(),
        }
    }
}

pub struct Feed {
    pub groups: Groups,
    clients: Arc<Clients>,
    /// The namespace whose limits the subscriptions count against. Empty for the check of a cluster-wide
    /// connection.
    tenant: String,
    task: Arc<Notify>,
    /// `None` before the first [`Self::connect`].
    brokers: Option<Result<Arc<Brokers>, Problem>>,
    /// Each with the contents that `subscriptions` were made from.
    secrets: Vec<(Arc<SharedSecret>, Option<Arc<Contents>>)>,
    /// One for each group.
    subscriptions: Result<Vec<Subscription>, Problem>,
    /// The readings from before a Secret was rotated, which stand in while the new client connects.
    previous: Vec<Reading>,
    subscribed: Instant,
    is_urgent: bool,
}

impl Feed {
    /// `task` is notified of each new reading.
    pub fn new(clients: &Arc<Clients>, tenant: &str, groups: Groups, task: &Arc<Notify>) -> Self {
        Self {
            groups,
            clients: clients.clone(),
            tenant: tenant.into(),
            task: task.clone(),
            brokers: None,
            secrets: Vec::new(),
            subscriptions: Ok(Vec::new()),
            previous: Vec::new(),
            subscribed: Instant::now(),
            is_urgent: false,
        }
    }

    /// Subscribes, and does so again when the brokers or a Secret have changed.
    pub async fn connect(
        &mut self,
        api: &ApiServer,
        brokers: Result<Arc<Brokers>, Problem>,
        history: &History,
    ) {
        let are_new = self.brokers.as_ref() != Some(&brokers);
        if are_new {
            let share =
                |it: &Brokers, name: &str| self.clients.secrets.share((it.namespace.clone(), name.into()));
            let named =
                brokers.iter().flat_map(|it| secret_names(&it.kafka).into_iter().map(|name| share(it, name)));
            self.secrets = named.map(|secret| (secret, None)).collect();
            self.brokers = Some(brokers.clone());
        }
        if self.read_secrets(api).await || are_new {
            self.previous = self.latest().into_iter().filter(|reading| reading.is_ok() && !are_new).collect();
            self.subscriptions = brokers.and_then(|brokers| self.subscribe(&brokers, history));
            (self.subscribed, self.is_urgent) = (Instant::now(), false);
        }
    }

    /// Says whether any has changed since the last call.
    pub(super) async fn read_secrets(&mut self, api: &ApiServer) -> bool {
        let mut has_changed = false;
        for (secret, used) in &mut self.secrets {
            let contents = secret.contents(api).await;
            has_changed |= !used.replace(contents.clone()).is_some_and(|used| Arc::ptr_eq(&used, &contents));
        }
        has_changed
    }

    /// Ends the subscriptions for good.
    pub(super) fn hang_up(&mut self) {
        self.subscriptions = Ok(Vec::new());
    }

    /// Why Kafka is not even asked: the fault lies in the spec, the connection or a Secret.
    pub fn refusal(&self) -> Option<&Problem> {
        self.subscriptions.as_ref().err()
    }

    /// One for each group; `None` while the first are still expected.
    pub fn readings(&mut self) -> Option<Vec<Reading>> {
        let readings = self.latest();
        let connecting = |reading: &Reading| matches!(reading, Err(it) if it.reason == Reason::Connecting);
        if readings.iter().any(connecting) && self.subscribed.elapsed() < GRACE {
            return (self.previous.len() == readings.len()).then(|| self.previous.clone());
        }
        self.previous = Vec::new();
        Some(readings)
    }

    /// An urgent group is read often enough for a record to wake it within a second or so.
    pub fn set_urgent(&mut self, is_urgent: bool) {
        if std::mem::replace(&mut self.is_urgent, is_urgent) != is_urgent {
            for subscription in self.subscriptions.iter().flatten() {
                subscription.set_urgency(if is_urgent { Urgency::Urgent } else { Urgency::Normal });
            }
        }
    }

    /// A group is read several times within its goal.
    pub fn set_goal(&self, max_delay: Duration) {
        self.subscriptions.iter().flatten().for_each(|subscription| subscription.set_goal(max_delay));
    }

    /// Members are about to come or go, so the group is worth describing soon.
    pub fn expect_change(&self) {
        self.subscriptions.iter().flatten().for_each(Subscription::expect_change);
    }

    fn latest(&self) -> Vec<Reading> {
        match &self.subscriptions {
            Ok(subscriptions) => subscriptions.iter().map(Subscription::reading).collect(),
            Err(problem) => vec![Err(problem.clone()); self.groups.names.len()],
        }
    }

    fn subscribe(&self, brokers: &Brokers, history: &History) -> Result<Vec<Subscription>, Problem> {
        let secrets =
            self.secrets.iter().filter_map(|(secret, used)| Some((secret.name(), used.as_deref()?)));
        let connection = brokers.connection(&self.clients, &secrets.collect::<Vec<_>>()).map_err(|problem| {
            // Not even the names of an administrator's Secrets are a tenant's business.
            let is_hidden = brokers.is_cluster_wide && !self.tenant.is_empty();
            let message = "the credentials of its ClusterKafkaConnection cannot be used, and that connection's status says why";
            if is_hidden { Problem::new(Reason::ConnectionUnusable, message) } else { problem }
        })?;
        let (memory, task) = (history.memory(), self.task.clone());
        let wake: Arc<dyn Fn() + Send + Sync> = Arc::new(move || task.notify_one());
        let Groups { names, topics, pattern, excluded, uses_past } = &self.groups;
        let subscribe = |(index, group): (usize, &String)| {
            let known = memory.groups.get(index).into_iter().flat_map(|group| &group.topics);
            let remembered = known.map(|topic| topic.name.clone()).collect();
            let topics = match (index, pattern) {
                (0, Some(pattern)) => Topics::Pattern { pattern: pattern.clone(), remembered },
                (0, None) if !topics.is_empty() => Topics::Listed(topics.clone()),
                _ => Topics::Discover { remembered },
            };
            let read_past = history.lacks_past(index) && *uses_past;
            let query = Query { excluded: excluded.clone(), read_past, ..Query::new(group, topics) };
            self.clients.pool.subscribe(&self.tenant, connection.clone(), query, wake.clone())
        };
        Ok(names.iter().enumerate().map(subscribe).collect())
    }
}
