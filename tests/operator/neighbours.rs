//! Other things that set a target's replicas, and the modes that let a scaler stand aside.

use std::time::Duration;

use anyhow::Result;
use harness::kubernetes::{merged, until};
use serde_json::json;

use crate::world::{A_WHILE, World, assert_has, hpa, one_per_partition};

#[tokio::test]
async fn a_scaler_names_an_hpa_on_its_target_and_takes_over_when_that_goes() -> Result<()> {
    let world = World::new("hpa", 3, 0).await?;
    let rival = hpa(&world.ns, "keda-hpa-worker", json!({})).await?;
    let (worker, scaler) = world.scaled(6, one_per_partition()).await?;
    let _operator = world.ns.operator().await?;

    let message = scaler.until_condition("ScalingActive", false, "RivalAutoscaler").await?;
    assert_has(&message, "HorizontalPodAutoscaler keda-hpa-worker");
    assert_eq!(worker.counts().await?, [6]);

    rival.delete().await?;
    worker.until_replicas(3).await?;
    scaler.until_condition("ScalingActive", true, "FollowingDemand").await.map(drop)
}

#[tokio::test]
async fn observe_decides_beside_an_hpa_and_suspend_leaves_the_target_alone() -> Result<()> {
    let world = World::new("modes", 3, 0).await?;
    let rival = hpa(&world.ns, "worker", json!({})).await?;
    let (worker, scaler) = world.scaled(6, merged(one_per_partition(), json!({"mode": "Observe"}))).await?;
    let operator = world.ns.operator().await?;

    assert_eq!(scaler.until_ready().await?["desiredReplicas"], 3);
    scaler.until_condition("ScalingActive", false, "Observing").await?;
    operator.until_logged("would go from 6 to 3 replicas").await?;

    rival.delete().await?;
    scaler.change(json!({"mode": "Suspend"})).await?;
    scaler.until_condition("ScalingActive", false, "Suspended").await?;
    assert_eq!(scaler.condition("Ready")["status"], "True");
    operator.keeps(&worker, 6, A_WHILE).await?;

    scaler.change(json!({"mode": "Auto"})).await?;
    worker.until_replicas(3).await?;
    assert_eq!(worker.counts().await?, [6, 3]);
    Ok(())
}

#[tokio::test]
async fn of_two_scalers_the_older_wins_unless_it_only_observes() -> Result<()> {
    let world = World::new("twins", 4, 0).await?;
    let (worker, older) = world.scaled(1, merged(one_per_partition(), json!({"maxReplicas": 2}))).await?;
    // Ages are in whole seconds, and the name that sorts first would win a tie.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let same_target = json!({"scaleTargetRef": {"name": "worker"}});
    let newer = world.scaler("a-newer", merged(one_per_partition(), same_target)).await?;
    let _operator = world.ns.operator().await?;

    assert_has(
        &newer.until_condition("Ready", false, "RivalAutoscaler").await?,
        "ConsumerGroupScaler worker",
    );
    worker.until_replicas(2).await?;
    older.until_ready().await?;

    older.change(json!({"mode": "Observe"})).await?;
    worker.until_replicas(4).await?;
    assert_eq!(worker.counts().await?, [1, 2, 4]);
    Ok(())
}

#[tokio::test]
async fn a_tool_that_keeps_resetting_replicas_is_named_with_the_remedy() -> Result<()> {
    let world = World::new("gitops", 3, 0).await?;
    let operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(6, one_per_partition()).await?;
    for _ in 0..2 {
        worker.until_replicas(3).await?;
        assert!(scaler.status()["diagnoses"].is_null());
        worker.patch_as("argocd-controller", json!({"spec": {"replicas": 6}})).await?;
    }

    let message = scaler.until_diagnosis("ReplicasReset").await?;
    assert_has(&message, "field manager argocd-controller");
    assert_has(&message, "remove replicas from the manifest");
    operator.until_logged("waits to go from 6 to 3 replicas").await?;
    let warning = until("an event", async || {
        Ok(scaler.events().await?.into_iter().find(|event| event.reason.as_deref() == Some("ReplicasReset")))
    });
    assert_eq!(warning.await?.type_.as_deref(), Some("Warning"));
    worker.until_replicas(3).await
}

#[tokio::test]
async fn blue_and_green_workloads_of_one_group_divide_its_partitions() -> Result<()> {
    let world = World::new("colours", 6, 0).await?;
    let _operator = world.ns.operator().await?;
    let (blue, green) = (world.ns.deployment("blue", 6).await?, world.ns.deployment("green", 6).await?);
    let _pods = [&blue, &green].map(|workload| world.consume(workload));
    let (first, second) =
        (world.scaler("blue", one_per_partition()).await?, world.scaler("green", one_per_partition()).await?);

    blue.until_replicas(3).await?;
    green.until_replicas(3).await?;
    for (scaler, other) in [(&first, "Deployment green"), (&second, "Deployment blue")] {
        assert_has(&scaler.until_condition("ScalingLimited", true, "SharedGroup").await?, other);
        scaler.until_status("no idle member", |it| it["members"] == 6 && it["idleMembers"] == 0).await?;
    }

    second.delete().await?;
    green.delete().await?;
    blue.until_replicas(6).await
}
