//! Sleep that costs no record and no commit.

use anyhow::Result;
use harness::kafka::{Consumer, ConsumerOptions, tool, unique};
use harness::kubernetes::{Kubelet, Workload, merged, until};
use serde_json::{Value, json};

use crate::world::{A_WHILE, World, assert_has, sleepy};

/// Stays awake for long enough that a new pod joins and a test can look at it.
fn drowsy(changes: Value) -> Value {
    merged(merged(sleepy(), json!({"behavior": {"idleTimeout": "8s"}})), changes)
}

fn run(world: &World, worker: &Workload, options: ConsumerOptions) -> Kubelet<Consumer> {
    let kafka = world.kafka.clone();
    world.ns.run_pods(worker, move |_| kafka.consumer(&options))
}

/// A consumer with the offset reset under which sleep could skip records.
fn from_latest(world: &World) -> ConsumerOptions {
    ConsumerOptions { offset_reset: "latest", ..ConsumerOptions::new(&world.group, &[&world.topic]) }
}

/// A consumer closes a little after its pod is deleted, and could take records meanwhile.
async fn until_gone(world: &World, worker: &Workload) -> Result<()> {
    worker.until_ready(0).await?;
    until("no members", async || Ok(world.kafka.members(&world.group).await?.is_empty().then_some(()))).await
}

async fn until_handled(pods: &Kubelet<Consumer>, records: usize) -> Result<()> {
    let handled =
        async || Ok((pods.each(Consumer::handled_count).iter().sum::<usize>() == records).then_some(()));
    until(&format!("{records} handled records"), handled).await
}

#[tokio::test]
async fn records_wake_a_sleeping_group_which_handles_them_all_and_sleeps_again() -> Result<()> {
    let world = World::new("wake", 3, 0).await?;
    let _operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(1, drowsy(json!({"goal": null}))).await?;
    let pods = run(&world, &worker, from_latest(&world));
    until_gone(&world, &worker).await?;
    scaler.until_reason("Asleep").await?;

    world.kafka.produce_evenly(&world.topic, 6).await?;
    until_handled(&pods, 6).await?;
    worker.until_replicas(0).await?;
    assert_eq!(world.kafka.commits(&world.group, &world.topic).await?, [Some(2); 3]);
    assert_eq!(worker.counts().await?, [1, 0, 1, 0]);
    Ok(())
}

#[tokio::test]
async fn a_marker_is_slept_on_once_it_is_proven_and_across_a_restart_until_the_next_record() -> Result<()> {
    let world = World::new("marker", 1, 0).await?;
    let transact = async || {
        let transaction = world.kafka.transaction().await?;
        transaction.produce(&world.topic, 0, 1).await?;
        transaction.commit().await
    };
    transact().await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let pods = run(&world, &worker, from_latest(&world));
    until_handled(&pods, 1).await?;
    let mut operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", drowsy(json!({}))).await?;
    assert_has(&scaler.until_reason("SleepUnsafe").await?, "may be a transaction marker");
    worker.stays_at(1, A_WHILE).await?;

    transact().await?;
    until_gone(&world, &worker).await?;
    assert_eq!(world.kafka.commits(&world.group, &world.topic).await?, [Some(3)]);
    assert_eq!(world.kafka.log_ends(&world.topic).await?, [4]);
    operator.restart().await?;
    operator.keeps(&worker, 0, A_WHILE).await?;
    assert_eq!(scaler.status()["lag"], 0);

    world.kafka.produce(&world.topic, 0, 1).await?;
    until_handled(&pods, 1).await
}

#[tokio::test]
async fn a_partition_without_a_commit_keeps_a_latest_group_awake_until_it_has_one() -> Result<()> {
    let (mut world, group) = (World::new("gap", 2, 0).await?, unique("gap"));
    world.kafka.set_commits(&group, &world.topic, &[0]).await?;
    world.group = group;
    let operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(1, sleepy()).await?;
    let _pods = run(&world, &worker, from_latest(&world));

    let message = scaler.until_reason("SleepUnsafe").await?;
    assert_has(&message, &format!("{}-1", world.topic));
    assert_has(&message, "would be skipped");
    operator.keeps(&worker, 1, A_WHILE).await?;
    let _traffic = world.kafka.traffic_to(&world.topic, vec![1], 2.0);
    until("a commit", async || Ok(world.kafka.commits(&world.group, &world.topic).await?[1])).await?;
    drop(_traffic);
    worker.until_replicas(0).await
}

#[tokio::test]
async fn commits_that_vanish_during_sleep_end_it_for_good() -> Result<()> {
    let world = World::new("vanish", 2, 0).await?;
    let operator = world.ns.operator().await?;
    let (worker, scaler) = world.asleep().await?;
    let arguments = ["--bootstrap-server", world.kafka.bootstrap(), "--delete", "--group", &world.group];
    tool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", &arguments).await?;

    worker.until_replicas(1).await?;
    world.kafka.set_commits(&world.group, &world.topic, &[0, 0]).await?;
    assert_has(&scaler.until_condition("ScalingLimited", true, "SleepUnsafe").await?, "vanished");
    operator.keeps(&worker, 1, A_WHILE).await
}

#[tokio::test]
async fn a_sleep_that_has_lasted_half_a_day_is_broken_until_a_member_has_joined() -> Result<()> {
    let world = World::new("renew", 2, 0).await?;
    let mut operator = world.ns.operator().await?;
    let (worker, scaler) = world.asleep().await?;
    operator.kill().await?;
    let yesterday = k8s_openapi::jiff::Timestamp::now() - std::time::Duration::from_secs(13 * 3600);
    let patch = kube::api::Patch::Merge(json!({"status": {"learned": {"asleepSince": yesterday}}}));
    scaler.api.patch_status(&scaler.name, &Default::default(), &patch).await?;
    operator.restart().await?;

    operator.until_logged("so that no commit expires").await?;
    assert_has(&scaler.until_reason("SleepUnsafe").await?, "no member has joined");
    let _pods = world.consume(&worker);
    worker.until_replicas(0).await?;
    assert_eq!(worker.counts().await?, [1, 0, 1, 0]);
    Ok(())
}

#[tokio::test]
async fn a_kip_848_group_sleeps_only_once_its_commits_were_seen_to_be_fresh() -> Result<()> {
    let world = World::new("young", 2, 0).await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let pods = run(&world, &worker, ConsumerOptions { kip_848: true, ..from_latest(&world) });
    until("an assignment", async || Ok((pods.each(|pod| pod.holds().len()) == [2]).then_some(()))).await?;
    let operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", drowsy(json!({}))).await?;
    assert_has(&scaler.until_reason("SleepUnsafe").await?, "KIP-848");

    world.kafka.produce_evenly(&world.topic, 2).await?;
    worker.until_ready(0).await?;
    operator.keeps(&worker, 0, A_WHILE).await?;
    world.kafka.produce_evenly(&world.topic, 4).await?;
    until_handled(&pods, 4).await
}

#[tokio::test]
async fn a_new_matching_topic_or_a_new_partition_wakes_the_group_and_is_read() -> Result<()> {
    let world = World::new("pattern", 1, 0).await?;
    let _operator = world.ns.operator().await?;
    let pattern = format!("{}(-later)?", world.topic);
    let (worker, _scaler) =
        world.scaled(1, drowsy(json!({"topicPattern": pattern, "offsetReset": "earliest"}))).await?;
    let pods = run(&world, &worker, ConsumerOptions::new(&world.group, &[&format!("^{pattern}$")]));
    until_gone(&world, &worker).await?;

    let later = format!("{}-later", world.topic);
    world.kafka.create_topic(&later, 1).await?;
    world.kafka.produce(&later, 0, 3).await?;
    until_handled(&pods, 3).await?;
    until_gone(&world, &worker).await?;

    world.kafka.grow_topic(&world.topic, 2).await?;
    worker.until_replicas(1).await?;
    world.kafka.produce(&world.topic, 1, 5).await?;
    until_handled(&pods, 5).await
}

#[tokio::test]
async fn traffic_that_leaves_no_lag_is_not_idleness() -> Result<()> {
    let world = World::new("steady", 2, 0).await?;
    let operator = world.ns.operator().await?;
    let traffic = world.kafka.traffic(&world.topic, 0.5).await?;
    let (worker, scaler) = world.scaled(1, drowsy(json!({"goal": {"lagPerReplica": 1000}}))).await?;
    let commit_interval = Some(std::time::Duration::from_millis(100));
    let _pods = run(&world, &worker, ConsumerOptions { commit_interval, ..from_latest(&world) });

    scaler.until_ready().await?;
    operator.keeps(&worker, 1, 4 * A_WHILE).await?;
    traffic.stop().await?;
    worker.until_replicas(0).await
}

#[tokio::test]
async fn a_group_that_never_ran_gets_a_pod_and_so_does_a_raised_minimum() -> Result<()> {
    let world = World::new("first", 2, 0).await?;
    let _operator = world.ns.operator().await?;
    let new = world.ns.deployment("new", 0).await?;
    let _first = world.scaler("new", merged(sleepy(), json!({"consumerGroup": unique("unborn")}))).await?;
    new.until_replicas(1).await?;

    let (worker, scaler) = world.asleep().await?;
    scaler.change(json!({"minReplicas": 2})).await?;
    worker.until_replicas(2).await?;
    assert_eq!(new.counts().await?, [0, 1]);
    Ok(())
}

#[tokio::test]
async fn a_target_that_a_person_stopped_stays_stopped_while_they_reset_offsets() -> Result<()> {
    let world = World::new("stopped", 2, 100).await?;
    world.kafka.set_commits(&world.group, &world.topic, &[50, 50]).await?;
    let mut operator = world.ns.operator().await?;
    let (worker, scaler) =
        world.scaled(1, merged(sleepy(), json!({"behavior": {"idleTimeout": "1h"}}))).await?;
    scaler.until_ready().await?;

    worker.scale(0).await?;
    assert_has(
        &scaler.until_condition("ScalingActive", false, "StoppedByUser").await?,
        "until they raise it",
    );
    world.kafka.set_commits(&world.group, &world.topic, &[0, 0]).await?;
    operator.restart().await?;
    operator.keeps(&worker, 0, A_WHILE).await?;

    worker.scale(1).await?;
    worker.until_replicas(2).await
}
