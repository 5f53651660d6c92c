//! One scaler with its settings. Each has a namespace, a listener and Deployments of its own.

use anyhow::Result;
use cgscaler::api::ConsumerGroupScaler;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::cluster::Cluster;

/// A group, and the topic that it reads.
#[derive(Clone)]
pub struct Group {
    pub name: String,
    pub topic: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Cgscaler,
    Keda,
    /// KEDA polling each second, and with no limit on a step up.
    HurriedKeda,
}

#[derive(Clone)]
pub struct Contender {
    /// Also its namespace.
    pub name: &'static str,
    pub rule: Rule,
    pub brokers: Vec<String>,
}

/// What differs from a scaler's defaults.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// The group may sleep, after this many idle seconds.
    pub sleep_after: Option<u32>,
    pub lag_threshold: Option<u64>,
    /// KEDA's alone.
    pub even_distribution: bool,
}

impl Contender {
    /// Gives each group a Deployment of its own name.
    pub async fn deploy(&self, cluster: &Cluster, groups: &[Group], replicas: u32) -> Result<()> {
        let deployment = |group: &Group| {
            let labels = json!({"app": group.name});
            json!({
                "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": group.name},
                "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": {
                    "metadata": {"labels": labels},
                    "spec": {"containers": [{"name": "worker", "image": "worker"}]},
                }},
            })
        };
        let kind = ApiResource::erase::<Deployment>(&());
        cluster.apply(self.name, &kind, groups.iter().map(deployment).collect()).await
    }

    /// Gives each group's Deployment a scaler, or changes the one that it has.
    pub async fn scale(&self, cluster: &Cluster, groups: &[Group], settings: Settings) -> Result<()> {
        let kind = self.kind();
        let scaler = |group: &Group| {
            let mut spec = match self.rule {
                Rule::Cgscaler => self.cgscaler_spec(group, settings),
                Rule::Keda | Rule::HurriedKeda => self.keda_spec(group, settings),
            };
            spec["scaleTargetRef"] = json!({"name": group.name});
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": group.name}, "spec": spec})
        };
        cluster.apply(self.name, &kind, groups.iter().map(scaler).collect()).await
    }

    /// Waits until `count` scalers have read their groups.
    pub async fn until_reading(&self, cluster: &Cluster, count: usize) -> Result<()> {
        match self.rule {
            Rule::Cgscaler => cluster.until_true(self.name, &self.kind(), "Ready", count).await,
            Rule::Keda | Rule::HurriedKeda => {
                cluster.until_true(self.name, &self.kind(), "Ready", count).await?;
                let autoscalers = ApiResource::erase::<HorizontalPodAutoscaler>(&());
                cluster.until_true(self.name, &autoscalers, "AbleToScale", count).await
            }
        }
    }

    fn kind(&self) -> ApiResource {
        match self.rule {
            Rule::Cgscaler => ApiResource::erase::<ConsumerGroupScaler>(&()),
            Rule::Keda | Rule::HurriedKeda => {
                ApiResource::from_gvk(&GroupVersionKind::gvk("keda.sh", "v1alpha1", "ScaledObject"))
            }
        }
    }

    fn cgscaler_spec(&self, group: &Group, settings: Settings) -> Value {
        let mut spec = json!({"kafka": {"bootstrapServers": self.brokers}, "consumerGroup": group.name});
        if let Some(seconds) = settings.sleep_after {
            spec["minReplicas"] = json!(0);
            spec["behavior"] = json!({"idleTimeout": format!("{seconds}s")});
        }
        if let Some(threshold) = settings.lag_threshold {
            spec["goal"] = json!({"lagPerReplica": threshold});
        }
        spec
    }

    /// Naming the topic saves KEDA a request in each reading.
    fn keda_spec(&self, group: &Group, settings: Settings) -> Value {
        let mut trigger = json!({
            "bootstrapServers": self.brokers.join(","), "consumerGroup": group.name, "topic": group.topic,
            "ensureEvenDistributionOfPartitions": settings.even_distribution.to_string(),
        });
        if let Some(threshold) = settings.lag_threshold {
            trigger["lagThreshold"] = json!(threshold.to_string());
        }
        let mut spec = json!({"minReplicaCount": 1, "triggers": [{"type": "kafka", "metadata": trigger}]});
        if let Some(seconds) = settings.sleep_after {
            spec["minReplicaCount"] = json!(0);
            spec["cooldownPeriod"] = json!(seconds);
        }
        if self.rule == Rule::HurriedKeda {
            let policies = json!([{"type": "Pods", "value": 100, "periodSeconds": 1}]);
            spec["pollingInterval"] = json!(1);
            spec["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]["scaleUp"]["policies"] = policies;
        }
        spec
    }
}
