//! The default goal, with real consumers of a known speed. tests/simulation runs the same traffic.

use std::time::{Duration, Instant};

use anyhow::Result;
use harness::kafka::{Consumer, ConsumerOptions};
use harness::kubernetes::until;
use serde_json::json;

use crate::jvm::Jvm;
use crate::world::World;

const SPEED: f64 = 50.0;
const QUIET: f64 = 25.0;
const STEP_LASTS: Duration = Duration::from_secs(150);

#[tokio::test]
async fn with_no_settings_it_learns_the_speed_meets_a_fivefold_step_and_comes_back_down() -> Result<()> {
    let world = World::new("delay", 12, 0).await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let options = ConsumerOptions {
        speed: Some(SPEED),
        commit_interval: Some(Duration::from_secs(5)),
        ..ConsumerOptions::new(&world.group, &[&world.topic])
    };
    let kafka = world.kafka.clone();
    let pods = world.ns.run_pods(&worker, move |_| kafka.consumer(&options));
    let operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", json!({})).await?;
    until("a consumer", async || Ok((pods.each(|it| it.holds().len()) == [12]).then_some(()))).await?;
    scaler.until_ready().await?;

    let traffic = world.kafka.traffic(&world.topic, QUIET).await?;
    operator.keeps(&worker, 1, Duration::from_secs(20)).await?;

    traffic.set_rate(5.0 * QUIET);
    let stepped = Instant::now();
    worker.until("more pods", |it| it["spec"]["replicas"] != 1).await?;
    let reaction = stepped.elapsed();
    tokio::time::sleep(STEP_LASTS.saturating_sub(reaction)).await;
    let up = worker.counts().await?;
    assert!(up.len() <= 3 && (2..=6).contains(&worker.replicas()), "the step was met with {up:?}");
    let handled = pods.each(Consumer::handled).concat();
    let longest = handled.iter().map(|record| record.delay).max().unwrap_or_default();
    assert!(longest <= Duration::from_secs(60), "a message waited {longest:?}");

    traffic.set_rate(QUIET);
    let fell = Instant::now();
    worker.until_within(Duration::from_secs(300), "1 replica", |it| it["spec"]["replicas"] == 1).await?;
    let descent = fell.elapsed();
    let status = scaler.until_status("1 replica", |status| status["currentReplicas"] == 1).await?;
    let learned = status["podCapacity"].as_f64().unwrap_or_default();
    println!(
        "learned {learned}/s; counts {:?}; up after {reaction:.0?}, down after {descent:.0?}; \
         longest wait {longest:.0?}\n{:#}\n{:#}",
        worker.counts().await?,
        status["rescales"],
        status["learned"],
    );
    assert!((learned / SPEED - 1.0).abs() <= 0.15, "learned {learned} of consumers that handle {SPEED}");
    Ok(())
}

/// The Java client reads its partitions in turns, so its oldest message waits about twice its backlog.
#[tokio::test]
async fn a_slow_overload_of_java_consumers_is_met_in_time() -> Result<()> {
    let (world, jvm) = (World::new("turns", 24, 0).await?, Jvm::start()?);
    let worker = world.ns.deployment("worker", 2).await?;
    let (java, group, topic) = (jvm.clone(), world.group.clone(), world.topic.clone());
    let pods = world.ns.run_pods(&worker, move |_| java.worker(&group, &topic, SPEED));
    until("two consumers", async || Ok((pods.each(|it| it.held()) == [12; 2]).then_some(()))).await?;
    let _operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", json!({})).await?;
    scaler.until_ready().await?;

    let traffic = world.kafka.traffic(&world.topic, 2.4 * SPEED).await?;
    worker.until_within(Duration::from_secs(400), "more pods", |it| it["spec"]["replicas"] != 2).await?;
    let waiting = traffic.sent() as usize;
    until("the backlog to be handled", async || Ok((jvm.waits().len() >= waiting).then_some(()))).await?;
    let waits = jvm.waits();
    let late = waits.iter().filter(|&&wait| wait > Duration::from_secs(60)).count();
    let figures = format!("{late} of {} late; longest wait {:.0?}", waits.len(), waits.iter().max());
    println!("{figures}; counts {:?}", worker.counts().await?);
    assert!(100 * late <= waits.len(), "{figures}");
    Ok(())
}

/// After the step down its member blocks past due records once, which must not bring the pods back.
#[tokio::test]
async fn consumers_that_sleep_on_each_record_end_on_one_pod_after_one_trial() -> Result<()> {
    const HOLD: Duration = Duration::from_secs(70);
    let world = World::new("held", 6, 0).await?;
    let worker = world.ns.deployment("worker", 1).await?;
    let options = ConsumerOptions { hold: HOLD, ..ConsumerOptions::new(&world.group, &[&world.topic]) };
    let kafka = world.kafka.clone();
    let pods = world.ns.run_pods(&worker, move |_| kafka.consumer(&options));
    until("a consumer", async || Ok((pods.each(|it| it.holds().len()) == [6]).then_some(()))).await?;
    let operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", json!({})).await?;
    scaler.until_ready().await?;

    let _traffic = world.kafka.traffic(&world.topic, 2.0).await?;
    worker.until_within(2 * HOLD, "a trial", |it| it["spec"]["replicas"] != 1).await?;
    worker.until_within(4 * HOLD, "its end", |it| it["spec"]["replicas"] == 1).await?;
    operator.keeps(&worker, 1, 3 * HOLD / 2).await?;
    scaler.until_diagnosis("StandingDelay").await?;
    let handled = pods.each(Consumer::handled).concat();
    let longest = handled.iter().rev().take(20).map(|record| record.delay).max().unwrap_or_default();
    assert!((HOLD..HOLD + Duration::from_secs(10)).contains(&longest), "the last records waited {longest:?}");
    Ok(())
}
