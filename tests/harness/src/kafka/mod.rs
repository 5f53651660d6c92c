//! Topics, records, commits and real consumers on a Kafka cluster.

mod broker;
mod consumer;
mod groups;
mod java;
mod produce;
pub mod readers;
pub mod relay;
mod topics;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use rdkafka::ClientConfig;
use rdkafka::admin::AdminClient;
use rdkafka::client::DefaultClientContext;
use rdkafka::producer::FutureProducer;

pub use broker::{Broker, ThreeBrokers, free_port, scratch};
pub use consumer::{Consumer, ConsumerOptions, Handled};
pub use groups::{GroupMember, ToolRow};
use java::signal_process;
pub use java::{JavaConsumer, assignor_class, signal, tool};
pub use produce::{Traffic, Transaction};

/// How long one request may take. Tests share a few cores with the brokers.
const PATIENCE: Duration = Duration::from_secs(60);

/// A name that no other test or run uses, valid for a topic, a group and a Kubernetes object.
pub fn unique(prefix: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() % 0x10000;
    format!("{prefix}-{seconds:x}{:x}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// A cluster, through a listener that needs no credentials. Clones share their clients.
#[derive(Clone)]
pub struct Kafka {
    bootstrap: String,
    admin: Arc<AdminClient<DefaultClientContext>>,
    producer: FutureProducer,
}

impl Kafka {
    /// The sandbox's broker.
    pub fn sandbox() -> Result<Self> {
        Self::at(&std::env::var("KAFKA_BOOTSTRAP").context("run this under tests/sandbox/run")?)
    }

    /// The brokers at `bootstrap`, a comma-separated list.
    pub fn at(bootstrap: &str) -> Result<Self> {
        let admin = Arc::new(config(bootstrap).create()?);
        let producer = config(bootstrap)
            .set("linger.ms", "20")
            .set("topic.metadata.refresh.interval.ms", "5000")
            .create()?;
        Ok(Self { bootstrap: bootstrap.to_owned(), admin, producer })
    }

    pub fn bootstrap(&self) -> &str {
        &self.bootstrap
    }

    /// Runs librdkafka's blocking calls off the test's runtime.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let kafka = self.clone();
        tokio::task::spawn_blocking(move || work(kafka)).await?
    }
}

fn config(bootstrap: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", bootstrap)
        .set("allow.auto.create.topics", "false")
        .set("enable.metrics.push", "false")
        .set("reconnect.backoff.max.ms", "1000");
    config
}
