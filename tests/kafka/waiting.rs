//! The age of records that were waiting before the watch began.

use std::time::Duration;

use anyhow::Result;
use cgscaler::clock::now;
use cgscaler::scaling::{Commit, Observation};
use harness::kafka::{Kafka, unique};

use crate::history::{ago, kept_topic};
use crate::watched::{Watched, discovered, each};

fn is_dated(seen: &Observation) -> bool {
    seen.partitions().any(|partition| partition.waiting_since.is_some())
}

#[tokio::test]
async fn a_waiting_record_is_dated_within_a_fifth_and_never_too_early_until_its_commit_moves() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("waiting"));
    let ages = [40, 700, 30_000, 900_000];
    let (topic, mut written) = (kept_topic(&kafka, 5).await?, Vec::new());
    for (partition, age) in ages.into_iter().enumerate() {
        // From twice that age until now, so that the record at offset 500 has that age.
        let dates: Vec<_> = (0..1000).map(|index| ago(age as f64 * (2.0 - index as f64 / 500.0))).collect();
        written.push(dates[500]);
        kafka.produce_dated(&topic, partition as u32, dates).await?;
    }
    kafka.produce_dated(&topic, 4, [ago(500.0)]).await?;
    kafka.set_commits(&group, &topic, &[500, 500, 500, 500, 1]).await?;

    let watched = Watched::new(&kafka, &group, discovered(&[]));
    let seen = watched.until(is_dated).await?;
    let since = each(&seen, |p| p.waiting_since);
    for (since, written) in since.iter().zip(written) {
        let (found, real) = (now() - since.unwrap(), now().0 - written);
        assert!(
            found <= real + Duration::from_millis(5) && found >= real.mul_f64(0.8),
            "{found:?} for {real:?}"
        );
    }
    assert_eq!(since[4], None);

    kafka.produce(&topic, 0, 3).await?;
    kafka.set_commits(&group, &topic, &[500, 501]).await?;
    let later = watched.until(|seen| seen.topics[0].partitions[1].commit == Commit::At(501)).await?;
    assert_eq!(each(&later, |p| p.waiting_since), [since[0], None, since[2], since[3], None]);
    Ok(())
}

#[tokio::test]
async fn distorted_timestamps_date_nothing() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("distorted"));
    let in_seconds = Duration::from_millis(now().0.as_secs());
    let mut topics = Vec::new();
    for dates in [[ago(300.0), ago(-1800.0)], [in_seconds; 2], [ago(300.0); 2], [ago(300.0); 2]] {
        let topic = kept_topic(&kafka, 1).await?;
        kafka.produce_dated(&topic, 0, dates).await?;
        kafka.set_commits(&group, &topic, &[0]).await?;
        topics.push(topic);
    }
    let dated = |seen: &Observation| {
        let is_dated =
            |name| seen.topics.iter().any(|t| t.name == name && t.partitions[0].waiting_since.is_some());
        topics.iter().cloned().map(is_dated).collect::<Vec<_>>()
    };
    let watched = Watched::new(&kafka, &group, discovered(&[]));
    let first = watched.until(|seen| dated(seen)[2..] == [true, true]).await?;
    assert_eq!(
        dated(&*watched.until(|seen| seen.commits_at > first.commits_at).await?),
        [false, false, true, true]
    );

    // A replay gives itself away with its next records.
    kafka.produce_dated(&topics[2], 0, [ago(290.0); 5]).await?;
    watched.until(|seen| dated(seen) == [false, false, false, true]).await?;
    Ok(())
}
