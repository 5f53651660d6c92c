//! From a scaler's `kafka` field, through a shared connection and Secrets, to readings of its groups.

mod brokers;
mod check;
mod cloud_identity;
mod declared;
mod feed;
mod lookup;
mod resolve;
mod secrets;

pub use brokers::{Brokers, Clients};
pub use cloud_identity::{BrokerPattern, CloudIdentity};
pub use feed::{Feed, Groups};
pub use lookup::{BrokerSource, ConnectionForm, Connections, ScopedConnections};
