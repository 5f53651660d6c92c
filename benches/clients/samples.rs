//! What the brokers and the scalers' status show, once a second.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use cgscaler::api::{ConsumerGroupScaler, Status};
use futures::StreamExt;
use harness::kafka::Kafka;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::util::current_time_millis;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

const SECOND: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);

/// Values with the Unix milliseconds from which each held.
#[derive(Clone)]
pub struct History<T>(pub Vec<(i64, T)>);

#[derive(Clone, Default, PartialEq)]
pub struct Membership {
    pub state: String,
    pub assignor: String,
    pub members: usize,
}

/// Each group's history of one thing.
pub struct Histories<T>(Arc<Mutex<HashMap<String, History<T>>>>);

pub struct Samples {
    pub statuses: Histories<Status>,
    pub memberships: Histories<Membership>,
    /// In the order of topics and partitions.
    pub commits: Histories<Vec<Option<i64>>>,
    config: ClientConfig,
}

impl<T> History<T> {
    pub fn at(&self, time: i64) -> Option<&T> {
        self.0[..self.0.partition_point(|(from, _)| *from <= time)].last().map(|(_, value)| value)
    }
}

impl<T: Clone + PartialEq> Histories<T> {
    pub fn of(&self, group: &str) -> History<T> {
        self.0.lock().unwrap().get(group).cloned().unwrap_or(History(Vec::new()))
    }

    fn new() -> Self {
        Self(Arc::default())
    }

    fn recorder(&self) -> impl Fn(&str, T) + use<T> {
        let histories = self.0.clone();
        move |group, value| {
            let mut histories = histories.lock().unwrap();
            let History(values) = histories.entry(group.into()).or_insert(History(Vec::new()));
            if values.last().is_none_or(|(_, last)| *last != value) {
                values.push((current_time_millis(), value));
            }
        }
    }
}

impl Samples {
    pub fn start(client: Client, kafka: &Kafka) -> Result<Self> {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", kafka.bootstrap()).set("enable.metrics.push", "false");
        let samples = Self {
            statuses: Histories::new(),
            memberships: Histories::new(),
            commits: Histories::new(),
            config,
        };

        let record = samples.statuses.recorder();
        let scalers = watcher(Api::<ConsumerGroupScaler>::all(client), watcher::Config::default());
        tokio::spawn(scalers.default_backoff().applied_objects().for_each(move |scaler| {
            if let Ok(scaler) = scaler {
                record(&scaler.name_any(), scaler.status.unwrap_or_default());
            }
            std::future::ready(())
        }));

        let (record, reader) = (samples.memberships.recorder(), samples.config.create::<BaseConsumer>()?);
        each_second(move || {
            for group in reader.fetch_group_list(None, TIMEOUT)?.groups() {
                let (state, assignor) = (group.state().into(), group.protocol().into());
                record(group.name(), Membership { state, assignor, members: group.members().len() });
            }
            Ok(())
        });
        Ok(samples)
    }

    pub fn follow_commits(&self, group: &str, topics: &[(String, u32)]) -> Result<()> {
        // It never subscribes, so it is no member.
        let reader: BaseConsumer = self.config.clone().set("group.id", group).create()?;
        let (record, group, mut list) =
            (self.commits.recorder(), group.to_owned(), TopicPartitionList::new());
        for (topic, partitions) in topics {
            list.add_partition_range(topic, 0, *partitions as i32 - 1);
        }
        each_second(move || {
            let list = reader.committed_offsets(list.clone(), TIMEOUT)?;
            let commits = list.elements().into_iter().map(|partition| match partition.offset() {
                Offset::Offset(offset) => Some(offset),
                _ => None,
            });
            record(&group, commits.collect());
            Ok(())
        });
        Ok(())
    }
}

fn each_second(read: impl Fn() -> Result<()> + Send + 'static) {
    std::thread::spawn(move || {
        loop {
            if let Err(error) = read() {
                eprintln!("the dumps miss a sample: {error}");
            }
            std::thread::sleep(SECOND);
        }
    });
}
