//! A tenant whose broker's answers are damaged at random, and a neighbour that must wake all the same.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use harness::kafka::relay::{Answer, Relay, Route};
use harness::kafka::{Consumer, ConsumerOptions, Kafka, readers, unique};
use harness::kubernetes::{Kubelet, Namespace, Operator, Scaler, Workload};
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::patiently;
use crate::plan::Run;

/// A reader that is killed more often than this is started again ever later.
const BETWEEN_KILLS: Duration = Duration::from_secs(90);

/// It sleeps on the sandbox's own broker, which no fault strikes.
pub struct Neighbour {
    kafka: Kafka,
    topic: String,
    group: String,
    target: Workload,
    pub scaler: Scaler,
    _pods: Kubelet<Consumer>,
}

impl Neighbour {
    pub async fn new(ns: &Namespace) -> Result<Self> {
        let (kafka, group) = (Kafka::sandbox()?, unique("neighbour"));
        let topic = kafka.topic("neighbour", 1).await?;
        kafka.set_commits(&group, &topic, &[0]).await?;
        let spec = json!({
            "consumerGroup": group, "minReplicas": 0, "goal": {"lagPerReplica": 10}, "behavior": {"idleTimeout": "1s"},
        });
        let (target, scaler) = (ns.deployment("neighbour", 1).await?, ns.scaler("neighbour", spec).await?);
        let (client, options) = (kafka.clone(), ConsumerOptions::new(&group, &[&topic]));
        let _pods = ns.run_pods(&target, move |_| client.consumer(&options));
        Ok(Self { kafka, topic, group, target, scaler, _pods })
    }

    async fn until_asleep(&self) -> Result<()> {
        patiently(async || self.target.until_ready(0).await).await?;
        while !self.kafka.members(&self.group).await?.is_empty() {
            sleep(Duration::from_millis(250)).await;
        }
        Ok(())
    }

    /// From the moment that the broker has the record.
    async fn time_to_wake(&self) -> Result<Duration> {
        self.kafka.produce(&self.topic, 0, 1).await?;
        let start = Instant::now();
        patiently(async || self.target.until("a replica", |it| it["spec"]["replicas"] != 0).await).await?;
        Ok(start.elapsed())
    }
}

/// Wakes the neighbour again and again, each time just after a reader was killed.
pub async fn misbehave(run: &Run, ns: &Namespace, neighbour: &Neighbour, operator: &Operator) -> Result<()> {
    let (mut rng, damaged) = (run.rng(2), Arc::new(AtomicUsize::new(0)));
    let (shared, count) = (Mutex::new(rng.fork()), damaged.clone());
    let relay = Relay::start(&Route::sandbox()?, move |answer| {
        count.fetch_add(damage(answer, &mut shared.lock().unwrap()).into(), Relaxed);
    })
    .await?;
    let spec = json!({"consumerGroup": neighbour.group, "kafka": {"bootstrapServers": [relay.address]}, "goal": {"maxDelay": "10s"}});
    let (_target, tenant) = (ns.deployment("tenant", 1).await?, ns.scaler("tenant", spec).await?);

    let (mut wakes, mut kills, mut own_killed) = (Vec::new(), 0, None::<Instant>);
    while wakes.len() < 2 || damaged.load(Relaxed) == 0 || !run.is_over() {
        neighbour.until_asleep().await?;
        sleep(Duration::from_millis(rng.u64(..1000))).await;
        let is_own_turn = own_killed.is_none_or(|at| at.elapsed() > BETWEEN_KILLS);
        own_killed = if is_own_turn { Some(Instant::now()) } else { own_killed };
        // Most turns spare the tenant's reader, which would otherwise be waiting to start all the time.
        let victim = if is_own_turn {
            Some(neighbour.kafka.bootstrap())
        } else {
            (rng.u8(..8) == 0).then_some(&*relay.address)
        };
        for reader in victim
            .map_or(Ok(Vec::new()), |server| operator.pid().map(|id| readers::of_cluster(id, server)))?
        {
            kills += usize::from(readers::signal(reader, "KILL").is_ok());
        }
        let start = Instant::now();
        let took = neighbour.time_to_wake().await?;
        if run.api_server_was_up_since(start.into_std()) {
            if took > run.plan.wake_within {
                println!(
                    "the neighbour took {took:.2?} to wake; the reader that was killed before: {victim:?}"
                );
            }
            wakes.push(took);
        }
    }
    patiently(async || tenant.delete().await).await?;

    wakes.sort();
    let (median, slowest) = (wakes[wakes.len() / 2], wakes[wakes.len() - 1]);
    let crashes = operator.lines_with("crashed with signal").len();
    println!(
        "{damaged:?} answers were damaged; readers crashed {crashes} times and were killed {kills} times"
    );
    println!("the neighbour woke {} times: median {median:.2?}, slowest {slowest:.2?}", wakes.len());
    ensure!(kills > 0, "no reader was found");
    run.note_slowest_wake(slowest);
    Ok(())
}

/// Damages one answer in eight, and says whether it did. Broker addresses stay whole.
fn damage(answer: &mut Answer, rng: &mut Rng) -> bool {
    let bytes = &mut answer.bytes;
    if rng.u8(..8) > 0 || answer.addresses_end >= bytes.len() {
        return false;
    }
    let at = rng.usize(answer.addresses_end..bytes.len());
    match rng.u8(..5) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << rng.u8(..8),
        2 => bytes[at..].iter_mut().take(rng.usize(1..9)).for_each(|byte| *byte = 0xff),
        3 => bytes[at..].iter_mut().take(rng.usize(1..9)).for_each(|byte| *byte = 0),
        _ => bytes.insert(at, rng.u8(..)),
    }
    true
}
