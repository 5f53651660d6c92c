//! What nearly every test starts from.

use std::time::Duration;

use anyhow::Result;
use harness::kafka::{Consumer, ConsumerOptions, Kafka, unique};
use harness::kubernetes::{Kubelet, Namespace, Scaler, Tracked, Workload, merged};
use serde_json::{Value, json};
use tokio::net::TcpSocket;

/// Long enough for several readings and decisions, when a test must show that nothing happens.
pub const A_WHILE: Duration = Duration::from_secs(8);

/// A namespace, and a topic with a group that has committed offset 0 on each partition.
pub struct World {
    pub ns: Namespace,
    pub kafka: Kafka,
    pub topic: String,
    pub group: String,
}

impl World {
    /// `lag` records wait, spread evenly.
    pub async fn new(name: &str, partitions: u32, lag: u64) -> Result<Self> {
        let (ns, kafka) = (Namespace::new(name).await?, Kafka::sandbox()?);
        let (topic, group) = (kafka.topic(name, partitions).await?, unique(name));
        kafka.set_commits(&group, &topic, &vec![0; partitions as usize]).await?;
        kafka.produce_evenly(&topic, lag).await?;
        Ok(Self { ns, kafka, topic, group })
    }

    /// A scaler of this group and of the Deployment of the same name, with `spec` merged over that.
    pub async fn scaler(&self, name: &str, spec: Value) -> Result<Scaler> {
        self.ns.scaler(name, merged(json!({"consumerGroup": self.group}), spec)).await
    }

    /// A Deployment named `worker`, whose pods do not run, and its scaler.
    pub async fn scaled(&self, replicas: u32, spec: Value) -> Result<(Workload, Scaler)> {
        Ok((self.ns.deployment("worker", replicas).await?, self.scaler("worker", spec).await?))
    }

    /// As [`Self::scaled`], once the operator has put it to sleep. The topic must have no lag.
    pub async fn asleep(&self) -> Result<(Workload, Scaler)> {
        let (worker, scaler) = self.scaled(1, sleepy()).await?;
        worker.until_replicas(0).await?;
        scaler.until_status("no replicas", |status| status["currentReplicas"] == 0).await?;
        Ok((worker, scaler))
    }

    /// Runs one real consumer of the topic in each of the workload's pods.
    pub fn consume(&self, workload: &Workload) -> Kubelet<Consumer> {
        let (kafka, options) = (self.kafka.clone(), ConsumerOptions::new(&self.group, &[&self.topic]));
        self.ns.run_pods(workload, move |_| kafka.consumer(&options))
    }
}

pub fn one_per_partition() -> Value {
    json!({"goal": {"onePerPartition": true}})
}

pub fn lag_per_replica(lag: u64) -> Value {
    json!({"goal": {"lagPerReplica": lag}})
}

pub fn sleepy() -> Value {
    json!({"goal": {"lagPerReplica": 10}, "minReplicas": 0, "behavior": {"idleTimeout": "1s"}})
}

/// An HPA of the Deployment `worker`, with `changes` merged into its spec. It has no metrics to read, so it
/// only keeps the count within its bounds.
pub async fn hpa(ns: &Namespace, name: &str, changes: Value) -> Result<Tracked> {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "worker"});
    let spec = merged(json!({"scaleTargetRef": target, "maxReplicas": 10}), changes);
    let kind = "HorizontalPodAutoscaler";
    ns.track(json!({"apiVersion": "autoscaling/v2", "kind": kind, "metadata": {"name": name}, "spec": spec}))
        .await
}

/// A port of our own where no broker listens, so that connections are refused for as long as it is kept.
pub struct NoBroker(TcpSocket);

impl NoBroker {
    pub fn new() -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind("127.0.0.1:0".parse()?)?;
        Ok(Self(socket))
    }

    pub fn address(&self) -> String {
        self.0.local_addr().expect("it is bound").to_string()
    }

    pub fn spec(&self) -> Value {
        json!({"kafka": {"bootstrapServers": [self.address()]}})
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
