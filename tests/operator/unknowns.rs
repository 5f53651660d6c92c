//! What cannot be read gives a condition that names it, and never fewer replicas.

use anyhow::Result;
use harness::kafka::unique;
use harness::kubernetes::merged;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::world::{A_WHILE, NoBroker, World, assert_has, one_per_partition};

/// Would go down at once if it took what it cannot see for no lag.
fn eager(spec: Value) -> Value {
    merged(json!({"goal": {"lagPerReplica": 10}, "behavior": {"scaleDownDelay": "0s"}}), spec)
}

#[tokio::test]
async fn a_mistyped_group_keeps_its_pods() -> Result<()> {
    let world = World::new("typo", 2, 0).await?;
    let operator = world.ns.operator().await?;
    let group = unique("mistyped");
    let (worker, scaler) = world.scaled(20, eager(json!({"consumerGroup": group}))).await?;

    assert_has(&scaler.until_condition("Ready", false, "GroupNotFound").await?, &group);
    operator.keeps(&worker, 20, A_WHILE).await?;
    assert!(scaler.status()["lag"].is_null() && scaler.status()["cap"].is_null());
    Ok(())
}

#[tokio::test]
async fn a_listed_topic_that_is_missing_is_named_and_not_created() -> Result<()> {
    let world = World::new("absent", 2, 0).await?;
    let operator = world.ns.operator().await?;
    let missing = unique("missing");
    let (worker, scaler) = world.scaled(4, eager(json!({"topics": [world.topic, missing]}))).await?;

    assert_has(&scaler.until_condition("Ready", false, "TopicNotFound").await?, &missing);
    operator.keeps(&worker, 4, A_WHILE).await?;
    assert_eq!(world.kafka.partitions(&missing).await?, 0);

    world.kafka.create_topic(&missing, 2).await?;
    scaler.until_ready().await.map(drop)
}

#[tokio::test]
async fn brokers_that_refuse_or_hang_hold_their_own_target_and_no_other() -> Result<()> {
    let world = World::new("away", 3, 0).await?;
    let (refusing, silent) = (NoBroker::new()?, TcpListener::bind("127.0.0.1:0").await?);
    let operator = world.ns.operator().await?;
    let mut broken = Vec::new();
    for (name, address) in [("refused", refusing.address()), ("hung", silent.local_addr()?.to_string())] {
        let spec = eager(json!({"kafka": {"bootstrapServers": [address]}}));
        broken.push((world.ns.deployment(name, 5).await?, world.scaler(name, spec).await?, address));
    }

    let (worker, _scaler) = world.scaled(1, one_per_partition()).await?;
    worker.until_replicas(3).await?;
    for (target, scaler, address) in &broken {
        assert_has(&scaler.until_condition("Ready", false, "BrokersUnreachable").await?, address);
        assert_eq!(scaler.condition("ConsumersHealthy")["status"], "Unknown");
        assert_eq!(target.counts().await?, [5]);
    }
    world.kafka.grow_topic(&world.topic, 4).await?;
    worker.until_replicas(4).await?;
    assert_eq!([operator.get("/healthz").await?.0, operator.get("/readyz").await?.0], [200; 2]);
    assert_eq!(operator.metric("cgscaler_lag_messages", &[r#"name="refused""#]).await?, None);
    for (type_, value) in [("Ready", Some(0.0)), ("ConsumersHealthy", None)] {
        assert_eq!(operator.metric("cgscaler_condition", &[r#"name="refused""#, type_]).await?, value);
    }
    assert!(
        operator.metric("cgscaler_errors_total", &[r#"name="refused""#, "BrokersUnreachable"]).await?
            > Some(0.0)
    );
    Ok(())
}

#[tokio::test]
async fn the_fallback_raises_a_low_count_and_keeps_a_high_one() -> Result<()> {
    let (world, nowhere) = (World::new("fallback", 1, 0).await?, NoBroker::new()?);
    let operator = world.ns.operator().await?;
    let spec = merged(nowhere.spec(), json!({"fallback": {"after": "2s", "replicas": 3}}));
    let (low, scaler) = world.scaled(1, spec.clone()).await?;
    let (high, other) = (world.ns.deployment("high", 5).await?, world.scaler("high", spec).await?);

    low.until_replicas(3).await?;
    scaler.until_reason("Fallback").await?;
    other.until_condition("Ready", false, "BrokersUnreachable").await?;
    operator.keeps(&high, 5, A_WHILE).await
}
