//! What scalers share: within one watched namespace, and across all of them.

use std::sync::Arc;

use tokio::sync::watch;

use super::api_server::ApiServer;
use super::connections::{Clients, CloudIdentity, ConnectionForm, ScopedConnections};
use super::reporting::Metrics;
use super::targets::{Rivals, Sharers, SleepList, Targets};

pub struct Settings {
    /// All of them when empty.
    pub namespaces: Vec<String>,
    pub selector: Option<String>,
    /// The Lease's namespace and name. Without one there is no election.
    pub lease: Option<(String, String)>,
    pub identity: String,
    pub cloud_identity: CloudIdentity,
    /// All of them when empty.
    pub allowed_connections: Vec<ConnectionForm>,
}

impl Settings {
    /// Each watched namespace, or `None` alone for the whole cluster.
    pub(super) fn scopes(&self) -> Vec<Option<&str>> {
        match self.namespaces.as_slice() {
            [] => vec![None],
            listed => listed.iter().map(|name| Some(name.as_str())).collect(),
        }
    }
}

/// What outlives a term of leadership.
pub struct Shared {
    pub settings: Settings,
    pub clients: Arc<Clients>,
    pub metrics: Arc<Metrics>,
    pub sharers: Arc<Sharers>,
    /// True once the operator is stopping. It waits a little for every subscriber to go.
    pub stopping: watch::Sender<bool>,
}

/// One watched namespace, or the whole cluster. Scopes share no watch, so a missing Role stalls only its own.
pub struct Scope {
    pub api: ApiServer,
    pub shared: Arc<Shared>,
    pub namespace: Option<String>,
    pub connections: ScopedConnections,
    pub targets: Targets,
    pub sleep_list: SleepList,
    pub rivals: Rivals,
}

impl Scope {
    /// Returns once every rival is known. Nothing may be scaled before.
    pub async fn synced(&self) {
        self.rivals.all_known().await;
    }
}
