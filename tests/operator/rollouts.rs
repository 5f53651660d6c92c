//! Telling a rollout from a restart, from a pod that is slow to go, and from a target that is made anew.

use anyhow::{Context, Result};
use harness::kafka::{ConsumerOptions, unique};
use harness::kubernetes::{merged, until};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::targets::define_fleets;
use crate::world::{A_WHILE, World, lag_per_replica, sleepy};

#[tokio::test]
async fn a_target_that_is_made_anew_at_zero_is_adopted_even_while_no_operator_runs() -> Result<()> {
    let world = World::new("anew", 2, 1000).await?;
    let mut operator = world.ns.operator().await?;
    let (first, scaler) = world.scaled(1, lag_per_replica(10)).await?;
    scaler.until_status("2 replicas", |status| status["currentReplicas"] == 2).await?;

    first.delete().await?;
    let second = world.ns.deployment("worker", 0).await?;
    second.until_replicas(2).await?;
    second.scale(0).await?;
    scaler.until_reason("StoppedByUser").await?;

    operator.stop().await?;
    second.delete().await?;
    let third = world.ns.deployment("worker", 0).await?;
    operator.restart().await?;
    third.until_replicas(2).await
}

/// A group does not go to sleep during a rollout, which is what makes one visible here.
#[tokio::test]
async fn a_stateful_sets_terminating_pod_is_no_rollout() -> Result<()> {
    let world = World::new("terminating", 2, 0).await?;
    let worker = world.ns.stateful_set("worker", 2).await?;
    let (pods, hold) =
        (world.ns.api("v1", "Pod"), |it: Value| Patch::Merge(json!({"metadata": {"finalizers": it}})));
    let held = hold(json!(["example.com/slow"]));
    until("a pod", async || Ok(pods.patch("worker-1", &PatchParams::default(), &held).await.ok())).await?;
    worker.scale(1).await?;
    worker
        .until("a pod that lingers", |it| {
            it["status"]["replicas"] == 2 && it["status"]["updatedReplicas"] == 1
        })
        .await?;

    let _operator = world.ns.operator().await?;
    let _scaler =
        world.scaler("worker", merged(sleepy(), json!({"scaleTargetRef": {"kind": "StatefulSet"}}))).await?;
    let slept = worker.until_replicas(0).await;
    pods.patch("worker-1", &PatchParams::default(), &hold(Value::Null)).await?;
    slept
}

/// The test plays the part of Argo Rollouts' controller, with the fields that it writes.
#[tokio::test]
async fn a_rollout_whose_template_is_in_another_workload_is_seen_to_roll_and_to_change() -> Result<()> {
    let (world, group) = (World::new("argo", 2, 0).await?, format!("{}.example", unique("argo")));
    define_fleets(&world.ns, &group).await?;
    let rules = json!([{"apiGroups": [group], "resources": ["fleets", "fleets/scale"], "verbs": ["get", "list", "watch", "patch"]}]);
    world.ns.grant("fleets", rules).await?;
    let target = json!({"apiVersion": format!("{group}/v1"), "kind": "Fleet"});
    let manifest = merged(
        target.clone(),
        json!({
            "metadata": {"name": "worker"},
            "spec": {"size": 1, "workloadRef": {"kind": "Deployment", "name": "template"}},
            "status": {"size": 1, "replicas": 1, "currentPodHash": "a"},
        }),
    );
    let rollout =
        until("the kind to be served", async || Ok(world.ns.track(manifest.clone()).await.ok())).await?;
    let mut operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", merged(sleepy(), json!({"scaleTargetRef": target}))).await?;
    scaler.until_ready().await?;
    tokio::time::sleep(A_WHILE).await;
    operator.until_decided("worker", operator.until_decided("worker", 0).await?).await?;
    assert_eq!(rollout.latest()["spec"]["size"], 1);

    rollout.patch(json!({"status": {"updatedReplicas": 1}})).await?;
    rollout.until("a sleep", |it| it["spec"]["size"] == 0).await?;
    operator.restart().await?;
    operator.until_decided("worker", 0).await?;
    scaler.delete().await?;
    rollout.until("a pod", |it| it["spec"]["size"] == 1).await?;

    let scaler = world.scaler("worker", merged(sleepy(), json!({"scaleTargetRef": target}))).await?;
    scaler.until_status("a sleep", |status| status["currentReplicas"] == 0).await?;
    rollout.patch(json!({"status": {"currentPodHash": "b"}})).await?;
    operator.until_logged("the pod template has changed").await.map(drop)
}

#[tokio::test]
async fn a_pods_speed_outlives_a_stop_of_the_operator_and_a_restart_of_the_pods() -> Result<()> {
    let world = World::new("speed", 1, 100_000).await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let options =
        ConsumerOptions { speed: Some(50.0), ..ConsumerOptions::new(&world.group, &[&world.topic]) };
    let kafka = world.kafka.clone();
    let _pods = world.ns.run_pods(&worker, move |_| kafka.consumer(&options));
    let mut operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", json!({})).await?;
    until("a speed", async || operator.metric("cgscaler_pod_capacity", &[]).await).await?;

    operator.stop().await?;
    scaler.catch_up().await?;
    let before = scaler.status()["learned"].take();
    before["groups"][0]["capacity"].as_f64().context("the speed was not stored")?;

    let stamp = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "2027-01-04T12:00:00Z"}});
    worker.patch(json!({"spec": {"template": {"metadata": stamp}}})).await?;
    worker.until_ready(1).await?;
    operator.restart().await?;
    let after =
        scaler.until_status("the new pod", |it| it["learned"]["template"] != before["template"]).await?;
    assert!(after["podCapacity"].is_number(), "{after:#}");
    assert_eq!(after["learned"]["groups"][0]["revision"], before["groups"][0]["revision"]);
    Ok(())
}
