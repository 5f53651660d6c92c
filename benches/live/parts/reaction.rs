//! How soon a sleeping group gets its first pod, and how soon a backlog gets all that it needs.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use harness::kafka::Kafka;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::Sandbox;
use crate::brokers::Brokers;
use crate::cluster::Cluster;
use crate::contender::{Contender, Group, Rule, Settings};
use crate::crowd::{Crowd, Shape};
use crate::stopwatch::Race;

const PARTITIONS: usize = 24;
/// The topics of each race.
const WAKE: Range<usize> = 0..15;
const FULL_SIZE: Range<usize> = 15..30;
const BESIDE_DEAD: Range<usize> = 30..45;
const LAG_THRESHOLD: u64 = 10;
/// Scalers on the cluster that dies.
const DOOMED: usize = 100;

pub async fn run(sandbox: &Sandbox) -> Result<Value> {
    let cluster = Cluster::connect().await?;
    sandbox.keep_only_autoscalers().await?;
    cluster.pretend_pods();
    let mut rules = vec![("cgscaler", Rule::Cgscaler)];
    if sandbox.start_keda().await?.is_some() {
        rules.extend([("keda-default", Rule::Keda), ("keda-hurried", Rule::HurriedKeda)]);
    }
    let brokers = Brokers::start(sandbox, &[]).await?;
    let shape = Shape { topics: BESIDE_DEAD.end, partitions: PARTITIONS, groups_a_topic: 1 };
    let crowd = Crowd::gather(&brokers, "sleeper", shape).await?;
    crowd.leave_from(0)?;

    let contender = |(name, rule)| Contender { name, rule, brokers: brokers.work_addresses() };
    let contenders: Vec<_> = rules.into_iter().map(contender).collect();
    let sleepy = Settings { sleep_after: Some(300), ..Settings::default() };
    let by_lag = Settings { lag_threshold: Some(LAG_THRESHOLD), ..sleepy };
    for contender in &contenders {
        cluster.create_namespace(contender.name).await?;
        contender.deploy(&cluster, &crowd.groups, 0).await?;
        contender.scale(&cluster, &crowd.groups[WAKE], sleepy).await?;
        contender.scale(&cluster, &crowd.groups[FULL_SIZE], by_lag).await?;
    }
    sandbox.start_operator("cgscaler", 8000)?;
    for contender in &contenders {
        contender.until_reading(&cluster, FULL_SIZE.end).await?;
    }
    sleep(Duration::from_secs(15)).await;

    let race = Race { cluster: &cluster, crowd: &crowd, contenders: &contenders };
    let wake = race.run(WAKE, 1, 1).await?;
    let full_size = race.run(FULL_SIZE, 2 * LAG_THRESHOLD as u8, PARTITIONS as i32).await?;

    contenders[0].scale(&cluster, &crowd.groups[BESIDE_DEAD], sleepy).await?;
    read_the_sandbox_broker(&cluster, &contenders[0], sleepy).await?;
    contenders[0].until_reading(&cluster, BESIDE_DEAD.end + DOOMED).await?;
    // A frozen broker is the worst kind of dead: its connections stay open, and nothing comes back.
    sandbox.signal("kafka", "STOP").await?;
    sleep(Duration::from_secs(10)).await;
    let beside_dead = Race { contenders: &contenders[..1], ..race }.run(BESIDE_DEAD, 1, 1).await?;
    Ok(json!({"wake": wake, "full_size": full_size, "wake_beside_dead_cluster": beside_dead}))
}

async fn read_the_sandbox_broker(cluster: &Cluster, operator: &Contender, settings: Settings) -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let topic = kafka.topic("doomed", 12).await?;
    let groups: Vec<_> =
        (0..DOOMED).map(|index| Group { name: format!("doomed-{index}"), topic: topic.clone() }).collect();
    for group in &groups {
        kafka.set_commits(&group.name, &topic, &[0; 12]).await?;
    }
    let contender = Contender { brokers: vec![kafka.bootstrap().into()], ..operator.clone() };
    contender.deploy(cluster, &groups, 0).await?;
    contender.scale(cluster, &groups, settings).await
}
