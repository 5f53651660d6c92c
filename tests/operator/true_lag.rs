//! Lag that a consumer can act on, and groups that no rescale would help.

use anyhow::Result;
use harness::kafka::{ConsumerOptions, unique};
use harness::kubernetes::{merged, until};
use serde_json::json;

use crate::world::{A_WHILE, World, assert_has, lag_per_replica};

#[tokio::test]
async fn an_open_transaction_is_no_lag_until_it_commits() -> Result<()> {
    let world = World::new("open", 2, 400).await?;
    world.kafka.set_commits(&world.group, &world.topic, &[200, 200]).await?;
    let operator = world.ns.operator().await?;
    let transaction = world.kafka.transaction().await?;
    transaction.produce(&world.topic, 0, 1463).await?;
    transaction.produce(&world.topic, 1, 1463).await?;
    let rows = world.kafka.describe(&world.group).await?;
    assert_eq!(rows.iter().map(|row| row.log_end).collect::<Vec<_>>(), [Some(1663); 2]);

    let (worker, scaler) = world.scaled(1, lag_per_replica(10)).await?;
    assert_eq!(scaler.until_ready().await?["lag"], 0);
    operator.keeps(&worker, 1, A_WHILE).await?;
    transaction.commit().await?;
    worker.until_replicas(2).await
}

#[tokio::test]
async fn without_a_commit_lag_runs_from_the_log_start_or_not_at_all() -> Result<()> {
    let world = World::new("uncommitted", 2, 2000).await?;
    world.kafka.delete_records(&world.topic, 0, 1000).await?;
    world.kafka.delete_records(&world.topic, 1, 1000).await?;
    let operator = world.ns.operator().await?;
    let spec = json!({"consumerGroup": unique("new"), "topics": [world.topic], "offsetReset": "earliest"});
    let (worker, scaler) = world.scaled(1, merged(lag_per_replica(10), spec.clone())).await?;
    scaler.until_status("no lag", |status| status["lag"] == 0).await?;

    world.kafka.produce_evenly(&world.topic, 30).await?;
    worker.until_replicas(2).await?;
    let lag = async || Ok(operator.metric("cgscaler_lag_messages", &[]).await?.filter(|&lag| lag == 30.0));
    until("the records that remain", lag).await?;

    let _other = world.ns.deployment("latest", 1).await?;
    let latest = world.scaler("latest", merged(spec, json!({"offsetReset": "latest"}))).await?;
    latest.until_status("no lag", |status| status["lag"] == 0).await.map(drop)
}

#[tokio::test]
async fn retention_is_reported_before_it_takes_unread_records_and_what_it_took_is_no_lag() -> Result<()> {
    let world = World::new("retention", 1, 1000).await?;
    world.kafka.set_commits(&world.group, &world.topic, &[100]).await?;
    let _operator = world.ns.operator().await?;
    let (_worker, scaler) =
        world.scaled(1, merged(lag_per_replica(10), json!({"offsetReset": "earliest"}))).await?;
    assert_eq!(scaler.until_ready().await?["lag"], 900);

    world.kafka.delete_records(&world.topic, 0, 80).await?;
    assert_has(&scaler.until_condition("ConsumersHealthy", false, "RetentionRisk").await?, &world.topic);
    world.kafka.delete_records(&world.topic, 0, 1000).await?;
    assert_has(&scaler.until_condition("ConsumersHealthy", false, "RetentionLoss").await?, "900 records");
    assert_eq!(scaler.status()["lag"], 0);
    Ok(())
}

#[tokio::test]
async fn a_topic_that_the_group_has_left_counts_for_neither_lag_nor_cap() -> Result<()> {
    let world = World::new("left", 2, 0).await?;
    let former = world.kafka.topic("former", 9).await?;
    world.kafka.set_commits(&world.group, &former, &[0; 9]).await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let pods = world.consume(&worker);
    until("an assignment", async || Ok((pods.each(|pod| pod.holds().len()) == [2]).then_some(()))).await?;
    let operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", lag_per_replica(10)).await?;

    scaler.until_ready().await?;
    world.kafka.produce_evenly(&former, 900).await?;
    operator.keeps(&worker, 1, 2 * A_WHILE).await?;
    let status = scaler.status();
    assert_eq!([&status["lag"], &status["cap"]], [0, 2]);
    assert_eq!(worker.counts().await?, [1]);
    Ok(())
}

#[tokio::test]
async fn consumers_that_call_assign_show_their_lag_and_keep_their_pods() -> Result<()> {
    let world = World::new("manual", 4, 4000).await?;
    let (kafka, worker) = (world.kafka.clone(), world.ns.deployment("worker", 1).await?);
    let options = ConsumerOptions::new(&world.group, &[&world.topic]);
    let options = ConsumerOptions { assign: Some(vec![0, 1, 2, 3]), speed: Some(5.0), ..options };
    let _pods = world.ns.run_pods(&worker, move |_| kafka.consumer(&options));
    worker.until_ready(1).await?;
    let operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", lag_per_replica(10)).await?;

    assert_has(&scaler.until_condition("ScalingActive", false, "ManualAssignment").await?, "assign()");
    assert!(scaler.status()["lag"].as_u64() > Some(3000));
    operator.keeps(&worker, 1, 2 * A_WHILE).await?;
    assert_eq!(worker.counts().await?, [1]);
    Ok(())
}

#[tokio::test]
async fn members_that_never_commit_keep_their_pods() -> Result<()> {
    tokio::try_join!(never_commit("latest"), never_commit("earliest")).map(drop)
}

async fn never_commit(reset: &str) -> Result<()> {
    let (world, group) = (World::new("never", 4, 0).await?, unique("never"));
    let (kafka, worker) = (world.kafka.clone(), world.ns.deployment("worker", 2).await?);
    let options = ConsumerOptions { commit_interval: None, ..ConsumerOptions::new(&group, &[&world.topic]) };
    let pods = world.ns.run_pods(&worker, move |_| kafka.consumer(&options));
    let _traffic = world.kafka.traffic(&world.topic, 20.0).await?;
    until("both to read", async || Ok((pods.each(|pod| pod.handled_count() > 0) == [true; 2]).then_some(())))
        .await?;
    let operator = world.ns.operator().await?;

    let spec = json!({"consumerGroup": group, "offsetReset": reset, "behavior": {"scaleDownDelay": "15s"}});
    let scaler = world.scaler("worker", merged(lag_per_replica(10), spec)).await?;
    scaler.until_condition("ScalingActive", false, "NoCommits").await?;
    operator.keeps(&worker, 2, 2 * A_WHILE).await?;
    assert_eq!(worker.counts().await?, [2]);
    Ok(())
}

#[tokio::test]
async fn an_excluded_topic_counts_for_neither_lag_nor_cap() -> Result<()> {
    let world = World::new("excluded", 2, 10).await?;
    let dead = format!("{}.dead-letters", world.topic);
    world.kafka.create_topic(&dead, 6).await?;
    world.kafka.set_commits(&world.group, &dead, &[0; 6]).await?;
    world.kafka.produce_evenly(&dead, 600).await?;
    let _operator = world.ns.operator().await?;
    let (_worker, scaler) = world.scaled(1, json!({"mode": "Observe"})).await?;
    scaler.until_status("both topics", |status| status["lag"] == 610).await?;

    scaler.change(json!({"excludeTopics": ["unknown", "*.dead-letters"]})).await?;
    let status = scaler.until_status("one topic", |status| status["lag"] == 10).await?;
    assert_eq!([&status["partitions"], &status["cap"]], [2, 2]);
    scaler.until_ready().await.map(drop)
}
