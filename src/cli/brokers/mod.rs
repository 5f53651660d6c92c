//! Reaches the brokers, with the flags and the properties file of Kafka's own tools.

mod config;
mod jks;
mod properties;
mod stores;

use std::path::PathBuf;

use anyhow::{Result, anyhow};

use crate::kafka::{Connection, Inspector};
use crate::scaling::{GroupState, Observation, Problem, Reading, Reason};

#[derive(clap::Args)]
#[group(id = "brokers")]
pub struct BrokerFlags {
    /// Brokers to connect to first, separated by commas [default: bootstrap.servers of --command-config]
    #[arg(short, long, value_name = "HOST:PORT")]
    bootstrap_server: Option<String>,

    /// The Java client properties that Kafka's tools take, for TLS and SASL
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,

    /// Let an OAuth client secret go to a token endpoint over plain http
    #[arg(long, requires = "command_config")]
    allow_plain_text: bool,
}

impl BrokerFlags {
    /// For a command that cannot do without brokers.
    pub fn required() -> clap::ArgGroup {
        clap::ArgGroup::new("address")
            .args(["bootstrap_server", "command_config"])
            .multiple(true)
            .required(true)
    }

    pub fn connection(&self) -> Result<Connection> {
        config::connection(
            self.bootstrap_server.as_deref(),
            self.command_config.as_deref(),
            self.allow_plain_text,
        )
    }
}

/// `groups` are those that will be read, if they are known yet.
pub async fn connect(connection: &Connection, groups: &[String]) -> Result<Inspector> {
    Inspector::connect(connection, groups.first().map(String::as_str)).await.map_err(error)
}

/// These groups, or all if none is named, each with its reading.
pub async fn read(inspector: &Inspector, groups: &[String]) -> Result<Vec<(String, Reading)>> {
    let groups = if groups.is_empty() { inspector.groups().await.map_err(error)? } else { groups.to_vec() };
    let readings = inspector.read(&groups).await;
    Ok(groups.into_iter().zip(readings).collect())
}

pub fn problem(reading: &Reading) -> Option<&Problem> {
    reading.as_ref().map_or_else(Some, |observation| observation.problem.as_ref())
}

/// The operator's advice names fields of a scaler, so this has its own.
pub fn sentence(problem: &Problem) -> String {
    let hint = match problem.reason {
        Reason::BrokersUnreachable => " (does --command-config set the TLS and SASL that this port needs?)",
        Reason::GroupNotFound => " (`cgscaler describe --all-groups --summary` lists them)",
        _ => "",
    };
    format!("{}{hint}", problem.message)
}

pub fn error(problem: Problem) -> anyhow::Error {
    anyhow!(sentence(&problem))
}

/// Without the topics that the group has left. Its commits stay on them, but they give no member work.
pub fn still_read(observation: &Observation) -> Observation {
    let mut current = observation.clone();
    if observation.state() == Some(GroupState::Stable) {
        current.topics.retain(|topic| topic.partitions.iter().any(|partition| partition.owner.is_some()));
    }
    current
}
