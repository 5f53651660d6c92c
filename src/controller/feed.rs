//! A scaler's subscriptions to the Kafka pool, kept in step with its Secrets.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::Shared;
use super::cluster::Cluster;
use super::connection::{resolve, secret_names};
use super::secrets::{Contents, SharedSecret};
use crate::api::{Kafka, Spec};
use crate::kafka::{Query, Subscription, Topics, Urgency};
use crate::scaling::{Decision, History, Policy, Problem, Reading, Reason, Replicas};

/// For this long, to be connecting is not news. A restart would otherwise flip every scaler's conditions.
const GRACE: Duration = Duration::from_secs(15);

#[derive(PartialEq)]
struct Source {
    kafka: Kafka,
    groups: Vec<String>,
    /// The main group's.
    topics: Vec<String>,
    pattern: Option<String>,
}

pub struct Feed {
    shared: Arc<Shared>,
    namespace: String,
    source: Source,
    bell: Arc<Notify>,
    /// Each with the contents that `subscriptions` were made from.
    secrets: Vec<(Arc<SharedSecret>, Option<Arc<Contents>>)>,
    /// One for each group; `None` before the first [`Self::connect`].
    subscriptions: Option<Result<Vec<Subscription>, Problem>>,
    /// The readings from before a rotation, which stand in while the new client connects.
    bridge: Vec<Reading>,
    subscribed: Instant,
    is_urgent: bool,
}

impl Feed {
    pub fn new(shared: &Arc<Shared>, namespace: &str, spec: &Spec, bell: &Arc<Notify>) -> Self {
        let share = |name: &str| (shared.secrets.share((namespace.into(), name.into())), None);
        Self {
            shared: shared.clone(),
            namespace: namespace.into(),
            source: Source {
                kafka: spec.kafka.clone(),
                groups: spec.groups().cloned().collect(),
                topics: spec.topics.clone(),
                pattern: spec.topic_pattern.clone(),
            },
            bell: bell.clone(),
            secrets: secret_names(&spec.kafka).into_iter().map(share).collect(),
            subscriptions: None,
            bridge: Vec::new(),
            subscribed: Instant::now(),
            is_urgent: false,
        }
    }

    /// Carries on the feed of an earlier spec, if that read the same.
    pub fn succeed(&mut self, earlier: &mut Self) {
        if self.source == earlier.source {
            std::mem::swap(self, earlier);
        }
    }

    /// Subscribes, and does so again when a Secret has changed.
    pub async fn connect(&mut self, cluster: &Cluster, history: &History) {
        let mut changed = self.subscriptions.is_none();
        for (secret, used) in &mut self.secrets {
            let contents = secret.contents(cluster).await;
            changed |= !used.replace(contents.clone()).is_some_and(|used| Arc::ptr_eq(&used, &contents));
        }
        if changed {
            self.bridge = self.latest().into_iter().filter(Result::is_ok).collect();
            self.subscriptions = Some(self.subscribe(history));
            (self.subscribed, self.is_urgent) = (Instant::now(), false);
        }
    }

    /// One for each group; `None` while the first are still expected.
    pub fn readings(&mut self) -> Option<Vec<Reading>> {
        let readings = self.latest();
        let connecting = |reading: &Reading| matches!(reading, Err(it) if it.reason == Reason::Connecting);
        if readings.iter().any(connecting) && self.subscribed.elapsed() < GRACE {
            return (self.bridge.len() == readings.len()).then(|| self.bridge.clone());
        }
        self.bridge = Vec::new();
        Some(readings)
    }

    /// A group that sleeps, or soon may, is read often enough for a record to wake it within a second or so.
    pub fn pace(&mut self, policy: &Policy, replicas: Replicas, decision: &Decision) {
        let figures = &decision.figures;
        let is_idle = figures.arrival_rate.map_or(figures.lag == Some(0), |rate| rate < 0.01);
        let is_held = matches!(decision.why.reason, Reason::Suspended | Reason::StoppedByUser);
        let is_urgent = !is_held && (replicas == 0 || (policy.min_replicas == 0 && is_idle));
        if std::mem::replace(&mut self.is_urgent, is_urgent) != is_urgent {
            for subscription in self.subscriptions.iter().flatten().flatten() {
                subscription.set_urgency(if is_urgent { Urgency::Urgent } else { Urgency::Normal });
            }
        }
    }

    /// Members are about to come or go, so the group is worth describing soon.
    pub fn expect_change(&self) {
        self.subscriptions.iter().flatten().flatten().for_each(Subscription::expect_change);
    }

    fn latest(&self) -> Vec<Reading> {
        match &self.subscriptions {
            None => Vec::new(),
            Some(Ok(subscriptions)) => subscriptions.iter().map(Subscription::reading).collect(),
            Some(Err(problem)) => vec![Err(problem.clone()); self.source.groups.len()],
        }
    }

    fn subscribe(&self, history: &History) -> Result<Vec<Subscription>, Problem> {
        let Source { kafka, groups, topics, pattern } = &self.source;
        if kafka.sasl.iter().flat_map(|sasl| &sasl.aws).any(|aws| aws.access_key_id.is_none()) {
            self.shared.settings.cloud_identity.permit(&self.namespace, &kafka.bootstrap_servers)?;
        }
        let secrets =
            self.secrets.iter().filter_map(|(secret, used)| Some((secret.name(), used.as_deref()?)));
        let connection = resolve(kafka, &secrets.collect::<Vec<_>>())?;
        let (memory, bell) = (history.memory(), self.bell.clone());
        let wake: Arc<dyn Fn() + Send + Sync> = Arc::new(move || bell.notify_one());
        let subscribe = |(index, group): (usize, &String)| {
            let known = memory.groups.get(index).into_iter().flat_map(|group| &group.topics);
            let remembered = known.map(|topic| topic.name.clone()).collect();
            let topics = match (index, pattern) {
                (0, Some(pattern)) => Topics::Pattern { pattern: pattern.clone(), remembered },
                (0, None) if !topics.is_empty() => Topics::Listed(topics.clone()),
                _ => Topics::Discover { remembered },
            };
            self.shared.pool.subscribe(
                &self.namespace,
                connection.clone(),
                Query::new(group, topics),
                wake.clone(),
            )
        };
        Ok(groups.iter().enumerate().map(subscribe).collect())
    }
}
