//! A job that recurs, with real consumers that start too slowly for the goal.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use harness::kafka::{Consumer, ConsumerOptions};
use harness::kubernetes::{Kubelet, Scaler, Workload, until};
use serde_json::json;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until};

use crate::world::World;

const GOAL: Duration = Duration::from_secs(15);
const STARTUP: Duration = Duration::from_secs(30);
const PARTITIONS: u32 = 4;
/// Records a second: of a pod, between the job's runs, and in one.
const SPEED: f64 = 10.0;
const QUIET: f64 = 2.0;
const BUSY: f64 = 32.0;
const RUN: Duration = Duration::from_secs(40);

/// A pod whose consumer starts late. The waits of its records outlive it.
struct SlowPod {
    consumer: Arc<Mutex<Option<Consumer>>>,
    start: AbortHandle,
    waits: Arc<Mutex<Vec<Duration>>>,
}

impl SlowPod {
    fn waits(&self) -> Vec<Duration> {
        self.consumer.lock().unwrap().iter().flat_map(Consumer::handled).map(|record| record.delay).collect()
    }
}

impl Drop for SlowPod {
    fn drop(&mut self) {
        self.start.abort();
        self.waits.lock().unwrap().extend(self.waits());
    }
}

struct Job {
    world: World,
    worker: Workload,
    pods: Kubelet<SlowPod>,
    former_waits: Arc<Mutex<Vec<Duration>>>,
}

impl Job {
    async fn start(world: World) -> Result<Self> {
        let (worker, waits) =
            (world.ns.deployment("worker", 1).await?, Arc::<Mutex<Vec<Duration>>>::default());
        let options =
            ConsumerOptions { speed: Some(SPEED), ..ConsumerOptions::new(&world.group, &[&world.topic]) };
        let (kafka, former_waits) = (world.kafka.clone(), waits.clone());
        let pods = world.ns.run_pods(&worker, move |_| {
            let (consumer, kafka, options) = (Arc::<Mutex<_>>::default(), kafka.clone(), options.clone());
            let slot = consumer.clone();
            let start = tokio::spawn(async move {
                sleep(STARTUP).await;
                *slot.lock().unwrap() = kafka.consumer(&options).ok();
            });
            Ok(SlowPod { consumer, start: start.abort_handle(), waits: waits.clone() })
        });
        until("a member", async || Ok(world.kafka.members(&world.group).await?.first().map(drop))).await?;
        Ok(Self { world, worker, pods, former_waits })
    }

    async fn scaler(&self) -> Result<Scaler> {
        self.world.scaler("worker", json!({"goal": {"maxDelay": format!("{}s", GOAL.as_secs())}})).await
    }

    /// The records that were handled so far, and the late ones.
    fn handled(&self) -> (usize, usize) {
        let mut waits = self.pods.each(SlowPod::waits).concat();
        waits.extend(self.former_waits.lock().unwrap().iter());
        (waits.len(), waits.iter().filter(|&&wait| wait > GOAL).count())
    }

    /// Quiet traffic until `at`, then one run. Returns how many records were late, once all are handled.
    async fn run_at(&self, at: Instant) -> Result<usize> {
        let (handled, late) = self.handled();
        let traffic = self.world.kafka.traffic(&self.world.topic, QUIET).await?;
        sleep_until(at).await;
        traffic.set_rate(BUSY);
        sleep_until(at + RUN).await;
        traffic.set_rate(QUIET);
        let sent = traffic.sent() as usize;
        until("the run to be handled", async || Ok((self.handled().0 >= handled + sent).then_some(())))
            .await?;
        // What is not committed when pods go is handled again, and would count as late in the next run.
        let World { kafka, group, topic, .. } = &self.world;
        let ends = kafka.log_ends(topic).await?;
        until("the run to be committed", async || {
            let commits = kafka.commits(group, topic).await?;
            Ok(commits.iter().zip(&ends).all(|(&commit, &end)| commit >= Some(end)).then_some(()))
        })
        .await?;
        Ok(self.handled().1 - late)
    }
}

#[tokio::test]
async fn a_new_scaler_reads_the_rhythm_from_the_log_and_is_on_time_at_once() -> Result<()> {
    const PERIOD: Duration = Duration::from_secs(300);
    let world = World::new("rhythm", PARTITIONS, 0).await?;
    // The consumer takes a start-up to join, and the scaler needs another before the next run.
    let until_next = 4 * STARTUP;
    let (next, now) = (Instant::now() + until_next, SystemTime::now().duration_since(UNIX_EPOCH)?);
    let first = now + until_next - 4 * PERIOD;
    let (mut times, mut at) = (Vec::new(), first - PERIOD / 2);
    while at < now {
        times.push(at);
        let is_run = at >= first && (at - first).as_secs() % PERIOD.as_secs() < RUN.as_secs();
        at += Duration::from_secs_f64(1.0 / if is_run { BUSY } else { QUIET });
    }
    for partition in 0..PARTITIONS {
        let own = times.iter().copied().skip(partition as usize).step_by(PARTITIONS as usize);
        world.kafka.produce_dated(&world.topic, partition, own).await?;
    }
    world.kafka.set_commits(&world.group, &world.topic, &world.kafka.log_ends(&world.topic).await?).await?;

    let job = Job::start(world).await?;
    let operator = job.world.ns.operator().await?;
    let scaler = job.scaler().await?;
    let late = job.run_at(next).await?;
    assert_eq!(
        (late, &scaler.status()["rescales"][0]["reason"]),
        (0, &json!("RiseExpected")),
        "{}",
        operator.log()
    );
    assert!(!operator.lines_with("traffic rises every").is_empty());
    Ok(())
}

#[tokio::test]
#[ignore = "takes 20 minutes; see docs/benchmarks.md"]
async fn a_job_is_on_time_by_its_fourth_run_after_a_restart_and_for_a_new_scaler() -> Result<()> {
    const PERIOD: Duration = Duration::from_secs(180);
    let job = Job::start(World::new("recurring", PARTITIONS, 0).await?).await?;
    let mut operator = job.world.ns.operator().await?;
    let mut scaler = job.scaler().await?;
    let (first, mut late) = (Instant::now() + PERIOD / 2, Vec::new());
    for run in 0..6 {
        late.push(job.run_at(first + run * PERIOD).await?);
        // Runs this close are not worth two rebalances, so the pods would stay. Each must be asked for anew.
        job.worker.scale(1).await?;
        match run {
            3 => operator.restart().await?,
            4 => {
                scaler.delete().await?;
                scaler = job.scaler().await?;
            }
            _ => {}
        }
    }
    println!(
        "late records in each run: {late:?}; counts {:?}\n{}",
        job.worker.counts().await?,
        operator.log()
    );
    assert!(late[0] > 0 && late[3..] == [0; 3], "{late:?}");
    Ok(())
}
