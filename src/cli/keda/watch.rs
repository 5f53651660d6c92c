//! What a Kafka trigger watches, and how several become one scaler.

use anyhow::{Context, Result};

use super::connection::{self, items, required};
use super::ledger::Fate::{Carried, Unneeded, Unsupported};
use super::ledger::Ledger;
use super::trigger::Trigger;
use crate::api::{Kafka, OffsetReset, Spec};

/// The parameters that a scaler spells out, and so must be known.
const SETTINGS: &[&str] = &[
    "bootstrapServers",
    "consumerGroup",
    "topic",
    "offsetResetPolicy",
    "lagThreshold",
    "tls",
    "sasl",
    "saslTokenProvider",
    "oauthTokenEndpointUri",
    "scopes",
    "oauthExtensions",
    "awsRegion",
    "username",
    "realm",
    "kerberosConfig",
    "kerberosServiceName",
];

const KEDA_LAG_THRESHOLD: &str = "10";

#[derive(clap::Args)]
pub struct Options {
    /// Give a setting that the input does not show, such as sasl=scram_sha512; may be repeated
    #[arg(long = "set", value_name = "PARAMETER=VALUE", value_parser = setting)]
    pub settings: Vec<(String, String)>,

    /// Scale by KEDA's lagThreshold, as goal.lagPerReplica, instead of by delay
    #[arg(long)]
    keep_lag_threshold: bool,
}

fn setting(argument: &str) -> Result<(String, String)> {
    let pair = argument.split_once('=').filter(|(name, _)| SETTINGS.contains(name));
    let (name, value) =
        pair.with_context(|| format!("write PARAMETER=VALUE, for one of {}", SETTINGS.join(", ")))?;
    Ok((name.to_owned(), value.to_owned()))
}

/// What one Kafka trigger watches.
pub struct Watch {
    index: usize,
    pub kafka: Kafka,
    /// The ClusterTriggerAuthentication whose Secrets `kafka` names.
    pub shared: Option<String>,
    pub group: String,
    pub topics: Vec<String>,
    pub offset_reset: OffsetReset,
    pub threshold: Option<u64>,
    /// It has an `activationLagThreshold`.
    pub lets_records_wait: bool,
}

impl Watch {
    pub fn shares_brokers(&self, other: &Watch) -> bool {
        self.kafka.bootstrap_servers.iter().any(|server| other.kafka.bootstrap_servers.contains(server))
    }
}

pub fn watch(mut trigger: Trigger, index: usize, options: &Options) -> Result<Watch> {
    let kafka = connection::kafka(&mut trigger)?;
    let group = required(&mut trigger, "consumerGroup", "consumerGroup")?;
    let mut topics: Vec<String> =
        items(&trigger.setting("topic", "topics")?.unwrap_or_default()).map(Into::into).collect();
    topics.sort();
    topics.dedup();
    let resets = [("latest", OffsetReset::Latest), ("earliest", OffsetReset::Earliest)];
    let offset_reset = trigger.choice("offsetResetPolicy", "offsetReset", &resets)?.unwrap_or_default();
    let lets_records_wait = trigger.is_raised("activationLagThreshold");
    let threshold = if options.keep_lag_threshold {
        let given =
            trigger.setting("lagThreshold", "goal.lagPerReplica")?.unwrap_or(KEDA_LAG_THRESHOLD.into());
        let problem = || format!("lagThreshold must be a whole number, not {}", trigger.ledger.quote(&given));
        Some(given.parse().ok().with_context(problem)?)
    } else {
        let detail = "the goal is a delay of at most 60s; --keep-lag-threshold makes it goal.lagPerReplica";
        trigger.settle("lagThreshold", Unneeded, detail);
        None
    };
    let shared = trigger.shared.clone().filter(|_| trigger.has_credentials);
    trigger.finish();
    Ok(Watch { index, kafka, shared, group, topics, offset_reset, threshold, lets_records_wait })
}

/// Adds a further Kafka trigger to the first.
pub fn merge(spec: &mut Spec, other: &Watch, ledger: &mut Ledger) -> Result<()> {
    let label = format!("triggers[{}]", other.index);
    if (&other.kafka.tls, &other.kafka.sasl) != (&spec.kafka.tls, &spec.kafka.sasl) {
        ledger.note(Unsupported, &label, "its credentials differ, and a scaler has only the first trigger's");
    }
    // `latest` is the careful one: it never lets a group sleep on a partition without a commit.
    if other.offset_reset != spec.offset_reset {
        spec.offset_reset = OffsetReset::Latest;
        ledger.note(Unsupported, &label, "its offsetResetPolicy differs, and a scaler has one: latest");
    }
    if other.group != spec.consumer_group {
        if !spec.additional_groups.contains(&other.group) {
            spec.additional_groups.push(other.group.clone());
        }
        ledger.note(Carried, label, "its group goes to additionalGroups, whose topics are discovered");
    } else if other.topics.is_empty() || spec.topics.is_empty() {
        spec.topics.clear();
        ledger.note(Carried, label, "a trigger of this group has no topic, so all are discovered");
    } else {
        spec.topics.extend_from_slice(&other.topics);
        spec.topics.sort();
        spec.topics.dedup();
    }
    Ok(())
}
