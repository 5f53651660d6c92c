//! A real librdkafka consumer on a thread of its own.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext, Rebalance};
use rdkafka::{ClientConfig, ClientContext, Message, TopicPartitionList};

use super::{Kafka, config};

/// Start from [`ConsumerOptions::new`], and change fields with struct update syntax.
#[derive(Clone, Debug)]
pub struct ConsumerOptions {
    pub group: String,
    /// A name that starts with `^` is a pattern.
    pub topics: Vec<String>,
    /// `range`, `roundrobin` or `cooperative-sticky`; under KIP-848, `uniform` or `range`.
    pub assignor: Option<&'static str>,
    pub kip_848: bool,
    /// Makes it a static member.
    pub instance_id: Option<String>,
    pub client_id: Option<String>,
    /// `earliest` or `latest`.
    pub offset_reset: &'static str,
    pub read_committed: bool,
    /// Records handled each second; `None` is as fast as they come.
    pub speed: Option<f64>,
    /// It blocks on each record until that is this old.
    pub hold: Duration,
    /// `None` never commits. Only handled records are committed.
    pub commit_interval: Option<Duration>,
    /// Calls `assign()` on these partitions of each topic, and so never joins the group.
    pub assign: Option<Vec<u32>>,
    /// Further librdkafka properties, which win over the rest.
    pub properties: Vec<(&'static str, String)>,
}

impl ConsumerOptions {
    /// A fast classic `range` consumer that starts at the earliest record and commits each second.
    pub fn new(group: &str, topics: &[&str]) -> Self {
        Self {
            group: group.to_owned(),
            topics: topics.iter().map(|&topic| topic.to_owned()).collect(),
            assignor: None,
            kip_848: false,
            instance_id: None,
            client_id: None,
            offset_reset: "earliest",
            read_committed: true,
            speed: None,
            hold: Duration::ZERO,
            commit_interval: Some(Duration::from_secs(1)),
            assign: None,
            properties: Vec::new(),
        }
    }

    fn config(&self, bootstrap: &str) -> ClientConfig {
        let mut config = config(bootstrap);
        config
            .set("group.id", &self.group)
            .set("auto.offset.reset", self.offset_reset)
            .set("isolation.level", if self.read_committed { "read_committed" } else { "read_uncommitted" })
            .set("enable.auto.offset.store", "false")
            .set("enable.auto.commit", self.commit_interval.is_some().to_string())
            .set("topic.metadata.refresh.interval.ms", "3000")
            .set("fetch.wait.max.ms", "1000");
        if !self.kip_848 {
            config
                .set("partition.assignment.strategy", self.assignor.unwrap_or("range"))
                .set("heartbeat.interval.ms", "1000")
                .set("session.timeout.ms", "20000");
        }
        let optional = [
            ("group.protocol", self.kip_848.then(|| "consumer".to_owned())),
            ("group.remote.assignor", self.assignor.filter(|_| self.kip_848).map(str::to_owned)),
            ("group.instance.id", self.instance_id.clone()),
            ("client.id", self.client_id.clone()),
            ("auto.commit.interval.ms", self.commit_interval.map(|every| every.as_millis().to_string())),
        ];
        let set = optional.into_iter().filter_map(|(name, value)| Some((name, value?)));
        for (name, value) in set.chain(self.properties.iter().cloned()) {
            config.set(name, value);
        }
        config
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handled {
    pub topic: Arc<str>,
    pub partition: u32,
    pub offset: u64,
    /// From the record's own timestamp until it was handled.
    pub delay: Duration,
}

#[derive(Default)]
struct State {
    speed: Option<f64>,
    hold: Duration,
    handled: Mutex<Vec<Handled>>,
    holds: Mutex<Vec<(String, u32)>>,
    stopped: AtomicBool,
}

struct Context(Arc<State>);

impl ClientContext for Context {}

impl ConsumerContext for Context {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, _: &Rebalance<'_>) {
        note_assignment(consumer);
    }
}

fn note_assignment(consumer: &BaseConsumer<Context>) {
    let list = consumer.assignment().unwrap_or_default();
    let mut holds: Vec<_> =
        list.elements().iter().map(|p| (p.topic().to_owned(), p.partition() as u32)).collect();
    holds.sort();
    *consumer.context().0.holds.lock().unwrap() = holds;
}

/// Dropping it makes it commit and leave in the background; [`Consumer::close`] waits for that.
pub struct Consumer {
    state: Arc<State>,
    thread: Option<JoinHandle<()>>,
}

impl Kafka {
    /// Starts a consumer, and returns before it has joined.
    pub fn consumer(&self, options: &ConsumerOptions) -> Result<Consumer> {
        let state = Arc::new(State { speed: options.speed, hold: options.hold, ..State::default() });
        let consumer: BaseConsumer<_> =
            options.config(&self.bootstrap).create_with_context(Context(state.clone()))?;
        if let Some(partitions) = &options.assign {
            let mut list = TopicPartitionList::new();
            for topic in &options.topics {
                for &partition in partitions {
                    list.add_partition(topic, partition as i32);
                }
            }
            consumer.assign(&list)?;
            note_assignment(&consumer);
        } else {
            consumer.subscribe(&options.topics.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        Ok(Consumer { state, thread: Some(thread::spawn(move || consume(&consumer))) })
    }
}

fn consume(consumer: &BaseConsumer<Context>) {
    const NAP: Duration = Duration::from_millis(50);
    let state = &consumer.context().0;
    let (mut free_at, mut topic) = (Instant::now(), Arc::<str>::from(""));
    while !state.stopped.load(Relaxed) {
        let Some(Ok(record)) = consumer.poll(Duration::from_millis(250)) else { continue };
        if let Some(speed) = state.speed {
            // Oversleeping is made up for, so that the speed holds on a busy machine; waiting for records is not.
            free_at = free_at.max(Instant::now() - 4 * NAP) + Duration::from_secs_f64(1.0 / speed);
        }
        let age = || {
            let millis =
                rdkafka::util::current_time_millis() - record.timestamp().to_millis().unwrap_or_default();
            Duration::from_millis(millis.max(0) as u64)
        };
        while (free_at > Instant::now() + NAP || age() < state.hold) && !state.stopped.load(Relaxed) {
            thread::sleep(NAP);
        }
        if *topic != *record.topic() {
            topic = record.topic().into();
        }
        state.handled.lock().unwrap().push(Handled {
            topic: topic.clone(),
            partition: record.partition() as u32,
            offset: record.offset() as u64,
            delay: age(),
        });
        // This fails when the partition was taken away meanwhile; its new owner then repeats the record.
        let _ = consumer.store_offset_from_message(&record);
    }
}

impl Consumer {
    /// The topic and number of each partition that it holds now, sorted.
    pub fn holds(&self) -> Vec<(String, u32)> {
        self.state.holds.lock().unwrap().clone()
    }

    pub fn handled(&self) -> Vec<Handled> {
        self.state.handled.lock().unwrap().clone()
    }

    pub fn handled_count(&self) -> usize {
        self.state.handled.lock().unwrap().len()
    }

    /// Commits, leaves the group and returns all that it handled.
    pub async fn close(mut self) -> Result<Vec<Handled>> {
        self.state.stopped.store(true, Relaxed);
        if let Some(thread) = self.thread.take() {
            tokio::task::spawn_blocking(|| thread.join())
                .await?
                .map_err(|_| anyhow!("the consumer panicked"))?;
        }
        Ok(self.handled())
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.state.stopped.store(true, Relaxed);
    }
}
