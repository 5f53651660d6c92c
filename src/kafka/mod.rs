//! Reads consumer groups from Kafka. It never joins a group, commits or creates a topic.
//!
//! [`Pool`] keeps groups under watch for the operator, and [`Inspector`] reads them once.

mod batch;
mod brokers;
mod budget;
mod classic;
mod client;
mod connection;
mod coordinator;
mod faults;
#[allow(unsafe_code)]
mod ffi;
mod group;
mod history;
mod inspect;
mod intervals;
mod kerberos;
mod limits;
mod login;
mod logs;
mod lookup;
mod messages;
mod pool;
mod query;
mod reader;
mod resources;
mod selection;
mod session;
mod timestamps;
mod token;
mod watch;

pub use connection::{Aws, AwsKeys, Connection, Identity, Login, OAuth, Sasl, Secret, Tls};
pub use history::TopicHistory;
pub use inspect::Inspector;
pub use intervals::Urgency;
pub use kerberos::{Kerberos, Keytab};
pub use limits::{HISTORY_REQUESTS_A_SECOND, MAX_PARTITIONS};
pub use login::adopt_identity;
pub use pool::{Pool, Subscription};
pub use query::{Query, Topics};
pub use reader::{ARGUMENT as READER_ARGUMENT, run as run_reader};
pub use resources::raise_descriptor_limit;
pub use timestamps::Distortion;
