//! Where a scaler's brokers come from: its own spec, or a connection that it names.

use std::sync::Arc;

use kube::api::ApiResource;
use tokio::sync::Notify;

use super::brokers::{Brokers, Clients};
use super::declared::Declared;
use crate::api::{ClusterKafkaConnection, ConnectionKind, Kafka, KafkaConnection};
use crate::controller::api_server::{ApiServer, Listening, Name};
use crate::scaling::{Problem, Reason};

/// A way for a scaler to say where its brokers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum ConnectionForm {
    Inline,
    KafkaConnection,
    ClusterKafkaConnection,
}

/// What every scope has in common.
#[derive(Clone)]
pub struct Connections {
    api: ApiServer,
    clients: Arc<Clients>,
    /// All of them when empty.
    allowed: Vec<ConnectionForm>,
    cluster_wide: Arc<Declared>,
}

pub struct ScopedConnections {
    common: Connections,
    namespaced: Arc<Declared>,
}

impl Connections {
    pub fn new(api: &ApiServer, clients: &Arc<Clients>, allowed: &[ConnectionForm]) -> Self {
        let cluster_wide =
            Declared::new(api, clients, ApiResource::erase::<ClusterKafkaConnection>(&()), None);
        Self { api: api.clone(), clients: clients.clone(), allowed: allowed.into(), cluster_wide }
    }

    /// A kind that is not allowed is not watched, since a connection's status takes a login to its brokers.
    pub fn in_scope(&self, namespace: Option<&str>) -> ScopedConnections {
        let kind = ApiResource::erase::<KafkaConnection>(&());
        let namespaced = Declared::new(&self.api, &self.clients, kind, namespace);
        if self.allows(ConnectionForm::KafkaConnection) {
            namespaced.start();
        }
        // With Roles alone the watch would be refused, so it waits until a scaler needs it.
        if self.allows(ConnectionForm::ClusterKafkaConnection) && namespace.is_none() {
            self.cluster_wide.start();
        }
        ScopedConnections { common: self.clone(), namespaced }
    }

    fn allows(&self, form: ConnectionForm) -> bool {
        self.allowed.is_empty() || self.allowed.contains(&form)
    }
}

impl ScopedConnections {
    /// `task` is notified whenever the connection changes, until the result is dropped.
    pub fn follow(&self, namespace: &str, kafka: &Kafka, task: &Arc<Notify>) -> BrokerSource {
        let (form, declared, home) = match kafka.connection_ref.as_ref().map(|it| it.kind) {
            None => (ConnectionForm::Inline, &self.namespaced, namespace),
            Some(ConnectionKind::KafkaConnection) => {
                (ConnectionForm::KafkaConnection, &self.namespaced, namespace)
            }
            Some(ConnectionKind::ClusterKafkaConnection) => {
                (ConnectionForm::ClusterKafkaConnection, &self.common.cluster_wide, "")
            }
        };
        if !self.common.allows(form) {
            let allowed: Vec<_> = self.common.allowed.iter().map(|form| format!("{form:?}")).collect();
            let message = format!(
                "spec.kafka is of the form {form:?}, and the operator's administrator allows only {}",
                allowed.join(" and ")
            );
            return BrokerSource(Source::Fixed(Err(Problem::new(Reason::ConnectionUnusable, message))));
        }
        let Some(reference) = &kafka.connection_ref else {
            let brokers =
                Brokers { kafka: kafka.clone(), namespace: namespace.into(), is_cluster_wide: false };
            return BrokerSource(Source::Fixed(Ok(Arc::new(brokers))));
        };
        declared.start();
        let name = (home.into(), reference.name.clone());
        let _listening = declared.notifiers.listen(&name, task);
        BrokerSource(Source::Declared {
            declared: declared.clone(),
            name,
            user: namespace.into(),
            _listening,
        })
    }
}

pub struct BrokerSource(Source);

enum Source {
    Fixed(Result<Arc<Brokers>, Problem>),
    Declared { declared: Arc<Declared>, name: Name, user: String, _listening: Listening<Name> },
}

impl BrokerSource {
    /// `None` until the connections have been listed.
    pub fn brokers(&self) -> Option<Result<Arc<Brokers>, Problem>> {
        match &self.0 {
            Source::Fixed(brokers) => Some(brokers.clone()),
            Source::Declared { declared, name, user, .. } => declared.lookup(name, user),
        }
    }
}
