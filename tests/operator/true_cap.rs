//! The cap that a group can really occupy, against what its members really get.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use harness::kafka::{ConsumerOptions, Kafka, unique};
use harness::kubernetes::{Namespace, merged};
use serde_json::json;

use crate::fleet::{Client, Fleet, Shape};
use crate::jvm::Jvm;
use crate::world::{A_WHILE, World, assert_has, lag_per_replica, one_per_partition};

#[tokio::test]
async fn a_backlog_on_three_topics_gets_a_pod_for_each_partition_under_the_even_assignors() -> Result<()> {
    let (ns, kafka) = (Namespace::new("even").await?, Kafka::sandbox()?);
    let _operator = ns.operator().await?;
    try_join_all(["roundrobin", "cooperative-sticky", "uniform"].map(async |assignor| {
        let group = unique(assignor);
        let mut topics = Vec::new();
        for _ in 0..3 {
            let topic = kafka.topic("even", 2).await?;
            kafka.produce_evenly(&topic, 2000).await?;
            kafka.set_commits(&group, &topic, &[0, 0]).await?;
            topics.push(topic);
        }
        let (worker, kafka) = (ns.deployment(assignor, 1).await?, kafka.clone());
        let (assignor, kip_848) = (Some(assignor), assignor == "uniform");
        let options = ConsumerOptions {
            topics,
            assignor,
            kip_848,
            speed: Some(2.0),
            ..ConsumerOptions::new(&group, &[])
        };
        let pods = ns.run_pods(&worker, move |_| kafka.consumer(&options));
        let _scaler =
            ns.scaler(&worker.name, merged(lag_per_replica(10), json!({"consumerGroup": group}))).await?;

        let one_each = async || Ok((pods.each(|pod| pod.holds().len()) == [1; 6]).then_some(()));
        harness::kubernetes::until("a partition in each of 6 pods", one_each).await?;
        ensure!(worker.counts().await? == [1, 6]);
        Ok(())
    }))
    .await
    .map(drop)
}

#[tokio::test]
async fn range_stops_at_the_largest_topic_and_the_status_says_what_would_allow_more() -> Result<()> {
    let ns = Namespace::new("range").await?;
    let _operator = ns.operator().await?;
    let fleet = Fleet::start(&ns, None, Shape::new(&[2, 2, 2], "range"), 6, json!({})).await?;

    assert_eq!(fleet.rests_at(2).await?, [[3], [3]]);
    let status = fleet.scaler.status();
    assert_eq!(status["partitions"], 6);
    assert_has(
        status["capMessage"].as_str().unwrap(),
        "cooperative-sticky, roundrobin or uniform would allow 6",
    );
    Ok(())
}

#[tokio::test]
async fn four_members_in_each_pod_quarter_the_cap_through_a_rolling_update() -> Result<()> {
    let ns = Namespace::new("threads").await?;
    let operator = ns.operator().await?;
    let shape = Shape { listeners: vec![vec![0]; 4], ..Shape::new(&[24], "range") };
    let fleet = Fleet::start(&ns, None, shape, 2, json!({})).await?;
    fleet.rests_at(6).await?;

    fleet
        .worker
        .patch(json!({"spec": {"template": {"metadata": {"annotations": {"release": "2"}}}}}))
        .await?;
    fleet.worker.until_ready(6).await?;
    operator.keeps(&fleet.worker, 6, A_WHILE).await?;
    assert_eq!(fleet.rests_at(6).await?, [[1; 4]; 6]);
    assert_eq!(fleet.worker.counts().await?, [2, 6]);
    let versions = fleet.scaler.versions();
    let caps = versions.iter().map(|it| &it["status"]["cap"]).skip_while(|cap| **cap != 6);
    assert_eq!(caps.filter(|cap| **cap != 6).count(), 0);
    Ok(())
}

#[tokio::test]
async fn two_listeners_on_different_topics_are_capped_by_the_larger_topic() -> Result<()> {
    let ns = Namespace::new("listeners").await?;
    let operator = ns.operator().await?;
    try_join_all(["range", "cooperative-sticky", "uniform"].map(async |assignor| {
        let shape = Shape { listeners: vec![vec![0], vec![1]], ..Shape::new(&[12, 2], assignor) };
        let fleet = Fleet::start(&ns, None, shape, 2, json!({})).await?;
        fleet.rests_at(12).await?;
        operator.keeps(&fleet.worker, 12, 2 * A_WHILE).await?;
        ensure!(fleet.worker.counts().await? == [2, 12]);
        Ok(())
    }))
    .await
    .map(drop)
}

#[tokio::test]
async fn kafka_streams_gets_a_pod_for_each_task() -> Result<()> {
    let (ns, jvm) = (Namespace::new("streams").await?, Jvm::start()?);
    let operator = ns.operator().await?;
    try_join_all([(true, 4), (false, 8)].map(async |(join, tasks)| {
        let shape = Shape { client: Client::Streams { join }, ..Shape::new(&[4, 4], "stream") };
        let fleet = Fleet::start(&ns, Some(&jvm), shape, 2, json!({})).await?;
        fleet.rests_at(tasks).await?;
        operator.keeps(&fleet.worker, tasks, 2 * A_WHILE).await?;
        ensure!(fleet.scaler.status()["learned"]["groups"][0]["assignor"] == "stream");
        Ok(())
    }))
    .await
    .map(drop)
}

#[tokio::test]
async fn static_members_that_linger_and_a_canary_do_not_lower_the_cap() -> Result<()> {
    let ns = Namespace::new("linger").await?;
    let operator = ns.operator().await?;
    try_join_all([("static", 6), ("canary", 4)].map(async |(name, members_after)| {
        let (kafka, worker) = (Kafka::sandbox()?, ns.deployment(name, 6).await?);
        let (topic, group) = (kafka.topic(name, 3).await?, unique(name));
        let options = ConsumerOptions::new(&group, &[&topic]);
        let canary = (name == "canary").then(|| kafka.consumer(&options)).transpose()?;
        let (client, properties) = (kafka.clone(), vec![("session.timeout.ms", "300000".to_owned())]);
        let _pods = ns.run_pods(&worker, move |pod| {
            let instance_id = (name == "static").then(|| pod.to_owned());
            client.consumer(&ConsumerOptions {
                instance_id,
                properties: properties.clone(),
                ..options.clone()
            })
        });
        let joined =
            async || Ok((kafka.members(&group).await?.len() == 6 + canary.iter().count()).then_some(()));
        harness::kubernetes::until("every member", joined).await?;

        let spec = json!({"consumerGroup": group, "behavior": {"scaleDownDelay": "0s"}});
        let scaler = ns.scaler(name, merged(one_per_partition(), spec)).await?;
        worker.until_ready(3).await?;
        scaler.until_status("the members that stay", |status| status["members"] == members_after).await?;
        operator.keeps(&worker, 3, 9 * A_WHILE).await?;
        ensure!(scaler.status()["cap"] == 3 && worker.counts().await? == [6, 3]);
        Ok(())
    }))
    .await
    .map(drop)
}

#[tokio::test]
async fn pods_that_run_a_quiet_and_a_busy_group_are_sized_for_the_busy_one() -> Result<()> {
    let (quiet, busy) = (World::new("quiet", 2, 0).await?, World::new("busy", 8, 48).await?);
    let _operator = quiet.ns.operator().await?;
    let (worker, scaler) =
        quiet.scaled(1, merged(lag_per_replica(10), json!({"additionalGroups": [busy.group]}))).await?;

    worker.until_replicas(5).await?;
    scaler.until_status("the larger cap", |status| status["cap"] == 8 && status["lag"] == 48).await.map(drop)
}

#[tokio::test]
async fn declared_consumers_divide_the_cap_and_spares_run_above_it() -> Result<()> {
    let world = World::new("declared", 12, 0).await?;
    let _operator = world.ns.operator().await?;
    let (worker, scaler) =
        world.scaled(1, merged(one_per_partition(), json!({"consumersPerPod": 5}))).await?;
    worker.until_replicas(3).await?;
    scaler.change(json!({"spareReplicas": 2})).await?;
    worker.until_replicas(5).await?;
    assert_eq!(worker.counts().await?, [1, 3, 5]);
    Ok(())
}

/// Each assignor of each client, with generated topics and members. `CAP_SEED` tries other ones.
fn generated_shapes() -> Vec<Shape> {
    let mut random =
        fastrand::Rng::with_seed(std::env::var("CAP_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let classic = ["range", "roundrobin", "cooperative-sticky"].map(|assignor| (assignor, false));
    let assignors = classic.into_iter().chain([("uniform", true), ("range", true)]);
    let kinds = assignors.flat_map(|kind| [(kind, Client::Librdkafka), (kind, Client::Java)]);
    let shape = |((assignor, kip_848), client)| {
        let topics: Vec<u32> = (0..random.usize(1..=3)).map(|_| random.u32(1..=5)).collect();
        let listeners = if topics.len() > 1 && random.bool() {
            vec![vec![0], (1..topics.len()).collect()]
        } else {
            vec![(0..topics.len()).collect(); random.usize(1..=3)]
        };
        Shape { topics, listeners, assignor, kip_848, client }
    };
    kinds.chain([(("sticky", false), Client::Java)]).map(shape).collect()
}

#[tokio::test]
async fn at_the_cap_no_pod_is_idle_and_one_more_puts_no_further_member_to_work() -> Result<()> {
    let (ns, jvm) = (Namespace::new("generated").await?, Jvm::start()?);
    let _operator = ns.operator().await?;
    try_join_all(generated_shapes().into_iter().map(async |shape| {
        let fleet = Fleet::start(&ns, Some(&jvm), shape.clone(), 1, json!({})).await?;
        let cap = fleet.until_at_rest().await?;
        let working = |held: Vec<Vec<usize>>| held.concat().iter().filter(|&&count| count > 0).count();
        let at_cap = working(fleet.rests_at(cap).await?);

        fleet.scaler.change(json!({"spareReplicas": 1})).await?;
        let beyond = working(fleet.until_settled(cap + 1).await?);
        ensure!(beyond == at_cap, "{shape:?}: {at_cap} members work in {cap} pods, but {beyond} in one more");
        Ok(())
    }))
    .await
    .map(drop)
}
