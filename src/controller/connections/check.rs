//! Keeps a connection's status: whether the operator can log in with it.

use std::sync::Arc;
use std::time::Duration;

use kube::api::ApiResource;
use tokio::sync::Notify;
use tracing::{info, warn};

use super::brokers::{Brokers, Clients};
use super::feed::{Feed, Groups};
use crate::api::{ConnectionStatus, Finding};
use crate::clock;
use crate::controller::api_server::{ApiServer, Name, Retry};
use crate::scaling::{History, Problem, Reason};

/// A connection that works is tried again this often. Its scalers notice a fault sooner.
const EVERY: Duration = Duration::from_secs(300);
const LOOK_AT_SECRETS: Duration = Duration::from_secs(5);
/// No such group exists. Brokers say so, or refuse to say, only to a client that has logged in.
const GROUP: &str = "cgscaler-connection-check";

pub struct Check {
    pub api: ApiServer,
    pub clients: Arc<Clients>,
    pub kind: Arc<ApiResource>,
    pub name: Name,
    pub uid: String,
    pub generation: Option<i64>,
    pub brokers: Result<Arc<Brokers>, Problem>,
    pub status: ConnectionStatus,
}

impl Check {
    pub async fn repeat(mut self) {
        let mut retry = Retry::new(Duration::from_secs(2), Duration::from_secs(60));
        loop {
            let news = Arc::new(Notify::new());
            let groups = Groups { names: vec![GROUP.into()], ..Groups::default() };
            let mut feed = Feed::new(&self.clients, &self.name.0, groups, &news);
            let fault = self.log_in(&mut feed, &news).await.err();
            feed.hang_up();
            let wait = if self.store(fault.as_ref()).await && fault.is_none() {
                retry.reset();
                EVERY
            } else {
                retry.fail(clock::now())
            };
            let rotation = async {
                while !feed.read_secrets(&self.api).await {
                    tokio::time::sleep(LOOK_AT_SECRETS).await;
                }
            };
            let _ = tokio::time::timeout(wait, rotation).await;
        }
    }

    async fn log_in(&self, feed: &mut Feed, news: &Notify) -> Result<(), Problem> {
        feed.connect(&self.api, self.brokers.clone(), &History::default()).await;
        loop {
            match feed.readings().and_then(|mut readings| readings.pop()) {
                Some(Err(it)) if !matches!(it.reason, Reason::GroupNotFound | Reason::NotAuthorized) => {
                    return Err(it);
                }
                Some(_) => return Ok(()),
                None => drop(tokio::time::timeout(Duration::from_secs(1), news.notified()).await),
            }
        }
    }

    /// Whether the stored status now says this.
    async fn store(&mut self, fault: Option<&Problem>) -> bool {
        let (reason, message) = match fault {
            Some(fault) => (fault.reason.as_str(), fault.message.as_str()),
            None => ("Working", "the operator can log in to the brokers"),
        };
        let finding = Finding { type_: "Ready", holds: Some(fault.is_none()), reason, message };
        let conditions = vec![finding.condition(&self.status.conditions, self.generation)];
        let status = ConnectionStatus { observed_generation: self.generation, conditions };
        if status == self.status {
            return true;
        }
        let subject =
            format!("{} {}", self.kind.kind, format!("{}/{}", self.name.0, self.name.1).trim_matches('/'));
        if let Err(error) = self.api.replace_status(&self.kind, &self.name, &self.uid, &status).await {
            warn!("{subject} cannot write its status, and will try again: {error}");
            return false;
        }
        match fault {
            Some(_) => warn!(%reason, "{subject} is not ready: {message}"),
            None => info!("{subject} is ready"),
        }
        self.status = status;
        true
    }
}
