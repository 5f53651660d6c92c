//! The watched copy of every connection of one kind.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once};

use kube::api::{ApiResource, Object};
use serde::Deserialize;
use serde_json::Value;
use tokio::task::AbortHandle;

use super::brokers::{Brokers, Clients};
use super::check::Check;
use super::resolve::secret_names;
use crate::api::{ConnectionStatus, Kafka};
use crate::controller::api_server::{ApiServer, Change, Name, Notifiers, watch};
use crate::lock::lock;
use crate::scaling::{Problem, Reason};

pub struct Declared {
    pub kind: Arc<ApiResource>,
    pub notifiers: Notifiers<Name>,
    api: ApiServer,
    clients: Arc<Clients>,
    namespace: Option<String>,
    started: Once,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` until the first list has succeeded or failed.
    listed: Option<Result<(), String>>,
    connections: HashMap<Name, Entry>,
}

struct Entry {
    /// Its UID and generation.
    version: (String, Option<i64>),
    brokers: Result<Arc<Brokers>, Problem>,
    /// Whose scalers may use it.
    namespaces: Vec<String>,
    check: AbortHandle,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.check.abort();
    }
}

impl Declared {
    pub fn new(
        api: &ApiServer,
        clients: &Arc<Clients>,
        kind: ApiResource,
        namespace: Option<&str>,
    ) -> Arc<Self> {
        Arc::new(Self {
            kind: Arc::new(kind),
            notifiers: Notifiers::default(),
            api: api.clone(),
            clients: clients.clone(),
            namespace: namespace.map(str::to_owned),
            started: Once::new(),
            state: Mutex::default(),
        })
    }

    /// Starts the watch, unless it runs.
    pub fn start(self: &Arc<Self>) {
        self.started.call_once(|| drop(self.api.spawn(self.clone().follow())));
    }

    /// What a scaler in the namespace `user` gets. `None` until the kind has been listed.
    pub fn lookup(&self, name: &Name, user: &str) -> Option<Result<Arc<Brokers>, Problem>> {
        let (state, kind) = (lock(&self.state), &self.kind.kind);
        let message = match (state.listed.as_ref()?, state.connections.get(name)) {
            (Err(cause), _) => format!("cannot watch {}: {cause}", self.kind.plural),
            (_, Some(entry)) if entry.namespaces.iter().any(|it| it == user || it == "*") => {
                return Some(entry.brokers.clone());
            }
            (_, Some(_)) => format!("{kind} {} does not list namespace {user} in spec.namespaces", name.1),
            (_, None) => format!("there is no {kind} {}", name.1),
        };
        Some(Err(Problem::new(Reason::ConnectionUnusable, message)))
    }

    async fn follow(self: Arc<Self>) {
        let settle = |listed| {
            let mut state = lock(&self.state);
            // An old copy stays good while the API server is away.
            if state.listed != Some(Ok(())) {
                state.listed = Some(listed);
                self.notifiers.notify_each(|_| true);
            }
        };
        watch(self.api.objects(&self.kind, self.namespace.as_deref()), None, |change| match change {
            Change::Listed(name, object) | Change::Changed(name, object) => self.apply(name, object),
            Change::Gone(name) => {
                lock(&self.state).connections.remove(&name);
                self.notifiers.notify(&name);
            }
            Change::Synced => settle(Ok(())),
            Change::Failed(cause) => settle(Err(cause)),
        })
        .await;
    }

    fn apply(&self, name: Name, object: Object<Option<Value>, Value>) {
        let version = (object.metadata.uid.unwrap_or_default(), object.metadata.generation);
        let mut state = lock(&self.state);
        if state.connections.get(&name).is_some_and(|known| known.version == version) {
            return;
        }
        let spec = object.spec.unwrap_or_default();
        let brokers = brokers(&spec, object.metadata.namespace.as_deref()).map(Arc::new).map_err(|cause| {
            Problem::new(Reason::ConnectionUnusable, format!("{} {} {cause}", self.kind.kind, name.1))
        });
        let check = Check {
            api: self.api.clone(),
            clients: self.clients.clone(),
            kind: self.kind.clone(),
            name: name.clone(),
            uid: version.0.clone(),
            generation: version.1,
            brokers: brokers.clone(),
            status: object.status.and_then(|it| ConnectionStatus::deserialize(it).ok()).unwrap_or_default(),
        };
        let namespaces = match object.metadata.namespace {
            Some(own) => vec![own],
            None => Vec::deserialize(&spec["namespaces"]).unwrap_or_default(),
        };
        let check = self.api.spawn(check.repeat());
        state.connections.insert(name.clone(), Entry { version, brokers, namespaces, check });
        self.notifiers.notify(&name);
    }
}

/// `namespace` is the connection's own, if it has one.
fn brokers(spec: &Value, namespace: Option<&str>) -> Result<Brokers, String> {
    let kafka = Kafka::deserialize(spec)
        .map_err(|error| format!("has a spec that this release of the operator cannot read: {error}"))?;
    let secret_namespace = namespace.or(spec["secretNamespace"].as_str());
    if secret_namespace.is_none() && !secret_names(&kafka).is_empty() {
        return Err("names Secrets but not their namespace: add spec.secretNamespace".into());
    }
    Ok(Brokers {
        kafka,
        namespace: secret_namespace.unwrap_or_default().into(),
        is_cluster_wide: namespace.is_none(),
    })
}
