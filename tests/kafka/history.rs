//! Past traffic, read from timestamps.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use cgscaler::clock::now;
use cgscaler::kafka::{Connection, Distortion, Inspector, Query};
use cgscaler::scaling::{Reason, Time};
use harness::kafka::{Kafka, unique};

use crate::watched::{Watched, listed};

const DAY: f64 = 86_400.0;

/// As the time since the Unix epoch, in whole milliseconds.
pub fn ago(seconds: f64) -> Duration {
    Duration::from_millis(((now().as_secs_f64() - seconds) * 1000.0) as u64)
}

/// A topic whose old records retention leaves alone.
pub async fn kept_topic(kafka: &Kafka, partitions: u32) -> Result<String> {
    let name = unique("dated");
    kafka.create_topic_with(&name, partitions, 1, &[("retention.ms", "-1")]).await?;
    Ok(name)
}

/// Writes bursts at random, from `oldest` seconds ago until now, and gives each partition's dates.
async fn write_bursts(
    kafka: &Kafka,
    topic: &str,
    partitions: u32,
    oldest: f64,
) -> Result<Vec<Vec<Duration>>> {
    let (mut random, mut all) = (fastrand::Rng::with_seed(7), Vec::new());
    for partition in 0..partitions {
        let mut dates = Vec::new();
        for _ in 0..60 {
            let start = oldest.powf(random.f64().sqrt()) + 30.0;
            dates.extend((0..random.usize(1..80)).map(|_| ago(start - 25.0 * random.f64())));
        }
        dates.sort();
        kafka.produce_dated(topic, partition, dates.clone()).await?;
        all.push(dates);
    }
    Ok(all)
}

fn written_by(dates: &[Duration], time: Time) -> u64 {
    dates.partition_point(|&date| date < time.0) as u64
}

async fn inspector(kafka: &Kafka) -> Inspector {
    Inspector::connect(&Connection::plaintext(kafka.bootstrap()), None).await.unwrap()
}

fn hourly(hours: u32) -> Vec<Time> {
    (0..hours).rev().map(|hour| Time(ago(3600.0 * f64::from(hour)))).collect()
}

#[tokio::test]
async fn each_partitions_log_end_is_rebuilt_exactly() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let topics = [kept_topic(&kafka, 3).await?, kept_topic(&kafka, 1).await?, unique("missing")];
    let mut dates = write_bursts(&kafka, &topics[0], 2, 7.0 * DAY).await?;
    dates.push(Vec::new());
    let times: Vec<_> = (0..2016).rev().map(|step| Time(ago(300.0 * f64::from(step)))).collect();

    let shares = Mutex::new(Vec::new());
    let progress = |share| shares.lock().unwrap().push(share);
    let found = inspector(&kafka).await.history(&topics, &times, 100, progress).await;
    let history = found[0].as_ref().unwrap();
    let expected: Vec<Vec<_>> =
        dates.iter().map(|dates| times.iter().map(|&time| written_by(dates, time)).collect()).collect();
    assert_eq!((&history.log_ends, history.known_since, history.distortion), (&expected, None, None));
    assert_eq!(found[1].as_ref().unwrap().log_ends, [[0; 2016]]);
    assert_eq!(found[2].as_ref().unwrap_err().reason, Reason::TopicNotFound);
    let shares = shares.into_inner()?;
    assert!(shares.is_sorted() && shares.last() == Some(&1.0), "{shares:?}");
    Ok(())
}

#[tokio::test]
async fn the_rate_of_requests_is_kept_and_deleted_records_are_named() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let topic = kept_topic(&kafka, 1).await?;
    let dates: Vec<_> = (0..40).rev().map(|hour| ago(3600.0 * f64::from(hour) + 60.0)).collect();
    kafka.produce_dated(&topic, 0, dates.clone()).await?;
    kafka.delete_records(&topic, 0, 10).await?;

    let (inspector, start) = (inspector(&kafka).await, Instant::now());
    let history = inspector.history(&[topic], &hourly(48), 5, |_| {}).await.remove(0).unwrap();
    assert!(start.elapsed() >= Duration::from_secs(30 / 5));
    assert_eq!(history.known_since, Some(Time(dates[10])));
    assert!(history.log_ends[0][18..].iter().copied().eq(11..=40));
    Ok(())
}

#[tokio::test]
async fn each_kind_of_distortion_is_named_and_gives_a_watch_no_past() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let mut topics = Vec::new();
    for date in [ago(-1800.0), Duration::from_millis(now().0.as_secs()), ago(DAY), ago(900.0)] {
        topics.push(kept_topic(&kafka, 1).await?);
        kafka.produce_dated(&topics[topics.len() - 1], 0, [date]).await?;
    }
    let replay = async { while kafka.produce_dated(&topics[2], 0, [ago(DAY)]).await.is_ok() {} };
    let check = async {
        let watch = |topic: &String| {
            Watched::asking(&kafka, Query { read_past: true, ..Query::new("distorted", listed(&[topic])) })
        };
        let watched: Vec<_> = topics.iter().map(watch).collect();
        let found = inspector(&kafka).await.history(&topics, &hourly(48), 100, |_| {}).await;
        let verdicts: Vec<_> = found.into_iter().map(|history| history.unwrap().distortion).collect();
        let expected = [Distortion::DatedAhead, Distortion::Undated, Distortion::DatedBack].map(Some);
        assert_eq!((&verdicts[..3], verdicts[3]), (&expected[..], None));

        let shown = watched[3].until(|seen| seen.past.is_some()).await?.at;
        for distorted in &watched[..3] {
            assert_eq!(distorted.until(|seen| seen.at > shown + Duration::from_secs(2)).await?.past, None);
        }
        Ok(())
    };
    tokio::select! {
        () = replay => anyhow::bail!("the replay failed"),
        outcome = check => outcome,
    }
}

#[tokio::test]
async fn a_watch_gives_the_sum_of_its_topics_past_in_finer_steps_the_newer_it_is() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let (a, b) = (kept_topic(&kafka, 2).await?, kept_topic(&kafka, 1).await?);
    let dates =
        [write_bursts(&kafka, &a, 2, 9.0 * DAY).await?, write_bursts(&kafka, &b, 1, DAY).await?].concat();
    let watched = Watched::asking(&kafka, Query { read_past: true, ..Query::new("past", listed(&[&a, &b])) });
    let reaches = |age| {
        move |seen: &cgscaler::scaling::Observation| {
            seen.past.as_ref().is_some_and(|past| past.log_ends[0].0.0 < ago(age))
        }
    };
    let past = watched.until(reaches(7.9 * DAY)).await?.past.clone().unwrap();

    for &(time, sum) in &past.log_ends {
        assert_eq!(sum, dates.iter().map(|dates| written_by(dates, time)).sum::<u64>());
    }
    let newest = past.log_ends[past.log_ends.len() - 1].0;
    for pair in past.log_ends.windows(2).filter(|pair| pair[0].1 != pair[1].1) {
        let step = match (newest - pair[0].0).as_secs() {
            ..1800 => 10,
            1800..14_400 => 60,
            _ => 300,
        };
        assert!(pair[0].0 < pair[1].0 && (pair[1].0 - pair[0].0).as_secs() <= step, "{pair:?}");
    }
    assert!(past.log_ends.len() < 600, "quiet stretches take no room");
    watched.until(|seen| seen.past.is_none()).await.map(drop)
}
