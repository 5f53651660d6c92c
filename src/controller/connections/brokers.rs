//! The brokers that a scaler reads, and whether the operator may log in to them as declared.

use std::sync::Arc;

use super::cloud_identity::CloudIdentity;
use super::resolve::resolve;
use super::secrets::{Contents, Secrets};
use crate::api::Kafka;
use crate::kafka::{Connection, Pool};
use crate::scaling::{Problem, Reason};

/// What all scalers share in order to reach Kafka.
pub struct Clients {
    pub(super) pool: Arc<Pool>,
    pub(super) secrets: Secrets,
    cloud_identity: CloudIdentity,
}

impl Clients {
    pub fn new(pool: Arc<Pool>, cloud_identity: CloudIdentity) -> Self {
        Self { pool, secrets: Secrets::default(), cloud_identity }
    }
}

/// Addresses, and references to credentials.
#[derive(Debug, PartialEq)]
pub struct Brokers {
    pub kafka: Kafka,
    /// Where the Secrets are.
    pub namespace: String,
    /// An administrator declared them, in a ClusterKafkaConnection.
    pub is_cluster_wide: bool,
}

impl Brokers {
    /// `secrets` holds each Secret that `kafka` names.
    pub(super) fn connection(
        &self,
        clients: &Clients,
        secrets: &[(&str, &Contents)],
    ) -> Result<Connection, Problem> {
        let kafka = &self.kafka;
        kafka.check_encryption().map_err(|error| Problem::new(Reason::PlainTextRefused, error.problem))?;
        if kafka.sasl.iter().flat_map(|sasl| &sasl.aws).any(|aws| aws.access_key_id.is_none()) {
            let tenant = (!self.is_cluster_wide).then_some(self.namespace.as_str());
            clients.cloud_identity.permit(tenant, &kafka.bootstrap_servers)?;
        }
        resolve(kafka, secrets)
    }
}
