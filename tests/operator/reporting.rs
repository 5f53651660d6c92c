//! Logs, events, metrics and the status.

use std::time::Duration;

use anyhow::{Context, Result};
use harness::kubernetes::{Namespace, merged, until};
use serde_json::{Value, json};

use crate::world::{A_WHILE, World, assert_has, lag_per_replica, one_per_partition};

#[tokio::test]
async fn a_rescale_is_one_plain_line_and_a_decision_that_stands_adds_none() -> Result<()> {
    let world = World::new("text", 3, 12).await?;
    let operator = world.ns.operator().await?;
    let (worker, _scaler) = world.scaled(6, one_per_partition()).await?;

    let line = operator.until_logged(" 6 -> 3 ").await?;
    assert_has(
        &line,
        &format!("INFO  {}/worker 6 -> 3 replicas: the group has only 3 partitions", world.ns.name),
    );
    assert_has(&line, "[reason=PartitionCap lag=12 cap=3]");
    operator.keeps(&worker, 3, A_WHILE).await?;
    assert!(operator.lines_with("/worker").len() <= 2);
    assert!(!operator.log().contains('\x1b'));
    Ok(())
}

#[tokio::test]
async fn in_json_a_rescale_has_its_numbers_as_fields() -> Result<()> {
    let world = World::new("json", 3, 12).await?;
    let operator = world.ns.operator_with(&["--log-format=json"]).await?;
    let _scaled = world.scaled(6, one_per_partition()).await?;

    let entry: Value = serde_json::from_str(&operator.until_logged(" 6 -> 3 ").await?)?;
    assert_eq!([&entry["from"], &entry["to"], &entry["lag"], &entry["cap"]], [6, 3, 12, 3]);
    let scaler = format!("{}/worker", world.ns.name);
    assert_eq!([&entry["level"], &entry["scaler"], &entry["reason"]], ["INFO", &scaler, "PartitionCap"]);
    operator.log().lines().try_for_each(|line| Ok(serde_json::from_str::<Value>(line).map(drop)?))
}

#[tokio::test]
async fn a_groups_name_cannot_forge_a_line() -> Result<()> {
    let ns = Namespace::new("forge").await?;
    let operator = ns.operator().await?;
    let _worker = ns.deployment("worker", 1).await?;
    let _scaler = ns.scaler("worker", json!({"consumerGroup": "a\nforged\x1b[2J"})).await?;

    assert_has(&operator.until_logged("forged").await?, &format!("{}/worker stays at 1 replica", ns.name));
    assert!(!operator.log().contains('\x1b'));
    Ok(())
}

#[tokio::test]
async fn each_rescale_has_an_event_with_its_own_numbers() -> Result<()> {
    let world = World::new("events", 8, 0).await?;
    let _operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(2, merged(one_per_partition(), json!({"maxReplicas": 4}))).await?;
    worker.until_replicas(4).await?;
    scaler.change(json!({"maxReplicas": 7})).await?;

    let events =
        until("two events", async || Ok(Some(scaler.events().await?).filter(|it| it.len() > 1))).await?;
    let status = scaler.until_status("7 replicas", |status| status["currentReplicas"] == 7).await?;
    for (index, step) in ["2 -> 4", "4 -> 7"].into_iter().enumerate() {
        let message = status["rescales"][index]["message"].as_str().context("a rescale in the status")?;
        assert_eq!(events[index].note, Some(format!("{step} replicas: {message}")));
        assert_eq!(events[index].reason.as_deref(), Some("MaxReplicas"));
    }
    Ok(())
}

#[tokio::test]
async fn an_event_that_is_refused_fails_nothing() -> Result<()> {
    let world = World::new("muted", 3, 0).await?;
    world.ns.revoke("events", "create").await?;
    let operator = world.ns.operator_with(&["--log-level=debug"]).await?;
    let (_worker, scaler) = world.scaled(6, one_per_partition()).await?;

    operator.until_logged("could not publish an event").await?;
    assert_eq!(scaler.until_ready().await?["currentReplicas"], 3);
    Ok(())
}

#[tokio::test]
async fn metrics_show_a_scalers_numbers_and_go_with_it() -> Result<()> {
    let world = World::new("metrics", 3, 12).await?;
    let operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(6, json!({})).await?;
    scaler.until_status("3 replicas", |status| status["currentReplicas"] == 3).await?;

    let ours = format!(r#"namespace="{}",name="worker""#, world.ns.name);
    for (metric, label, value) in [
        ("cgscaler_lag_messages", "", 12.0),
        ("cgscaler_max_delay_seconds", "", 60.0),
        ("cgscaler_partitions", "", 3.0),
        ("cgscaler_cap_replicas", "", 3.0),
        ("cgscaler_current_replicas", "", 3.0),
        ("cgscaler_desired_replicas", "", 3.0),
        ("cgscaler_idle_members", "", 0.0),
        ("cgscaler_condition", r#"type="Ready",reason="Working""#, 1.0),
        ("cgscaler_rescales_total", r#"direction="down""#, 1.0),
        ("cgscaler_rescales_total", r#"direction="up""#, 0.0),
    ] {
        assert_eq!(operator.metric(metric, &[&ours, label]).await?, Some(value), "{metric}");
    }
    assert!(operator.metric("cgscaler_decisions_total", &[&ours, "PartitionCap"]).await? >= Some(1.0));
    for metric in ["cgscaler_leader", "cgscaler_scalers", "cgscaler_kafka_clients"] {
        assert_eq!(operator.metric(metric, &[]).await?, Some(1.0), "{metric}");
    }

    scaler.delete().await?;
    until("its series and its client to go", async || {
        let metrics = operator.metrics().await?;
        Ok((!metrics.contains(&ours) && metrics.contains("cgscaler_kafka_clients 0\n")).then_some(()))
    })
    .await?;
    assert_eq!(worker.counts().await?, [6, 3]);
    Ok(())
}

#[tokio::test]
async fn a_steady_scaler_writes_at_most_once_in_a_minute_while_its_numbers_move() -> Result<()> {
    let world = World::new("steady", 1, 0).await?;
    let operator = world.ns.operator().await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let pods = world.consume(&worker);
    let _traffic = world.kafka.traffic(&world.topic, 20.0).await?;
    until("records to be handled", async || {
        Ok((pods.each(|it| it.handled_count() > 40) == [true]).then_some(()))
    })
    .await?;
    let scaler = world.scaler("worker", lag_per_replica(100_000)).await?;
    scaler
        .until_status("all that it learns", |it| it["learned"]["groups"][0]["consumersPerPod"] == 1)
        .await?;

    let decisions = async || operator.metric("cgscaler_decisions_total", &["LagPerReplica"]).await;
    let (versions, decided) = (scaler.versions().len(), decisions().await?.context("a decision")?);
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert!(decisions().await? > Some(decided + 4.0));
    assert!(scaler.versions().len() <= versions + 1, "{:#}", json!(scaler.versions()[versions - 1..]));
    Ok(())
}

#[tokio::test]
async fn a_status_that_would_say_the_same_is_not_written_again() -> Result<()> {
    let ns = Namespace::new("same").await?;
    let mut operator = ns.operator().await?;
    let scaler = ns.scaler("worker", json!({"consumerGroup": "billing"})).await?;
    scaler.until_reason("TargetNotFound").await?;

    tokio::time::sleep(Duration::from_secs(1)).await;
    operator.restart().await?;
    until("a second report", async || Ok((operator.lines_with("is left alone").len() == 2).then_some(())))
        .await?;
    operator.until_decided("worker", operator.until_decided("worker", 0).await?).await?;
    assert_eq!(scaler.versions().len(), 2);
    Ok(())
}
