//! What scales each workload today: an HPA, a ScaledObject or a scaler.

use std::fmt;

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::api::{ApiResource, GroupVersionKind, ListParams};
use serde::Serialize;
use serde_json::Value;

use crate::api::ConsumerGroupScaler;
use crate::cli::cluster::{Cluster, ReadError};

#[derive(Clone, Serialize)]
pub struct Autoscaler {
    pub kind: Kind,
    pub name: String,
    /// A scaler's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    #[serde(skip)]
    pub namespace: String,
    /// Its `scaleTargetRef`.
    #[serde(skip)]
    pub target: Value,
    #[serde(skip)]
    pub groups: Vec<String>,
    #[serde(skip)]
    pub pod_capacity: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Kind {
    HorizontalPodAutoscaler,
    ScaledObject,
    ConsumerGroupScaler,
}

impl Autoscaler {
    /// Read field by field, so that an object of any version or state still counts.
    fn new(kind: Kind, object: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(|text| text.trim().to_owned());
        let spec = &object["spec"];
        let triggers = spec["triggers"].as_array().into_iter().flatten();
        let of_kafka =
            triggers.filter(|trigger| matches!(trigger["type"].as_str(), Some("kafka" | "apache-kafka")));
        let groups = (of_kafka.map(|trigger| &trigger["metadata"]["consumerGroup"]))
            .chain([&spec["consumerGroup"]])
            .chain(spec["additionalGroups"].as_array().into_iter().flatten());
        Self {
            kind,
            name: text(&object["metadata"]["name"]).unwrap_or_default(),
            mode: text(&spec["mode"]),
            namespace: text(&object["metadata"]["namespace"]).unwrap_or_default(),
            target: spec["scaleTargetRef"].clone(),
            groups: groups.filter_map(text).collect(),
            pod_capacity: object["status"]["podCapacity"].as_f64().filter(|&speed| speed > 0.0),
        }
    }

    pub fn changes_the_count(&self) -> bool {
        self.mode.as_deref().is_none_or(|mode| mode == "Auto")
    }
}

impl fmt::Display for Autoscaler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Kind::HorizontalPodAutoscaler => f.write_str("HPA"),
            Kind::ScaledObject => f.write_str("KEDA"),
            Kind::ConsumerGroupScaler => write!(f, "cgscaler({})", self.mode.as_deref().unwrap_or("Auto")),
        }
    }
}

/// All that could be read, and a sentence for each kind that could not.
pub async fn read(cluster: &Cluster) -> (Vec<Autoscaler>, Vec<String>) {
    let kinds = [
        (Kind::ConsumerGroupScaler, ApiResource::erase::<ConsumerGroupScaler>(&())),
        (
            Kind::ScaledObject,
            ApiResource::from_gvk(&GroupVersionKind::gvk("keda.sh", "v1alpha1", "ScaledObject")),
        ),
        (Kind::HorizontalPodAutoscaler, ApiResource::erase::<HorizontalPodAutoscaler>(&())),
    ];
    let (mut found, mut warnings) = (Vec::new(), Vec::new());
    for (kind, resource) in kinds {
        let add = |object: Value| {
            // KEDA's own HPA is no second autoscaler, nor is one that only sets a scaler's floor.
            if object["metadata"]["ownerReferences"][0]["kind"] != "ScaledObject"
                && object["spec"]["scaleTargetRef"]["kind"] != "ConsumerGroupScaler"
            {
                found.push(Autoscaler::new(kind, &object));
            }
        };
        if let Err(ReadError::Failed(cause)) = cluster.list(&resource, ListParams::default(), add).await {
            warnings.push(format!("{}s are not shown: {cause}", resource.kind));
        }
    }
    (found, warnings)
}
