//! Restarts, deletions, and specs that come to mean something else.

use anyhow::Result;
use harness::kafka::unique;
use harness::kubernetes::{Launch, Namespace, Operator, merged};
use serde_json::json;

use crate::world::{A_WHILE, World, assert_has, lag_per_replica, one_per_partition};

#[tokio::test]
async fn a_restart_keeps_what_was_learned_and_does_not_scale_down() -> Result<()> {
    let world = World::new("restart", 4, 40).await?;
    let mut operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(1, lag_per_replica(10)).await?;
    let before = scaler.until_status("4 replicas", |status| status["currentReplicas"] == 4).await?;

    operator.kill().await?;
    world.kafka.set_commits(&world.group, &world.topic, &[10; 4]).await?;
    operator.restart().await?;
    let after = scaler.until_status("no lag", |status| status["lag"] == 0).await?;
    operator.keeps(&worker, 4, A_WHILE).await?;
    assert_eq!(after["reason"], "ScaleDownDelay");
    assert_eq!(after["rescales"], before["rescales"]);
    assert_eq!(after["learned"]["groups"][0]["topics"], json!({&world.topic: 4}));
    assert_eq!(after["conditions"][0], before["conditions"][0]);
    Ok(())
}

#[tokio::test]
async fn a_sleep_is_stored_before_it_starts_and_survives_a_restart() -> Result<()> {
    let world = World::new("nap", 2, 0).await?;
    let mut operator = world.ns.operator().await?;
    let (worker, scaler) = world.asleep().await?;

    // One etcd numbers the versions of both.
    let first = |versions: Vec<serde_json::Value>, test: fn(&serde_json::Value) -> bool| {
        versions.into_iter().find(test)?["metadata"]["resourceVersion"].as_str()?.parse::<u64>().ok()
    };
    let stored = first(scaler.versions(), |it| it["status"]["learned"]["asleepSince"].is_string());
    assert!(stored.is_some() && stored < first(worker.versions(), |it| it["spec"]["replicas"] == 0));

    operator.restart().await?;
    operator.keeps(&worker, 0, A_WHILE).await?;
    world.kafka.produce(&world.topic, 1, 1).await?;
    worker.until_replicas(1).await
}

#[tokio::test]
async fn deleting_a_scaler_wakes_a_target_that_it_put_to_sleep_but_not_one_that_a_person_stopped()
-> Result<()> {
    let world = World::new("orphan", 2, 0).await?;
    let operator = world.ns.operator().await?;
    let stopped = world.ns.deployment("stopped", 1).await?;
    let other = world.scaler("stopped", lag_per_replica(10)).await?;
    other.until_ready().await?;
    stopped.scale(0).await?;
    other.until_reason("StoppedByUser").await?;
    let (worker, scaler) = world.asleep().await?;

    other.delete().await?;
    scaler.delete().await?;
    worker.until_replicas(1).await?;
    operator.until_logged("/stopped was deleted").await?;
    stopped.stays_at(0, A_WHILE).await
}

#[tokio::test]
async fn a_target_that_is_replaced_in_the_spec_is_woken_even_across_a_restart() -> Result<()> {
    let world = World::new("retarget", 2, 0).await?;
    let mut operator = world.ns.operator().await?;
    let (first, scaler) = world.asleep().await?;
    let second = world.ns.deployment("second", 1).await?;

    scaler.change(json!({"scaleTargetRef": {"name": "second"}})).await?;
    first.until_replicas(1).await?;
    second.until_replicas(0).await?;

    operator.stop().await?;
    scaler.change(json!({"scaleTargetRef": {"name": "third"}})).await?;
    operator.restart().await?;
    second.until_replicas(1).await?;
    scaler.until_reason("TargetNotFound").await?;
    assert!(scaler.status()["learned"].is_null());
    Ok(())
}

#[tokio::test]
async fn another_group_inherits_neither_the_topics_nor_the_sleep() -> Result<()> {
    let world = World::new("regroup", 2, 0).await?;
    let _operator = world.ns.operator().await?;
    let (worker, scaler) = world.asleep().await?;

    scaler.change(json!({"consumerGroup": unique("fresh")})).await?;
    worker.until_replicas(1).await?;
    scaler.until_condition("Ready", false, "GroupNotFound").await?;
    let learned = scaler.status()["learned"].to_string();
    assert!(!learned.contains(&world.topic) && !learned.contains("commitsAtRisk"), "{learned}");
    Ok(())
}

#[tokio::test]
async fn a_scaler_that_leaves_the_selector_has_its_target_woken_until_another_release_takes_it() -> Result<()>
{
    let world = World::new("shard", 2, 0).await?;
    let first = world.ns.operator_with(&["--selector=shard!=b"]).await?;
    let (worker, scaler) = world.asleep().await?;

    scaler.patch(json!({"metadata": {"labels": {"shard": "b"}}})).await?;
    first.until_logged("no longer selected").await?;
    worker.until_replicas(1).await?;
    let _second = world.ns.operator_with(&["--selector=shard=b"]).await?;
    worker.until_replicas(0).await?;
    assert_eq!(first.metric("cgscaler_scalers", &[]).await?, Some(0.0));

    world.kafka.produce(&world.topic, 0, 1).await?;
    worker.until_replicas(1).await
}

#[tokio::test]
async fn across_all_namespaces_only_selected_scalers_run_though_any_can_be_a_rival() -> Result<()> {
    let world = World::new("fleet", 3, 0).await?;
    let elsewhere = Namespace::new("fleet").await?;
    let spec = merged(one_per_partition(), json!({"consumerGroup": world.group}));
    let (contested, unselected) = world.scaled(1, spec.clone()).await?;
    let newer =
        world.scaler("x-newer", merged(spec.clone(), json!({"scaleTargetRef": {"name": "worker"}}))).await?;
    let (namesake, selected) =
        (elsewhere.deployment("worker", 1).await?, elsewhere.scaler("worker", spec).await?);
    for scaler in [&newer, &selected] {
        scaler.patch(json!({"metadata": {"labels": {"fleet": world.group}}})).await?;
    }
    let flags = vec![format!("--selector=fleet={}", world.group)];
    let _operator = Operator::start(Launch { flags, as_admin: true, ..Launch::default() }).await?;

    namesake.until_replicas(3).await?;
    assert_has(&newer.until_reason("RivalAutoscaler").await?, "ConsumerGroupScaler worker");
    assert_eq!(contested.counts().await?, [1]);
    assert!(unselected.status().is_null());
    Ok(())
}

#[tokio::test]
async fn a_namespace_without_a_role_is_named_and_stalls_no_other() -> Result<()> {
    let world = World::new("partial", 3, 0).await?;
    let closed = unique("closed");
    let operator =
        world.ns.operator_with(&["--watch-namespaces", &format!("{closed},{}", world.ns.name)]).await?;
    let (worker, _scaler) = world.scaled(1, one_per_partition()).await?;

    worker.until_replicas(3).await?;
    assert_has(&operator.until_logged(&format!("{closed}/consumergroupscalers")).await?, "forbidden");
    Ok(())
}
