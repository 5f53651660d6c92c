//! Work that the brokers barely show: it is not slept on, skipped or shown as none.

use std::time::Duration;

use anyhow::Result;
use harness::kafka::{Consumer, ConsumerOptions, unique};
use harness::kubernetes::{Kubelet, Scaler, Workload, merged, until};
use serde_json::{Value, json};

use crate::world::{A_WHILE, World, assert_has, lag_per_replica, one_per_partition, sleepy};

fn run(world: &World, worker: &Workload, options: ConsumerOptions) -> Kubelet<Consumer> {
    let kafka = world.kafka.clone();
    world.ns.run_pods(worker, move |_| kafka.consumer(&options))
}

fn options(world: &World) -> ConsumerOptions {
    ConsumerOptions::new(&world.group, &[&world.topic])
}

/// Consumers that take this many seconds for each record.
fn jobs(world: &World, secs: f64) -> ConsumerOptions {
    ConsumerOptions { speed: Some(1.0 / secs), ..options(world) }
}

fn soon_idle(spec: Value) -> Value {
    merged(json!({"minReplicas": 0, "goal": {"maxDelay": "20s"}, "behavior": {"idleTimeout": "10s"}}), spec)
}

async fn until_held(pods: &Kubelet<Consumer>, partitions: usize) -> Result<()> {
    let held = || pods.each(|pod| pod.holds().len()).iter().sum::<usize>();
    until("an assignment", async || Ok((held() == partitions).then_some(()))).await
}

async fn until_late(scaler: &Scaler) -> Result<()> {
    until("OnTime to be false", async || Ok((scaler.condition("OnTime")["status"] == "False").then_some(())))
        .await
}

#[tokio::test]
async fn a_few_records_that_are_never_handled_keep_the_group_awake_and_their_deletion_is_a_loss() -> Result<()>
{
    let world = World::new("outage", 12, 36).await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let pods = run(&world, &worker, jobs(&world, 1e6));
    until_held(&pods, 12).await?;
    let mut operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", soon_idle(json!({"maxReplicas": 1}))).await?;

    until_late(&scaler).await?;
    assert_has(&scaler.until_reason("SleepUnsafe").await?, "36 records");
    operator.restart().await?;
    operator.until_logged("36 records").await?;
    worker.stays_at(1, 2 * A_WHILE).await?;
    assert_eq!(
        (&scaler.status()["lag"], &scaler.condition("OnTime")["status"]),
        (&json!(36), &json!("False"))
    );
    world.kafka.delete_records(&world.topic, 0, 3).await?;
    assert_has(&scaler.until_diagnosis("RetentionLoss").await?, "3 records");
    Ok(())
}

#[tokio::test]
async fn a_job_that_outlasts_the_idle_timeout_is_finished_before_the_group_sleeps() -> Result<()> {
    let world = World::new("job", 1, 1).await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let pods = run(&world, &worker, jobs(&world, 45.0));
    until_held(&pods, 1).await?;
    let _operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", soon_idle(json!({}))).await?;

    scaler.until_reason("SleepUnsafe").await?;
    worker.until_replicas(0).await?;
    // Its consumer would also commit if it were stopped, but only after the group was asleep.
    assert_eq!(scaler.until_status("sleep", |status| status["reason"] == "Asleep").await?["lag"], 0);
    assert_eq!(
        (world.kafka.commits(&world.group, &world.topic).await?, worker.counts().await?),
        (vec![Some(1)], vec![1, 0])
    );
    Ok(())
}

#[tokio::test]
async fn slow_jobs_get_pods_before_any_commit_and_show_their_delay() -> Result<()> {
    let world = World::new("jobs", 6, 0).await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let pods = run(&world, &worker, jobs(&world, 600.0));
    until_held(&pods, 6).await?;
    let _operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", json!({"goal": {"maxDelay": "30s"}})).await?;
    scaler.until_reason("OnTarget").await?;

    world.kafka.produce_evenly(&world.topic, 24).await?;
    worker.until_replicas(6).await?;
    until_late(&scaler).await?;
    let status = scaler.status();
    assert!(status["delaySeconds"].as_f64() >= Some(30.0) && status["reason"] != "OnTarget", "{status}");
    assert_eq!(status["rescales"][0]["reason"], "TryingMore");
    Ok(())
}

#[tokio::test]
async fn what_arrives_for_a_member_is_backlog_although_its_partition_has_no_commit() -> Result<()> {
    let (mut world, group) = (World::new("new", 4, 0).await?, unique("new"));
    world.group = group;
    let worker = world.ns.deployment("worker", 1).await?;
    let pods = run(&world, &worker, jobs(&world, 0.5));
    until_held(&pods, 4).await?;
    let _operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", lag_per_replica(500)).await?;
    scaler.until_ready().await?;

    world.kafka.produce_evenly(&world.topic, 4000).await?;
    worker.until_replicas(4).await?;
    let versions = scaler.versions();
    assert!(versions.iter().all(|it| it["status"]["reason"] != "NoCommits"));
    scaler.until_status("all of the lag", |status| status["lag"].as_u64() > Some(3000)).await.map(drop)
}

#[tokio::test]
async fn an_open_transaction_is_backlog_for_consumers_that_read_into_it() -> Result<()> {
    let world = World::new("uncommitted", 3, 0).await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let pods = run(&world, &worker, ConsumerOptions { read_committed: false, ..jobs(&world, 0.2) });
    until_held(&pods, 3).await?;
    let _operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", lag_per_replica(300)).await?;
    scaler.until_ready().await?;

    let transaction = world.kafka.transaction().await?;
    for partition in 0..3 {
        transaction.produce(&world.topic, partition, 1000).await?;
    }
    worker.until_replicas(3).await?;
    scaler
        .until_status("the isolation level", |status| {
            status["learned"]["groups"][0]["readCommitted"] == false
        })
        .await?;
    transaction.abort().await
}

#[tokio::test]
async fn a_release_during_sleep_runs_a_pod_and_the_topic_that_it_adds_is_read() -> Result<()> {
    let world = World::new("release", 2, 0).await?;
    let added = world.kafka.topic("added", 2).await?;
    let _operator = world.ns.operator().await?;
    let (worker, scaler) = world.asleep().await?;
    let options = ConsumerOptions {
        offset_reset: "latest",
        ..ConsumerOptions::new(&world.group, &[&world.topic, &added])
    };
    let pods = run(&world, &worker, options);

    scaler.change(json!({"behavior": {"idleTimeout": "10s"}})).await?;
    worker.patch(json!({"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}})).await?;
    until_held(&pods, 4).await?;
    let unsafe_why = |status: &Value| {
        status["message"].as_str().is_some_and(|message| message.contains("would be skipped"))
    };
    scaler.until_status("the new topic to forbid sleep", unsafe_why).await?;
    world.kafka.produce_evenly(&added, 10).await?;
    until("all records", async || Ok((pods.each(Consumer::handled_count) == [10]).then_some(()))).await
}

#[tokio::test]
async fn a_deleted_topic_keeps_the_rest_from_nothing_and_counts_again_when_it_returns() -> Result<()> {
    let world = World::new("deleted", 4, 0).await?;
    let other = world.kafka.topic("other", 2).await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let topics = vec![world.topic.clone(), other.clone()];
    let pods =
        run(&world, &worker, ConsumerOptions { topics, assignor: Some("roundrobin"), ..jobs(&world, 1.0) });
    until_held(&pods, 6).await?;
    let _operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", lag_per_replica(100)).await?;
    scaler.until_status("both topics", |status| status["partitions"] == 6).await?;

    world.kafka.delete_topic(&other).await?;
    world.kafka.produce_evenly(&world.topic, 4000).await?;
    worker.until_replicas(4).await?;
    scaler.until_status("one topic", |status| status["partitions"] == 4).await?;
    world.kafka.create_topic(&other, 2).await?;
    scaler.until_status("both again", |status| status["partitions"] == 6).await.map(drop)
}

#[tokio::test]
async fn a_mistyped_group_is_not_cut_to_the_partitions_of_its_listed_topics() -> Result<()> {
    let world = World::new("listed", 2, 0).await?;
    let _operator = world.ns.operator().await?;
    let spec = json!({"consumerGroup": unique("mistyped"), "topics": [world.topic], "behavior": {"scaleDownDelay": "0s"}});
    let (worker, scaler) = world.scaled(8, merged(one_per_partition(), spec)).await?;
    scaler.until_condition("Ready", false, "GroupNotFound").await?;
    assert_eq!(scaler.status()["cap"], 2);
    worker.stays_at(8, A_WHILE).await?;
    assert_eq!(worker.counts().await?, [8]);
    Ok(())
}

#[tokio::test]
async fn a_repartition_topic_that_is_purged_up_to_the_commit_is_healthy() -> Result<()> {
    let world = World::new("purged", 1, 0).await?;
    let topic = format!("{}-by-key-repartition", world.group);
    world.kafka.create_topic(&topic, 1).await?;
    world.kafka.set_commits(&world.group, &topic, &[0]).await?;
    let operator = world.ns.operator().await?;
    let (_worker, scaler) =
        world.scaled(0, merged(sleepy(), json!({"topics": [topic], "mode": "Observe"}))).await?;
    for round in 1..=3 {
        world.kafka.produce(&topic, 0, 300).await?;
        world.kafka.set_commits(&world.group, &topic, &[100 * round]).await?;
        world.kafka.delete_records(&topic, 0, 100 * round - 10).await?;
        let lag = Some(200.0 * round as f64);
        until("the lag", async || {
            Ok((operator.metric("cgscaler_lag_messages", &[]).await? == lag).then_some(()))
        })
        .await?;
        tokio::time::sleep(Duration::from_secs(6)).await;
    }
    assert!(scaler.versions().iter().all(|it| it["status"]["diagnoses"].is_null()), "{}", scaler.status());
    Ok(())
}

#[tokio::test]
async fn aborted_records_at_the_log_end_are_lag_and_keep_the_group_awake() -> Result<()> {
    let world = World::new("aborted", 1, 0).await?;
    let transaction = world.kafka.transaction().await?;
    transaction.produce(&world.topic, 0, 2).await?;
    transaction.abort().await?;
    let _operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(1, soon_idle(json!({}))).await?;
    assert_has(&scaler.until_reason("SleepUnsafe").await?, "3 records");
    worker.stays_at(1, A_WHILE).await
}
