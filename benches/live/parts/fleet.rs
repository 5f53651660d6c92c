//! What 1,000 scalers cost: with all groups busy, with 90% idle, and with 90% asleep.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::brokers::Brokers;
use crate::cluster::Cluster;
use crate::contender::{Contender, Rule, Settings};
use crate::crowd::{Crowd, Shape};
use crate::meter::{Subject, measure};
use crate::stopwatch::Race;
use crate::{Sandbox, say, until};

const SCALERS: usize = 1000;
const STILL_BUSY: usize = SCALERS / 10;
const SETTLE: Duration = Duration::from_secs(60);
const WINDOW: Duration = Duration::from_secs(120);
const MOST_RETRIES: u32 = 6;

pub async fn run(sandbox: &Sandbox) -> Result<Value> {
    let cluster = Cluster::connect().await?;
    let autoscalers = sandbox.keep_only_autoscalers().await?;
    cluster.pretend_pods();
    let keda = sandbox.start_keda().await?;
    let brokers = Brokers::start(sandbox, &["cgscaler", "keda"]).await?;
    let shape = Shape { topics: SCALERS, partitions: 12, groups_a_topic: 1 };
    let mut crowd = Crowd::gather(&brokers, "fleet", shape).await?;

    // With lag of at most 12, this threshold keeps KEDA at one replica, as cgscaler's default goal does.
    let steady = |contender: &Contender| Settings {
        lag_threshold: (contender.rule == Rule::Keda).then_some(100),
        ..Settings::default()
    };
    let contender = |name, rule| Contender { name, rule, brokers: brokers.addresses(name) };
    let mut contenders = vec![contender("cgscaler", Rule::Cgscaler)];
    cluster.create_namespace("cgscaler").await?;
    let mut subjects = vec![Subject::scaler("cgscaler", vec![sandbox.start_operator("cgscaler", 8000)?])];
    if let Some(pids) = keda {
        contenders.push(contender("keda", Rule::Keda));
        subjects.push(Subject::scaler("keda", pids));
        subjects.push(Subject { name: "autoscaler_controller", pids: vec![autoscalers], reads_kafka: false });
    }
    say("creating the scalers");
    for contender in contenders.iter().rev() {
        contender.deploy(&cluster, &crowd.groups, 1).await?;
        contender.scale(&cluster, &crowd.groups, steady(contender)).await?;
    }
    for contender in &contenders {
        contender.until_reading(&cluster, SCALERS).await?;
    }

    say("all groups are busy");
    crowd.move_offsets(Duration::from_secs(5));
    sleep(SETTLE).await;
    let busy = measure(&subjects, &brokers, WINDOW).await?;

    say("90% are idle");
    crowd.keep_busy(STILL_BUSY);
    sleep(SETTLE).await;
    let idle = measure(&subjects, &brokers, WINDOW / 2).await?;
    let rescales: Value = contenders.iter().map(|each| (each.name, cluster.rescales(each.name))).collect();

    say("90% go to sleep");
    let sleepers = &crowd.groups[STILL_BUSY..];
    for contender in &contenders {
        contender.scale(&cluster, sleepers, Settings { sleep_after: Some(30), ..steady(contender) }).await?;
    }
    for contender in &contenders {
        let at_zero = |name| matches!(cluster.timeline(contender.name, name).last(), Some((_, 0)));
        until("the groups to sleep", || sleepers.iter().all(|group| at_zero(&group.name))).await?;
    }
    crowd.leave_from(STILL_BUSY)?;
    sleep(SETTLE / 2).await;
    // KEDA makes new clients after the change of its objects, and each first fetches all the metadata.
    let mut asleep = measure(&subjects, &brokers, WINDOW / 2).await?;
    let is_settled =
        |now: &Value| now["keda"]["kib_a_minute"].as_f64() <= idle["keda"]["kib_a_minute"].as_f64();
    for _ in 0..MOST_RETRIES {
        if !is_settled(&asleep) {
            asleep = measure(&subjects, &brokers, WINDOW / 2).await?;
        }
    }
    ensure!(is_settled(&asleep), "KEDA did not settle: {asleep}");
    let race = Race { cluster: &cluster, crowd: &crowd, contenders: &contenders };
    let wake = race.run(SCALERS - 15..SCALERS, 1, 1).await?;
    crowd.stop()?;
    Ok(json!({"busy": busy, "idle": idle, "asleep": asleep, "wake": wake, "rescales_while_steady": rescales}))
}
