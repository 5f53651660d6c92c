//! Floors that come from a schedule, from an HPA, or from being awake.

use anyhow::Result;
use harness::kubernetes::merged;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::world::{World, assert_has, hpa, lag_per_replica, sleepy};

const ZONE: &str = "Asia/Kathmandu";

/// A daily schedule between two times that are given in minutes from now.
fn schedule(start: i64, end: i64, replicas: u32) -> Result<Value> {
    let cron = |minutes| {
        let local = (Timestamp::now() + SignedDuration::from_mins(minutes)).in_tz(ZONE)?;
        anyhow::Ok(format!("{} {} * * *", local.minute(), local.hour()))
    };
    Ok(json!({"start": cron(start)?, "end": cron(end)?, "timeZone": ZONE, "minReplicas": replicas}))
}

#[tokio::test]
async fn a_schedule_wakes_a_group_at_its_local_time_and_the_cap_still_holds() -> Result<()> {
    let world = World::new("schedule", 4, 0).await?;
    let _operator = world.ns.operator().await?;
    let (worker, scaler) =
        world.scaled(1, merged(sleepy(), json!({"schedules": [schedule(-90, -30, 2)?]}))).await?;
    worker.until_replicas(0).await?;

    scaler.change(json!({"schedules": [schedule(1, 60, 3)?]})).await?;
    worker.until_replicas(3).await?;
    assert_has(&scaler.until_reason("Schedule").await?, ZONE);
    scaler.change(json!({"schedules": [schedule(-5, 60, 9)?]})).await?;
    worker.until_replicas(4).await?;
    scaler.change(json!({"schedules": [schedule(-60, -1, 9)?]})).await?;
    worker.until_replicas(0).await?;
    assert_eq!(worker.counts().await?[..4], [1, 0, 3, 4]);
    Ok(())
}

#[tokio::test]
async fn the_floor_of_an_awake_group_does_not_keep_it_from_sleeping() -> Result<()> {
    let world = World::new("awake", 4, 0).await?;
    let _operator = world.ns.operator().await?;
    let (worker, _scaler) = world.scaled(3, merged(sleepy(), json!({"minAwakeReplicas": 3}))).await?;
    worker.until_replicas(0).await?;
    world.kafka.produce(&world.topic, 0, 1).await?;
    worker.until_replicas(3).await?;
    assert_eq!(worker.counts().await?, [3, 0, 3]);
    Ok(())
}

/// The sandbox has no metrics, so the HPA's own minimum is its signal.
#[tokio::test]
async fn an_hpa_that_targets_the_scaler_sets_its_floor_within_its_limits_and_is_no_rival() -> Result<()> {
    let world = World::new("signal", 6, 0).await?;
    let _operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(1, merged(lag_per_replica(10), json!({"maxReplicas": 4}))).await?;
    scaler.until_ready().await?;
    let scale = scaler.api.get_scale("worker").await?.status.unwrap_or_default();
    assert_eq!((scale.replicas, scale.selector.as_deref()), (1, Some("app=worker")));

    let target = json!({"apiVersion": "cgscaler.io/v1alpha1", "kind": "ConsumerGroupScaler"});
    let signal = hpa(&world.ns, "cpu", json!({"scaleTargetRef": target, "minReplicas": 3})).await?;
    worker.until_replicas(3).await?;
    signal.patch(json!({"spec": {"minReplicas": 9}})).await?;
    scaler.until("a floor of 9", |it| it["spec"]["minReplicas"] == 9).await?;
    worker.until_replicas(4).await?;
    scaler.change(json!({"maxReplicas": null})).await?;
    worker.until_replicas(6).await?;
    scaler.until_ready().await?;
    assert_eq!(worker.counts().await?, [1, 3, 4, 6]);
    Ok(())
}
