//! A subscription that a test can wait on.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use cgscaler::kafka::{Connection, Pool, Query, Subscription, Topics};
use cgscaler::scaling::{Observation, Partition, Problem, Reading, Reason};
use futures::FutureExt;
use harness::kafka::Kafka;
use tokio::sync::Notify;

const PATIENCE: Duration = Duration::from_secs(120);

pub fn pool() -> Pool {
    Pool::with_program(env!("CARGO_BIN_EXE_cgscaler"))
}

pub struct Watched {
    pub subscription: Subscription,
    woken: Arc<Notify>,
}

impl Watched {
    pub fn new(kafka: &Kafka, group: &str, topics: Topics) -> Self {
        Self::asking(kafka, Query::new(group, topics))
    }

    pub fn asking(kafka: &Kafka, query: Query) -> Self {
        Self::subscribe(&pool(), "tests", Connection::plaintext(kafka.bootstrap()), query)
    }

    pub fn through(pool: &Pool, connection: Connection, group: &str, topics: Topics) -> Self {
        Self::subscribe(pool, "tests", connection, Query::new(group, topics))
    }

    pub fn subscribe(pool: &Pool, namespace: &str, connection: Connection, query: Query) -> Self {
        let woken = Arc::new(Notify::new());
        let wake = woken.clone();
        Self {
            subscription: pool.subscribe(namespace, connection, query, Arc::new(move || wake.notify_one())),
            woken,
        }
    }

    /// Shows `find` the current reading and each later one, until it finds something.
    pub async fn find<T>(&self, mut find: impl FnMut(Reading) -> Option<T>) -> Result<T> {
        let search = async {
            loop {
                match find(self.subscription.reading()) {
                    Some(found) => return found,
                    None => self.woken.notified().await,
                }
            }
        };
        let found = tokio::time::timeout(PATIENCE, search).await;
        found.map_err(|_| anyhow!("gave up waiting at {:?}", self.subscription.reading()))
    }

    /// The reading that is published next.
    pub async fn next(&self) -> Result<Reading> {
        self.woken.notified().now_or_never();
        tokio::time::timeout(PATIENCE, self.woken.notified()).await?;
        Ok(self.subscription.reading())
    }

    /// The first observation without a problem for which `holds` does.
    pub async fn until(&self, holds: impl Fn(&Observation) -> bool) -> Result<Arc<Observation>> {
        self.find(|reading| reading.ok().filter(|seen| seen.problem.is_none() && holds(seen))).await
    }

    pub async fn whole(&self) -> Result<Arc<Observation>> {
        self.until(|_| true).await
    }

    /// The message of the first problem with this reason, whether or not an observation came with it.
    pub async fn problem(&self, reason: Reason) -> Result<String> {
        self.find(|reading| {
            Some(problem(&reading).filter(|problem| problem.reason == reason)?.message.clone())
        })
        .await
    }
}

pub fn problem(reading: &Reading) -> Option<&Problem> {
    reading.as_ref().map_or_else(Some, |observation| observation.problem.as_ref())
}

pub fn listed(topics: &[&str]) -> Topics {
    Topics::Listed(topics.iter().map(|&topic| topic.to_owned()).collect())
}

pub fn discovered(remembered: &[&str]) -> Topics {
    Topics::Discover { remembered: remembered.iter().map(|&topic| topic.to_owned()).collect() }
}

pub fn names(observation: &Observation) -> Vec<&str> {
    observation.topics.iter().map(|topic| topic.name.as_str()).collect()
}

pub fn each<T>(observation: &Observation, field: impl Fn(&Partition) -> T) -> Vec<T> {
    observation.partitions().map(field).collect()
}

pub fn matching(pattern: &str, remembered: &[&str]) -> Topics {
    Topics::Pattern {
        pattern: pattern.into(),
        remembered: remembered.iter().map(|&name| name.into()).collect(),
    }
}
