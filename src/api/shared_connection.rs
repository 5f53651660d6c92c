//! Brokers and credentials that are declared once, for many scalers. The doc comments are the CRDs' descriptions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Kafka;

/// Brokers and credentials. The Secrets are in the connection's namespace.
#[derive(CustomResource, JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "cgscaler.io",
    version = "v1alpha1",
    kind = "KafkaConnection",
    namespaced,
    status = "ConnectionStatus",
    derive = "PartialEq",
    doc = "Brokers and credentials that any scaler in the same namespace may use.",
    printcolumn = r#"{"name":"Broker","type":"string","jsonPath":".spec.bootstrapServers[0]"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[0].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[0].reason"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[0].message","priority":1}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct KafkaConnectionSpec {
    #[serde(flatten)]
    pub kafka: Kafka,
}

/// Brokers and credentials, and who may use them.
#[derive(CustomResource, JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "cgscaler.io",
    version = "v1alpha1",
    kind = "ClusterKafkaConnection",
    status = "ConnectionStatus",
    derive = "PartialEq",
    doc = "Brokers and credentials that scalers in the namespaces that it names may use, without seeing its Secrets.",
    printcolumn = r#"{"name":"Broker","type":"string","jsonPath":".spec.bootstrapServers[0]"}"#,
    printcolumn = r#"{"name":"Namespaces","type":"string","jsonPath":".spec.namespaces","priority":1}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[0].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[0].reason"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[0].message","priority":1}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterKafkaConnectionSpec {
    /// The namespaces whose scalers may use this connection. `*` stands for all.
    #[schemars(
        length(max = 10_000),
        inner(length(max = 63), pattern(r"^(\*|[a-z0-9]([a-z0-9-]*[a-z0-9])?)$"))
    )]
    pub namespaces: Vec<String>,

    /// The namespace of the Secrets that this connection names. Needed if it names any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"))]
    pub secret_namespace: Option<String>,

    #[serde(flatten)]
    pub kafka: Kafka,
}

/// Whether the operator can log in with this connection.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionStatus {
    /// The generation of the spec that this status answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// `Ready` alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
