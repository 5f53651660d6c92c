//! Which pods a step down removes. The ReplicaSet's controller is the real one.

use std::collections::BTreeSet;

use anyhow::Result;
use harness::kafka::{Consumer, ConsumerOptions};
use harness::kubernetes::{Kubelet, Workload, merged, until};
use serde_json::json;

use crate::world::{World, one_per_partition};

type Pods = Kubelet<(String, Consumer)>;

/// Runs a slow consumer in each pod, and waits until all are members. It is `named` after its pod, or not.
async fn run(world: &World, worker: &Workload, named: bool) -> Result<Pods> {
    let (kafka, options) = (world.kafka.clone(), ConsumerOptions::new(&world.group, &[&world.topic]));
    let pods = world.ns.run_pods(worker, move |pod| {
        let options =
            ConsumerOptions { client_id: named.then(|| pod.into()), speed: Some(1.0), ..options.clone() };
        Ok((pod.to_owned(), kafka.consumer(&options)?))
    });
    let replicas = worker.replicas() as usize;
    worker.until_ready(replicas as u32).await?;
    until("every pod to be a member", async || {
        let members = world.kafka.members(&world.group).await?.len();
        let partitions = world.kafka.partitions(&world.topic).await? as usize;
        let is_settled = members == replicas && world.kafka.is_stable(&world.group).await?;
        Ok((is_settled && holders(&pods, |_| true).len() == partitions).then_some(()))
    })
    .await?;
    Ok(pods)
}

/// The pods that hold one of these partitions.
fn holders(pods: &Pods, is_one: impl Fn(u32) -> bool) -> BTreeSet<String> {
    let holds = |consumer: &Consumer| consumer.holds().iter().any(|(_, partition)| is_one(*partition));
    pods.each(|(name, consumer)| holds(consumer).then(|| name.clone())).into_iter().flatten().collect()
}

async fn survivors(pods: &Pods, count: usize) -> Result<BTreeSet<String>> {
    let names = async || Ok(Some(pods.each(|(name, _)| name.clone())).filter(|names| names.len() == count));
    Ok(until(&format!("{count} pods"), names).await?.into_iter().collect())
}

#[tokio::test]
async fn cutting_nine_pods_to_three_partitions_removes_the_six_idle_ones() -> Result<()> {
    let world = World::new("idle", 3, 0).await?;
    let worker = world.ns.deployment("worker", 9).await?;
    let pods = run(&world, &worker, true).await?;
    let _operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", merged(one_per_partition(), json!({"mode": "Observe"}))).await?;
    scaler.until_status("6 idle members", |status| status["idleMembers"] == 6).await?;
    let working = holders(&pods, |_| true);

    scaler.change(json!({"mode": "Auto"})).await?;
    assert_eq!(survivors(&pods, 3).await?, working);
    Ok(())
}

#[tokio::test]
async fn pods_that_hold_uncommitted_records_go_last() -> Result<()> {
    let world = World::new("jobs", 6, 0).await?;
    let worker = world.ns.deployment("worker", 6).await?;
    let pods = run(&world, &worker, true).await?;
    for partition in [1, 4] {
        world.kafka.produce(&world.topic, partition, 1000).await?;
    }
    let _operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", one_per_partition()).await?;
    scaler.until_status("the backlog", |status| status["lag"].as_u64() > Some(1000)).await?;
    let busy = holders(&pods, |partition| [1, 4].contains(&partition));

    scaler.change(json!({"maxReplicas": 2})).await?;
    assert_eq!(survivors(&pods, 2).await?, busy);
    Ok(())
}

#[tokio::test]
async fn a_step_down_goes_ahead_where_no_pod_is_matched_or_none_may_be_patched() -> Result<()> {
    for named in [false, true] {
        let world = World::new("unmarked", 1, 0).await?;
        if named {
            world.ns.revoke("pods", "patch").await?;
        }
        let worker = world.ns.deployment("worker", 3).await?;
        let _pods = run(&world, &worker, named).await?;
        let operator = world.ns.operator_with(&["--log-level=debug"]).await?;
        let _scaler = world.scaler("worker", one_per_partition()).await?;
        worker.until_replicas(1).await?;
        assert_eq!(operator.log().contains("Kubernetes chooses which pods"), named);
    }
    Ok(())
}
