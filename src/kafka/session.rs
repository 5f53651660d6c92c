//! Everything that the groups on one connection share.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::brokers::Brokers;
use super::budget::Budget;
use super::classic::{self, ClassicBatch};
use super::client::{Client, Timeouts};
use super::connection::Connection;
use super::coordinator::Coordinators;
use super::intervals::Intervals;
use super::logs::Logs;
use super::timestamps::Timestamps;
use super::token;
use crate::scaling::{Problem, Reason};

#[derive(Clone, Copy)]
pub enum Purpose {
    /// For as long as a scaler lives.
    Watch,
    /// Once, for someone who waits.
    Inspect,
}

pub struct Session {
    pub brokers: Arc<Brokers>,
    pub coordinators: Coordinators,
    pub logs: Logs,
    pub classic: ClassicBatch,
    /// For the few look-ups that a reading waits for.
    pub timestamps: Timestamps,
    /// For the many that rebuild past traffic, within `budget`.
    pub rationed_timestamps: Timestamps,
    pub budget: Arc<Budget>,
    pub intervals: Intervals,
    _upkeep: JoinSet<()>,
}

impl Session {
    /// Returns before any broker has answered. See [`Client::open`] for `group`.
    pub async fn open(
        connection: &Connection,
        group: &str,
        purpose: Purpose,
        budget: Arc<Budget>,
    ) -> Result<Arc<Self>, Problem> {
        let (timeout, backoff) = match purpose {
            // While no broker lets it in, librdkafka keeps starting over and the backoff never grows.
            Purpose::Watch => (Duration::from_secs(8), Duration::from_millis(1500)),
            // It has no second chance.
            Purpose::Inspect => (Duration::from_secs(25), Duration::from_millis(100)),
        };
        let (settings, group) = (connection.clone(), group.to_owned());
        let client = tokio::task::spawn_blocking(move || {
            Client::open(&settings, &group, Timeouts { timeout, backoff })
        })
        .await
        .map_err(|_| Problem::new(Reason::BrokersUnreachable, "cannot start a Kafka client"))??;
        let brokers = Arc::new(Brokers::new(client));
        let (watched, sasl) = (brokers.clone(), connection.sasl.clone());
        let mut upkeep = JoinSet::new();
        upkeep.spawn(async move {
            tokio::join!(watched.keep_watch(), token::keep_fresh(&watched.client, sasl));
        });
        Ok(Arc::new(Self {
            coordinators: Coordinators::new(brokers.clone()),
            logs: Logs::new(&brokers),
            classic: classic::batch(brokers.clone()),
            timestamps: Timestamps::new(brokers.clone(), None),
            rationed_timestamps: Timestamps::new(brokers.clone(), Some(budget.clone())),
            budget,
            intervals: Intervals::new(),
            brokers,
            _upkeep: upkeep,
        }))
    }
}
