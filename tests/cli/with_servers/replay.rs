//! `scan --history` and `simulate --group`, on topics whose records have known timestamps.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use harness::kafka::{Kafka, unique};
use harness::kubernetes::PATIENCE;
use rdkafka::ClientConfig;
use rdkafka::producer::{FutureProducer, FutureRecord};
use serde_json::json;

use super::scan::Site;
use crate::cgscaler;

/// Writes `counts[minute][partition]` records, spread over each minute from `start` on.
async fn write(kafka: &Kafka, topic: &str, start: u64, counts: &[Vec<u64>]) -> Result<()> {
    let producer: FutureProducer = ClientConfig::new()
        .set("bootstrap.servers", kafka.bootstrap())
        .set("enable.idempotence", "true")
        .create()?;
    for (minute, counts) in (0..).zip(counts) {
        let records = (0..).zip(counts).flat_map(|(partition, &count)| {
            (0..count).map(move |n| (partition, (start + minute * 60) * 1000 + n * 60_000 / count))
        });
        let sends = records.map(|(partition, millis)| {
            producer.send(
                FutureRecord::<(), _>::to(topic).partition(partition).timestamp(millis as i64).payload(""),
                PATIENCE,
            )
        });
        futures::future::join_all(sends)
            .await
            .into_iter()
            .collect::<Result<Vec<_>, _>>()
            .map_err(|(error, _)| error)?;
    }
    Ok(())
}

fn this_minute() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / 60 * 60
}

#[tokio::test]
async fn each_step_is_rebuilt_and_replayed_at_todays_size_and_under_a_scaler() -> Result<()> {
    let site = Site::new().await?;
    let (topic, group) = (site.kafka.topic("orders", 3).await?, unique("billing"));
    let counts: Vec<Vec<u64>> =
        (0..30).map(|minute| vec![120 + minute * 7 % 50, 60, minute % 3 * 15]).collect();
    write(&site.kafka, &topic, this_minute() - 32 * 60, &counts).await?;
    // The last minute of the second partition waits.
    let mut commits = site.kafka.log_ends(&topic).await?;
    commits[1] -= 60;
    site.kafka.set_commits(&group, &topic, &commits).await?;
    let pods = site.workload("Deployment", "billing", 5, json!([])).await?;
    let _members = site.join(&group, &topic, &pods).await?;

    let flags = format!("-g {group} --history 1h --step 1m");
    let simulate = format!("simulate -b {} {flags}", site.kafka.bootstrap());
    let (given, seen) = (format!("{flags} --pod-capacity 50 -o json"), format!("{flags} --startup 5s"));
    let (given, seen, simulated) =
        tokio::try_join!(site.scan(&given), site.scan(&seen), cgscaler(&simulate, ""))?;

    let found = given.ok().json()?["workloads"][0].take();
    let steps =
        found["replay"]["traffic"].as_array().unwrap().iter().map(|step| step["messages"].as_u64().unwrap());
    let (steps, written): (Vec<_>, Vec<u64>) =
        (steps.collect(), counts.iter().map(|counts| counts.iter().sum()).collect());
    assert_eq!((&steps[..30], steps[30..].iter().sum::<u64>()), (&written[..], 0));
    assert_eq!(found["lag"], 60);
    assert!((150.0..600.0).contains(&found["delaySeconds"].as_f64().unwrap()), "{}", found["delaySeconds"]);
    let number = |path: &str| found["replay"].pointer(path).and_then(|value| value.as_f64()).unwrap();
    assert_eq!(number("/today/podHours"), 5.0 * number("/durationSeconds") / 3600.0);
    assert!(
        number("/scaler/podHours") <= 0.61 * number("/today/podHours") && number("/scaler/latePercent") < 1.0,
        "{found}"
    );
    assert_eq!(found["replay"]["savingIsLowerBound"], false);

    seen.ok().says("/s (seen)").says("would have saved at least").says("the saving is a lower bound");
    let messages =
        format!("{},{:03} messages", written.iter().sum::<u64>() / 1000, written.iter().sum::<u64>() % 1000);
    simulated.ok().says(&messages).says("3 partitions, pods of 2.").says("fixed at 5").says("lower bound");
    Ok(())
}

#[tokio::test]
async fn timestamps_that_cannot_be_trusted_are_not_replayed() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let (topic, group) = (kafka.topic("ahead", 1).await?, unique("billing"));
    write(&kafka, &topic, this_minute() + 30 * 60, &[vec![5]]).await?;
    kafka.set_commits(&group, &topic, &[5]).await?;
    let simulate = async |flags: &str| {
        cgscaler(&format!("simulate -b {} -g {group} {flags}", kafka.bootstrap()), "").await
    };
    simulate("--history 1h").await?.failed().says("cannot be trusted: some records are dated in the future");
    simulate("--history 1h --step 2h").await?.failed().says("--step must be");
    assert_eq!(simulate("--shape daily").await?.says("cannot be used with").code, Some(2));
    assert_eq!(
        cgscaler(&format!("simulate -b {}", kafka.bootstrap()), "").await?.says("--group").code,
        Some(2)
    );
    Ok(())
}
