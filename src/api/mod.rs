//! The custom resources: their schemas and rules, and their translation to and from `scaling`.

mod connection;
mod crd;
mod interval;
mod memory;
mod policy;
mod reference;
mod remedy;
mod shared_connection;
mod spec;
mod status;
mod validate;
pub mod yaml;

pub use connection::{
    Aws, ConnectionKind, ConnectionRef, Kafka, Kerberos, Mechanism, OAuth, Sasl, SecretKey, Tls,
};
pub use crd::{crd, crds, crds_yaml};
pub use interval::Interval;
pub use memory::{GroupStatus, Remembered, rounded, timestamp};
pub use policy::SpecError;
pub use reference::reference;
pub use remedy::remedy;
pub use shared_connection::{
    ClusterKafkaConnection, ClusterKafkaConnectionSpec, ConnectionStatus, KafkaConnection,
    KafkaConnectionSpec,
};
pub use spec::{
    Behavior, ConsumerGroupScaler, Fallback, Goal, Mode, OffsetReset, Schedule, Spec, TargetRef, Wake,
};
pub use status::{Demand, Diagnosis, Finding, Outlook, Rescale, Reserve, Rise, Status, Subject};
pub use validate::{Fault, Validator};
