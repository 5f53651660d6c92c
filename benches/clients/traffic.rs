//! Writes a scenario's records. They arrive at random, on random partitions, and are the same on every run.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use harness::kafka::Kafka;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::util::current_time_millis;
use rdkafka::{ClientConfig, ClientContext};
use tokio::task::block_in_place;

use crate::PATIENCE;
use crate::scenarios::{GOAL, Incident, SCORED, Scenario};

const TICK: Duration = Duration::from_millis(250);
/// The size of a small JSON event. It sets how many records fit in a fetch.
const VALUE_BYTES: usize = 250;

/// A topic's name and a partition's number.
pub type Partition = (String, u32);

#[derive(Default)]
pub struct Sent {
    /// Each record's timestamp, in Unix milliseconds and in the order of the offsets.
    pub written: BTreeMap<Partition, Vec<i64>>,
    /// The most that the broker's answer to a write was behind that write's time. Scalers see a stall as a lull
    /// and then a burst, and its records have waited before any consumer could read them.
    pub longest_stall: Duration,
}

/// Keeps the longest time from when a record was due until the broker had it.
#[derive(Default)]
struct Stalls(Mutex<Duration>);

impl ClientContext for Stalls {}

impl ProducerContext for Stalls {
    type DeliveryOpaque = Box<Instant>;

    fn delivery(&self, _: &DeliveryResult, due: Box<Instant>) {
        let mut longest = self.0.lock().unwrap();
        *longest = due.elapsed().max(*longest);
    }
}

/// Goes on for one goal past the scored time, so that the last scored record meets no lull.
pub async fn send(scenario: &Scenario, kafka: &Kafka, start: Instant) -> Result<Sent> {
    // A broker takes a connection's requests one at a time, so each scenario has a producer of its own.
    let producer: ThreadedProducer<Stalls> = ClientConfig::new()
        .set("bootstrap.servers", kafka.bootstrap())
        // This keeps the order, so that a record's offset is its place in `Sent::written`.
        .set("enable.idempotence", "true")
        .create_with_context(Stalls::default())?;
    let seed =
        scenario.name().bytes().fold(0u64, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    let (mut random, mut sent, topics) = (Rng::with_seed(seed), Sent::default(), scenario.topics());
    for time in (0..).map(|tick| TICK * tick).take_while(|&time| time <= SCORED + GOAL) {
        tokio::time::sleep_until((start + time).into()).await;
        let backlogs = scenario.incidents.iter().map(|&(at, incident)| match incident {
            Incident::Backlog(records) if Duration::from_secs(at) == time => records,
            _ => 0,
        });
        for _ in 0..backlogs.sum::<usize>() + poisson(&mut random, scenario.rate(time) * TICK.as_secs_f64()) {
            let (topic, partitions) = &topics[pick_topic(&mut random, scenario)];
            let (partition, now) = (random.u32(..partitions), current_time_millis());
            let work = format!("{} {} ", random.u64(scenario.job.clone()), scenario.hold.as_millis());
            let value = format!("{work:.<VALUE_BYTES$}");
            let record = BaseRecord::<(), _, _>::with_opaque_to(topic, Box::new(start + time));
            let record = record.partition(partition as i32).payload(&value).timestamp(now);
            producer.send(record).map_err(|(error, _)| error)?;
            sent.written.entry((topic.clone(), partition)).or_default().push(now);
        }
    }
    block_in_place(|| producer.flush(PATIENCE))?;
    sent.longest_stall = *producer.context().0.lock().unwrap();
    for (topic, _) in topics {
        for (partition, end) in (0..).zip(kafka.log_ends(&topic).await?) {
            let records = sent.written.entry((topic.clone(), partition)).or_default().len();
            ensure!(records as u64 == end, "{topic}/{partition} has {end} records, of {records} sent");
        }
    }
    Ok(sent)
}

/// The number of arrivals in a time that has `mean` of them on average.
fn poisson(random: &mut Rng, mean: f64) -> usize {
    let mut elapsed = 0.0;
    let arrivals = std::iter::repeat_with(|| {
        elapsed -= (1.0 - random.f64()).ln();
        elapsed
    });
    arrivals.take_while(|&at| at < mean).count()
}

fn pick_topic(random: &mut Rng, scenario: &Scenario) -> usize {
    let mut left = random.f64();
    let found = scenario.topics.iter().position(|(_, _, share)| {
        left -= share;
        left < 0.0
    });
    found.unwrap_or(0)
}
