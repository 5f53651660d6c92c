//! What a user declares. The doc comments are the CRD's descriptions.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Interval, Kafka, Status};

/// Scales the workload that runs a Kafka consumer group.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "cgscaler.io",
    version = "v1alpha1",
    kind = "ConsumerGroupScaler",
    shortname = "cgs",
    namespaced,
    status = "Status",
    scale(
        spec_replicas_path = ".spec.minReplicas",
        status_replicas_path = ".status.currentReplicas",
        label_selector_path = ".status.selector"
    ),
    derive = "PartialEq",
    doc = "Keeps a Kafka consumer group up with its topics, on the fewest pods and with none idle.",
    printcolumn = r#"{"name":"Target","type":"string","jsonPath":".spec.scaleTargetRef.name"}"#,
    printcolumn = r#"{"name":"Group","type":"string","jsonPath":".spec.consumerGroup","priority":1}"#,
    printcolumn = r#"{"name":"Partitions","type":"integer","jsonPath":".status.partitions"}"#,
    printcolumn = r#"{"name":"Cap","type":"integer","jsonPath":".status.cap"}"#,
    printcolumn = r#"{"name":"Lag","type":"integer","jsonPath":".status.lag"}"#,
    printcolumn = r#"{"name":"Delay","type":"string","jsonPath":".status.delay"}"#,
    printcolumn = r#"{"name":"Replicas","type":"integer","jsonPath":".status.currentReplicas"}"#,
    printcolumn = r#"{"name":"Desired","type":"integer","jsonPath":".status.desiredReplicas"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason"}"#,
    printcolumn = r#"{"name":"On-Time","type":"string","jsonPath":".status.conditions[?(@.type==\"OnTime\")].status","priority":1}"#,
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode","priority":1}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message","priority":1}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    // An HPA may ask for any floor through `/scale`. To refuse that would leave the floor at its old, low value.
    validation = Rule::new("!has(self.maxReplicas) || self.minReplicas <= self.maxReplicas || (oldSelf != null && oldSelf.hasValue() && has(oldSelf.value().maxReplicas) && oldSelf.value().maxReplicas == self.maxReplicas)")
        .optional_old_self(true)
        .message("minReplicas is above maxReplicas: lower the first or raise the second")
        .field_path(".minReplicas"),
    validation = Rule::new("!has(self.maxReplicas) || !has(self.minAwakeReplicas) || self.minAwakeReplicas <= self.maxReplicas")
        .message("minAwakeReplicas is above maxReplicas: lower the first or raise the second")
        .field_path(".minAwakeReplicas"),
    validation = Rule::new("!has(self.maxReplicas) || !has(self.schedules) || self.schedules.all(it, it.minReplicas <= self.maxReplicas)")
        .message("a schedule's minReplicas is above maxReplicas: lower the first or raise the second")
        .field_path(".schedules"),
    validation = Rule::new("!(has(self.topics) && has(self.topicPattern))")
        .message("set topics or topicPattern, not both; with neither, the topics are discovered")
        .field_path(".topicPattern"),
    validation = Rule::new("!has(self.topicPattern) || self.minReplicas > 0 || self.offsetReset == 'earliest'")
        .message("with topicPattern and minReplicas 0, a new topic's first records would be skipped: give the consumers auto.offset.reset=earliest and set offsetReset to earliest, or raise minReplicas")
        .field_path(".offsetReset"),
    validation = Rule::new("!has(self.additionalGroups) || !(self.consumerGroup in self.additionalGroups)")
        .message("additionalGroups repeats consumerGroup: remove it from the list")
        .field_path(".additionalGroups"),
    validation = Rule::new("!has(self.fallback) || !has(self.maxReplicas) || self.fallback.replicas <= self.maxReplicas")
        .message("fallback.replicas is above maxReplicas: lower the first or raise the second")
        .field_path(".fallback.replicas")
)]
pub struct Spec {
    /// The workload that runs the consumers, in the scaler's namespace.
    pub scale_target_ref: TargetRef,

    /// How to reach the brokers.
    #[x_kube(
        validation = Rule::new("has(self.bootstrapServers) != has(self.connectionRef)")
            .message("set one of bootstrapServers and connectionRef"),
        validation = Rule::new("!has(self.connectionRef) || !(has(self.tls) || has(self.sasl) || has(self.allowPlainText) || has(self.trimSpaces))")
            .message("connectionRef stands for every other field of kafka: move them to the connection")
    )]
    pub kafka: Kafka,

    /// The consumers' `group.id`.
    #[schemars(length(min = 1, max = 255))]
    pub consumer_group: String,

    /// The topics that the group reads. By default they are discovered from its assignments, else from its
    /// commits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 1000), inner(length(max = 249)))]
    #[x_kube(
        merge_strategy = ListMerge::Set,
        validation = Rule::new("self.all(topic, topic.matches('^[a-zA-Z0-9._-]+$'))")
            .message("list one topic name in each item, of letters, digits, '.', '_' and '-'; for a regular expression use topicPattern")
    )]
    pub topics: Vec<String>,

    /// Instead of `topics`: a regular expression that matches the whole name of each topic that the group
    /// reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub topic_pattern: Option<String>,

    /// Topics to leave out of those that are discovered or that match `topicPattern`, such as a dead-letter
    /// topic. `*` stands for any part of a name. Their records neither add pods nor wake the group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 249), pattern(r"^[a-zA-Z0-9._*-]+$")))]
    #[x_kube(merge_strategy = ListMerge::Set)]
    pub exclude_topics: Vec<String>,

    /// Other groups that the same pods run, each with discovered topics. The largest demand and the largest
    /// cap count, and sleep needs all of them idle.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(min = 1, max = 255)))]
    #[x_kube(merge_strategy = ListMerge::Set)]
    pub additional_groups: Vec<String>,

    /// What to scale for: one of three goals. By default, a `maxDelay` of 60s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<Goal>,

    /// The fewest replicas. 0 lets the group sleep while it is idle. The cap wins over this. The scaler's
    /// `/scale` sets it, so an HPA that targets the scaler sets its floor.
    #[serde(default = "one")]
    #[schemars(range(max = 100_000))]
    pub min_replicas: u32,

    /// With `minReplicas: 0`, the fewest replicas while the group is awake.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub min_awake_replicas: Option<u32>,

    /// Times at which the floor is higher than `minReplicas`. Where they overlap, the highest counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub schedules: Vec<Schedule>,

    /// The most replicas. By default only the cap limits them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub max_replicas: Option<u32>,

    /// Idle standbys that run above the cap while the group is at it. The only way past the cap.
    #[serde(default)]
    #[schemars(range(max = 1000))]
    pub spare_replicas: u32,

    /// The members that each pod adds to the group. By default this is observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10_000))]
    pub consumers_per_pod: Option<u32>,

    /// The consumers' `auto.offset.reset`, which brokers cannot show. It decides the lag of a partition
    /// without a commit, and whether the group may sleep with one.
    #[serde(default)]
    pub offset_reset: OffsetReset,

    /// Delays and step limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behavior: Option<Behavior>,

    /// A floor for when Kafka cannot be read. By default the count is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,

    /// `Auto` scales. `Observe` decides and reports but never scales, so it can run beside another
    /// autoscaler. `Suspend` leaves the target alone.
    #[serde(default)]
    pub mode: Mode,
}

fn one() -> u32 {
    1
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetRef {
    /// The workload's API group and version.
    #[serde(default = "TargetRef::default_api_version")]
    #[schemars(length(max = 317), pattern(r"^([a-z0-9][a-z0-9.-]*/)?[a-z0-9]+$"))]
    pub api_version: String,

    /// `Deployment`, `StatefulSet`, or another kind with `/scale` that the chart's values grant.
    #[serde(default = "TargetRef::default_kind")]
    #[schemars(length(max = 63), pattern(r"^[A-Z][A-Za-z0-9]*$"))]
    pub kind: String,

    /// The workload's name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"))]
    pub name: String,
}

impl TargetRef {
    pub fn default_api_version() -> String {
        "apps/v1".into()
    }

    pub fn default_kind() -> String {
        "Deployment".into()
    }
}

#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("(has(self.maxDelay) ? 1 : 0) + (has(self.lagPerReplica) ? 1 : 0) + (has(self.onePerPartition) && self.onePerPartition ? 1 : 0) <= 1")
        .message("set only one of maxDelay, lagPerReplica and onePerPartition"),
    validation = Rule::new("!has(self.maxDelay) || self.maxDelay.matches('[1-9]')")
        .message("no group can meet a maxDelay of zero: give at least 1s, or use onePerPartition")
        .field_path(".maxDelay"),
    validation = Rule::new("!has(self.onTimePercent) || !(has(self.lagPerReplica) || (has(self.onePerPartition) && self.onePerPartition))")
        .message("only maxDelay keeps a reserve: remove onTimePercent, or the other goal")
        .field_path(".onTimePercent")
)]
pub struct Goal {
    /// How long a message may wait. The operator learns what a pod can do, and picks the fewest that
    /// keep to this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_delay: Option<Interval>,

    /// Under `maxDelay`, the share of messages to keep on time through rises in traffic that come at random.
    /// A higher share keeps more pods in reserve. By default 99.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub on_time_percent: Option<f64>,

    /// One replica for this many messages of lag.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub lag_per_replica: Option<u64>,

    /// Always run at the cap, following partitions as they are added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub one_per_partition: Option<bool>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Behavior {
    /// How long fewer pods must have been enough before the count goes down. By default `maxDelay` adapts
    /// it to the traffic, and all else waits 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale_down_delay: Option<Interval>,

    /// How long a group with `minReplicas: 0` must be idle before it sleeps. By default 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Interval>,

    /// With `minReplicas: 0`, when a sleeping group wakes. `Immediately`, the default, is at the first record.
    /// `WhenDue` is when the oldest record would otherwise be late, so that a trickle is handled in batches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake: Option<Wake>,

    /// The most pods to add in one step, with 30s between steps. By default there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub max_step_up: Option<u32>,

    /// The most pods to remove in one step, with 30s between steps. By default there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub max_step_down: Option<u32>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wake {
    #[default]
    Immediately,
    WhenDue,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// When the floor rises, as a cron expression of five fields: `0 8 * * MON-FRI`.
    #[schemars(length(min = 1, max = 255))]
    pub start: String,

    /// When it falls again, in the same form.
    #[schemars(length(min = 1, max = 255))]
    pub end: String,

    /// The IANA time zone of both, such as `Europe/Berlin`.
    #[serde(default = "Schedule::default_time_zone")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: String,

    /// The fewest replicas from `start` until `end`. The cap wins over this.
    #[schemars(range(max = 100_000))]
    pub min_replicas: u32,
}

impl Schedule {
    pub fn default_time_zone() -> String {
        "UTC".into()
    }
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fallback {
    /// How long Kafka must have been unreadable.
    #[serde(default = "Fallback::default_after")]
    pub after: Interval,

    /// The count to rise to, within the last known cap. A higher count is kept.
    #[schemars(range(min = 1, max = 100_000))]
    pub replicas: u32,
}

impl Fallback {
    pub fn default_after() -> Interval {
        Interval("2m".into())
    }
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OffsetReset {
    #[default]
    Latest,
    Earliest,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    #[default]
    Auto,
    Observe,
    Suspend,
}
