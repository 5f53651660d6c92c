//! A scaler on the real broker, whose count must follow its commits throughout.

use anyhow::Result;
use futures::FutureExt;
use harness::kafka::relay::Route;
use harness::kafka::{Kafka, unique};
use harness::kubernetes::{Namespace, Scaler, Workload};
use serde_json::json;

pub struct Neighbour {
    pub ns: Namespace,
    kafka: Kafka,
    topic: String,
    group: String,
    target: Workload,
    scaler: Scaler,
}

impl Neighbour {
    pub async fn new(route: &Route) -> Result<Self> {
        let (ns, kafka, group) = (Namespace::new("neighbour").await?, Kafka::sandbox()?, unique("neighbour"));
        let topic = kafka.topic("neighbour", 3).await?;
        kafka.produce_evenly(&topic, 300).await?;
        kafka.set_commits(&group, &topic, &[100, 0, 0]).await?;
        let spec = json!({
            "consumerGroup": group, "kafka": {"bootstrapServers": [route.address(route.port)]},
            "goal": {"lagPerReplica": 100}, "behavior": {"scaleDownDelay": "0s"},
        });
        let (target, scaler) = (ns.deployment("worker", 2).await?, ns.scaler("worker", spec).await?);
        Ok(Self { ns, kafka, topic, group, target, scaler })
    }

    /// Calls for two and three replicas in turn.
    pub async fn follows_a_change(&self) -> Result<()> {
        let (commit, count) = if self.target.replicas() == 2 { (0, 3) } else { (100, 2) };
        self.kafka.set_commits(&self.group, &self.topic, &[commit]).await?;
        self.target.until_replicas(count).await?;
        self.scaler.until_ready().await.map(drop)
    }

    /// It follows changes until `trouble` has run its course, and once more, and is Ready all the while.
    pub async fn is_served_during(&self, trouble: impl Future<Output = Result<()>>) -> Result<()> {
        let (before, trouble) =
            (self.scaler.versions().len(), trouble.map(|it| it.map_err(|e| format!("{e:#}"))).shared());
        let follow = async {
            while trouble.peek().is_none() {
                self.follows_a_change().await?;
            }
            self.follows_a_change().await
        };
        tokio::try_join!(follow, trouble.clone().map(|outcome| outcome.map_err(anyhow::Error::msg)))?;
        for version in &self.scaler.versions()[before..] {
            let mut conditions = version["status"]["conditions"].as_array().into_iter().flatten();
            assert!(conditions.any(|it| it["type"] == "Ready" && it["status"] == "True"), "{version:#}");
        }
        Ok(())
    }
}
