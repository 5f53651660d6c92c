//! What the operator reports. The doc comments are the CRD's descriptions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Remembered, TargetRef};
use crate::scaling::Memory;

/// The latest decision, its numbers, and what the operator has learned. A number that is unknown is absent.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation of the spec that this status answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// When the status was written. Live numbers are refreshed about every 90 seconds if they have changed, and less often past 1,000 scalers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_time: Option<Time>,

    /// The partition total across the group's topics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<u32>,

    /// The most pods that the group can keep busy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cap: Option<u32>,

    /// Why the cap is what it is and, below the partition total, what would raise it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cap_message: Option<String>,

    /// The records that the consumers have yet to commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<u64>,

    /// How long the oldest waiting message has waited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_seconds: Option<f64>,

    /// The same as text, such as `1m30s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay: Option<String>,

    /// The messages produced each second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrival_rate: Option<f64>,

    /// The messages a second that the group's past leads the scaler to expect now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_rate: Option<f64>,

    /// The messages committed each second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consumption_rate: Option<f64>,

    /// The messages that one pod can handle each second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_capacity: Option<f64>,

    /// The group's members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<u32>,

    /// The members that hold no partition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_members: Option<u32>,

    /// The target's count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_replicas: Option<u32>,

    /// The label selector of the target's pods, for an HPA that targets this scaler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,

    /// The count that was decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired_replicas: Option<u32>,

    /// Why that count, in one word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,

    /// Why that count, in one sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,

    /// What the goal asks for, before any limit. The `ScalingLimited` condition names the limit that binds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demand: Option<Demand>,

    /// What the group's past says of the time ahead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outlook: Option<Outlook>,

    /// What is wrong with the consumers or their workload, the gravest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnoses: Vec<Diagnosis>,

    /// When the operator last changed the count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_scale_time: Option<Time>,

    /// The latest rescales, the newest last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rescales: Vec<Rescale>,

    /// `Ready`, `ScalingActive`, `ScalingLimited`, `ConsumersHealthy` and `OnTime`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,

    /// What `learned` is about. It is forgotten when the spec names something else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<Subject>,

    /// What the operator has learned, and reads back after a restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learned: Option<Remembered>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rescale {
    /// When the count changed.
    pub time: Time,
    /// The count before.
    pub from: u32,
    /// The count after.
    pub to: u32,
    /// Why, in one word.
    pub reason: String,
    /// Why, in one sentence.
    pub message: String,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Demand {
    /// The count that would meet the goal.
    pub replicas: u32,
    /// Why, in one word.
    pub reason: String,
    /// Why, in one sentence.
    pub message: String,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    /// The next rise in traffic that recurs on a clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rise: Option<Rise>,
    /// The pods that are kept for rises that come at random.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserve: Option<Reserve>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rise {
    /// When it is expected.
    pub time: Time,
    /// The messages a second at its height.
    pub rate: f64,
    /// The time from one such rise to the next.
    pub period_seconds: u64,
    /// The same in one sentence.
    pub message: String,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reserve {
    /// The count that is kept.
    pub replicas: u32,
    /// Why, and what it costs.
    pub message: String,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// What is wrong, in one word.
    pub reason: String,
    /// What is wrong, in one sentence.
    pub message: String,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    /// The workload.
    pub target: TargetRef,
    /// A hash of the brokers' addresses and the groups' ids.
    pub source: String,
}

/// A condition without its times.
#[derive(Clone, Copy)]
pub struct Finding<'a> {
    pub type_: &'static str,
    /// `None` is `Unknown`.
    pub holds: Option<bool>,
    pub reason: &'static str,
    pub message: &'a str,
}

impl Finding<'_> {
    /// The condition that follows those `before`. It keeps its time of transition while its status stands.
    pub fn condition(self, before: &[Condition], generation: Option<i64>) -> Condition {
        let status = match self.holds {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        let unchanged = before.iter().find(|it| it.type_ == self.type_ && it.status == status);
        Condition {
            type_: self.type_.into(),
            status: status.into(),
            reason: self.reason.into(),
            message: self.message.into(),
            observed_generation: generation,
            last_transition_time: unchanged
                .map_or_else(|| Time(Timestamp::now()), |it| it.last_transition_time.clone()),
        }
    }
}

impl Status {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }

    pub fn memory(&self) -> Memory {
        self.learned.as_ref().map(Memory::from).unwrap_or_default()
    }
}
