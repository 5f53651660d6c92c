//! A group of any shape, with real members in each of its pods.

use std::time::Instant;

use anyhow::{Result, ensure};
use harness::kafka::{Consumer, ConsumerOptions, Kafka, unique};
use harness::kubernetes::{Kubelet, Namespace, Scaler, Workload, merged, until};
use serde_json::{Value, json};

use crate::jvm::{JavaMember, Jvm};
use crate::world::A_WHILE;

#[derive(Clone, Debug)]
pub struct Shape {
    /// The partitions of each topic.
    pub topics: Vec<u32>,
    /// For each member of a pod, the indices of the topics that it subscribes to.
    pub listeners: Vec<Vec<usize>>,
    pub assignor: &'static str,
    pub kip_848: bool,
    pub client: Client,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Client {
    Librdkafka,
    Java,
    Streams { join: bool },
}

impl Shape {
    /// One librdkafka member in each pod, which reads every topic.
    pub fn new(topics: &[u32], assignor: &'static str) -> Self {
        let listeners = vec![(0..topics.len()).collect()];
        Self {
            topics: topics.into(),
            listeners,
            assignor,
            kip_848: assignor == "uniform",
            client: Client::Librdkafka,
        }
    }
}

enum Member {
    Librdkafka(Consumer),
    Java(JavaMember),
}

pub struct Fleet {
    pub worker: Workload,
    pub scaler: Scaler,
    shape: Shape,
    pods: Kubelet<Vec<Member>>,
}

impl Fleet {
    /// Starts `replicas` pods, and once they are all in the group a scaler that runs them at the cap,
    /// with `spec` merged over that.
    pub async fn start(
        ns: &Namespace,
        jvm: Option<&Jvm>,
        shape: Shape,
        replicas: u32,
        spec: Value,
    ) -> Result<Self> {
        let (kafka, name) = (Kafka::sandbox()?, unique("fleet"));
        let mut topics = Vec::new();
        for &partitions in &shape.topics {
            topics.push(kafka.topic("fleet", partitions).await?);
        }
        let worker = ns.deployment(&name, replicas).await?;
        let (group, names, of, jvm) = (name.clone(), topics, shape.clone(), jvm.cloned());
        let pods = ns.run_pods(&worker, move |_| {
            let subscriptions =
                of.listeners.iter().map(|indices| indices.iter().map(|&i| names[i].clone()).collect());
            subscriptions.map(|topics| member(&kafka, jvm.as_ref(), &of, &group, topics)).collect()
        });
        // A scaler that sees a rollout waits a minute before it believes in more than one member for each pod.
        worker.until_ready(replicas).await?;

        let usual = json!({"consumerGroup": name, "goal": {"onePerPartition": true}, "behavior": {"scaleDownDelay": "8s"}});
        let scaler = ns.scaler(&name, merged(usual, json!({"mode": "Suspend"}))).await?;
        let fleet = Self { worker, scaler, shape, pods };
        fleet.until_settled(replicas).await?;
        fleet.scaler.change(merged(json!({"mode": "Auto"}), spec)).await?;
        Ok(fleet)
    }

    /// The partitions that each member of each pod holds, by its own account.
    pub fn held(&self) -> Vec<Vec<usize>> {
        let held = |member: &Member| match member {
            Member::Librdkafka(consumer) => consumer.holds().len(),
            Member::Java(member) => member.held(),
        };
        self.pods.each(|members| members.iter().map(held).collect())
    }

    /// Waits until this many pods are in the group and hold every partition, and the operator agrees with
    /// them on how many members are idle. Returns what they hold.
    pub async fn until_settled(&self, replicas: u32) -> Result<Vec<Vec<usize>>> {
        let total = self.shape.topics.iter().sum::<u32>() as usize;
        let members = replicas as usize * self.shape.listeners.len();
        let mut agreed = 0;
        let settled = until(&format!("{replicas} settled pods"), async || {
            let (held, status) = (self.held(), self.scaler.status());
            let idle = held.iter().flatten().filter(|&&count| count == 0).count();
            let all_there = held.len() == replicas as usize && held.iter().flatten().sum::<usize>() == total;
            // Partitions are all held for a moment between the rounds of a rebalance too.
            agreed = if all_there && status["members"] == members && status["idleMembers"] == idle {
                agreed + 1
            } else {
                0
            };
            Ok((agreed > 10).then_some(held))
        })
        .await;
        settled.map_err(|error| {
            error.context(format!("{:?} holds {:?}: {:#}", self.shape, self.held(), self.scaler.status()))
        })
    }

    /// Waits until the group has settled at a cap that the operator then keeps, and returns that cap.
    pub async fn until_at_rest(&self) -> Result<u32> {
        let mut since = (0, Instant::now());
        until("a cap that stands", async || {
            let (status, replicas) = (self.scaler.status(), self.worker.replicas());
            let members = replicas as usize * self.shape.listeners.len();
            if status["cap"] != replicas || status["members"] != members || since.0 != replicas {
                since = (replicas, Instant::now());
            }
            Ok((since.1.elapsed() > 2 * A_WHILE).then_some(replicas))
        })
        .await
    }

    /// Waits until the scaler has brought the target to this cap, and checks that no pod is idle there.
    pub async fn rests_at(&self, cap: u32) -> Result<Vec<Vec<usize>>> {
        self.scaler.until_status(&format!("a cap of {cap}"), |status| status["cap"] == cap).await?;
        let held = self.until_settled(cap).await?;
        ensure!(
            held.iter().all(|pod| pod.iter().any(|&count| count > 0)),
            "a pod is idle: {:?} {held:?}",
            self.shape
        );
        ensure!(
            self.scaler.status()["cap"] == cap,
            "the cap did not stay at {cap}: {:#}",
            self.scaler.status()
        );
        Ok(held)
    }
}

fn member(
    kafka: &Kafka,
    jvm: Option<&Jvm>,
    shape: &Shape,
    group: &str,
    topics: Vec<String>,
) -> Result<Member> {
    let jvm = || jvm.expect("Java members need a JVM");
    Ok(match shape.client {
        Client::Librdkafka => {
            let (assignor, kip_848) = (Some(shape.assignor), shape.kip_848);
            Member::Librdkafka(kafka.consumer(&ConsumerOptions {
                topics,
                assignor,
                kip_848,
                ..ConsumerOptions::new(group, &[])
            })?)
        }
        Client::Java => Member::Java(jvm().consumer(group, &topics, shape.assignor, shape.kip_848)?),
        Client::Streams { join } => Member::Java(jvm().streams(group, &topics, join)?),
    })
}
