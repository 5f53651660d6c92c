//! Reaches the brokers, with the flags and the properties file of Kafka's own tools.

mod config;
mod jks;
mod properties;
mod stores;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::kafka::{Connection, Inspector, adopt_identity};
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
    /// The flags that say where the brokers are.
    pub fn address() -> clap::ArgGroup {
        clap::ArgGroup::new("address").args(["bootstrap_server", "command_config"]).multiple(true)
    }

    /// It must be called before any thread starts, since Kerberos takes its identity from the environment.
    pub fn connection(&self) -> Result<Connection> {
        let (servers, file) = (self.bootstrap_server.as_deref(), self.command_config.as_deref());
        let connection = config::connection(servers, file, self.allow_plain_text)?;
        adopt_identity(&connection).map_err(error)?;
        Ok(connection)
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

/// How long the oldest waiting record has waited, by a thorough inspector's reading. `None` when a partition's
/// records are undated, or it may have some and has no commit.
pub fn delay(observation: &Observation) -> Option<Duration> {
    let waits = observation.partitions().map(|partition| {
        let (end, start) = (partition.log_end?, partition.log_start.unwrap_or(0));
        match partition.commit.offset().unwrap_or(start).max(start) >= end {
            true => Some(Duration::ZERO),
            false => partition.waiting_since.map(|since| observation.at - since),
        }
    });
    waits.collect::<Option<Vec<_>>>()?.into_iter().max().filter(|_| observation.problem.is_none())
}
