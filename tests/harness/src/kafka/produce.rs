//! Writing records: at once, at a steady rate, or in a transaction.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use tokio::task::JoinHandle;

use super::{Kafka, PATIENCE, config, unique};

impl Kafka {
    /// Writes `count` records to one partition, and waits until the broker has them.
    pub async fn produce(&self, topic: &str, partition: u32, count: u64) -> Result<()> {
        send(&self.producer, topic, (0..count).map(|_| partition)).await
    }

    /// Writes one record to the partition for each timestamp, given as the time since the Unix epoch.
    pub async fn produce_dated(
        &self,
        topic: &str,
        partition: u32,
        timestamps: impl IntoIterator<Item = Duration>,
    ) -> Result<()> {
        let dated = |at: Duration| record(topic, partition).timestamp(at.as_millis() as i64);
        send_records(&self.producer, timestamps.into_iter().map(dated).collect()).await
    }

    /// Writes `count` records in all, in turn to each partition from the first.
    pub async fn produce_evenly(&self, topic: &str, count: u64) -> Result<()> {
        let partitions = u64::from(self.partitions(topic).await?);
        ensure!(partitions > 0, "{topic} does not exist");
        send(&self.producer, topic, (0..count).map(|index| (index % partitions) as u32)).await
    }

    /// Writes `per_second` records, in turn to each partition that the topic has now, until dropped.
    pub async fn traffic(&self, topic: &str, per_second: f64) -> Result<Traffic> {
        let partitions = self.partitions(topic).await?;
        ensure!(partitions > 0, "{topic} does not exist");
        Ok(self.traffic_to(topic, (0..partitions).collect(), per_second))
    }

    /// As [`Self::traffic`], to `partitions` in turn. Name one twice to make it twice as hot.
    pub fn traffic_to(&self, topic: &str, partitions: Vec<u32>, per_second: f64) -> Traffic {
        let flow = Arc::new(Flow { per_second: Mutex::new(per_second), ..Flow::default() });
        let (producer, topic, shared) = (self.producer.clone(), topic.to_owned(), flow.clone());
        let task = tokio::spawn(async move {
            let (mut turn, mut owed, mut last) = (partitions.into_iter().cycle(), 0.0, Instant::now());
            while !shared.stopped.load(Relaxed) {
                tokio::time::sleep(Duration::from_millis(100)).await;
                let now = Instant::now();
                owed += *shared.per_second.lock().unwrap() * (now - last).as_secs_f64();
                last = now;
                for partition in turn.by_ref().take(owed as usize) {
                    // Not awaited, so that one dead leader does not stop the other partitions' records.
                    let queued = producer.send_result(record(&topic, partition)).is_ok();
                    shared.sent.fetch_add(queued.into(), Relaxed);
                }
                owed = owed.fract();
            }
        });
        Traffic { flow, task, kafka: self.clone() }
    }

    /// Opens a transaction.
    pub async fn transaction(&self) -> Result<Transaction> {
        self.blocking(|kafka| {
            let producer: FutureProducer = config(&kafka.bootstrap)
                .set("transactional.id", unique("transaction"))
                .set("transaction.timeout.ms", "600000")
                .create()?;
            producer.init_transactions(PATIENCE)?;
            producer.begin_transaction()?;
            Ok(Transaction(producer))
        })
        .await
    }
}

#[derive(Default)]
struct Flow {
    per_second: Mutex<f64>,
    sent: AtomicU64,
    stopped: AtomicBool,
}

pub struct Traffic {
    flow: Arc<Flow>,
    task: JoinHandle<()>,
    kafka: Kafka,
}

impl Traffic {
    pub fn set_rate(&self, per_second: f64) {
        *self.flow.per_second.lock().unwrap() = per_second;
    }

    pub fn sent(&self) -> u64 {
        self.flow.sent.load(Relaxed)
    }

    /// Waits until the broker has every record that was sent, and returns their number.
    pub async fn stop(mut self) -> Result<u64> {
        self.flow.stopped.store(true, Relaxed);
        (&mut self.task).await?;
        self.kafka.blocking(|kafka| Ok(kafka.producer.flush(PATIENCE)?)).await?;
        Ok(self.sent())
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// An open transaction. Its end writes a marker to each partition that it touched.
pub struct Transaction(FutureProducer);

impl Transaction {
    pub async fn produce(&self, topic: &str, partition: u32, count: u64) -> Result<()> {
        send(&self.0, topic, (0..count).map(|_| partition)).await
    }

    pub async fn commit(self) -> Result<()> {
        Ok(tokio::task::spawn_blocking(move || self.0.commit_transaction(PATIENCE)).await??)
    }

    pub async fn abort(self) -> Result<()> {
        Ok(tokio::task::spawn_blocking(move || self.0.abort_transaction(PATIENCE)).await??)
    }
}

fn record(topic: &str, partition: u32) -> FutureRecord<'_, (), str> {
    FutureRecord::to(topic).partition(partition as i32).payload("record")
}

async fn send(producer: &FutureProducer, topic: &str, partitions: impl Iterator<Item = u32>) -> Result<()> {
    send_records(producer, partitions.map(|partition| record(topic, partition)).collect()).await
}

async fn send_records(producer: &FutureProducer, records: Vec<FutureRecord<'_, (), str>>) -> Result<()> {
    let mut records = records.into_iter();
    while records.len() > 0 {
        // Well below the size of the producer's queue.
        let sends: Vec<_> =
            records.by_ref().take(20_000).map(|record| producer.send(record, PATIENCE)).collect();
        try_join_all(sends).await.map_err(|(error, _)| error)?;
    }
    Ok(())
}
