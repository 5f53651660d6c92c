//! Many topics, and many groups of one member whose offsets move.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use tokio::task::block_in_place;

use crate::PATIENCE;
use crate::brokers::Brokers;
use crate::contender::Group;
use crate::wire::{Log, Member, Wire};

/// The threads that produce and commit.
const WORKERS: usize = 4;
/// Topics that one request produces to.
const TOPICS_A_REQUEST: usize = 10;
/// The controller refuses to create 10,000 partitions in one request.
const PARTITIONS_A_REQUEST: usize = 5000;

#[derive(Clone, Copy)]
pub struct Shape {
    pub topics: usize,
    pub partitions: usize,
    pub groups_a_topic: usize,
}

struct Topic {
    log: Log,
    members: Vec<Member>,
    committed: bool,
}

struct Shared {
    addresses: Vec<String>,
    topics: Vec<Mutex<Topic>>,
    /// The first so many topics get records.
    busy: AtomicUsize,
    stopped: AtomicBool,
}

pub struct Crowd {
    pub groups: Vec<Group>,
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<Result<()>>>,
}

impl Crowd {
    /// Every group has a member and has committed all that there is.
    pub async fn gather(brokers: &Brokers, prefix: &str, shape: Shape) -> Result<Self> {
        let addresses = brokers.work_addresses();
        let names: Vec<_> = (0..shape.topics).map(|index| format!("{prefix}-{index}")).collect();
        let logs = create_topics(&addresses, &names, shape.partitions).await?;
        let (mut groups, mut topics) = (Vec::new(), Vec::new());
        block_in_place(|| {
            let mut wire = Wire::connect(&addresses)?;
            for mut log in logs {
                retry(|| wire.produce(&mut [&mut log], |_| 1))?;
                let mut members = Vec::new();
                for index in 0..shape.groups_a_topic {
                    let name = format!("{}-{index}", log.topic);
                    let member = retry(|| wire.join(&name, &log))?;
                    retry(|| wire.commit(&member, &log))?;
                    members.push(member);
                    groups.push(Group { name, topic: log.topic.clone() });
                }
                topics.push(Mutex::new(Topic { log, members, committed: true }));
            }
            anyhow::Ok(())
        })?;
        let shared = Shared { addresses, busy: topics.len().into(), topics, stopped: false.into() };
        Ok(Self { groups, shared: Arc::new(shared), workers: Vec::new() })
    }

    /// From now on each partition gets a record each `period`, which is committed half a period later.
    pub fn move_offsets(&mut self, period: Duration) {
        for worker in 0..WORKERS {
            let shared = self.shared.clone();
            self.workers.push(thread::spawn(move || work(&shared, worker, period)));
        }
    }

    pub fn keep_busy(&self, topics: usize) {
        self.shared.busy.store(topics, Relaxed);
    }

    /// The members of the topics from this one on leave, as their pods would on the way to zero.
    pub fn leave_from(&self, first: usize) -> Result<()> {
        block_in_place(|| {
            let mut wire = Wire::connect(&self.shared.addresses)?;
            self.shared.topics[first..].iter().try_for_each(|topic| {
                topic.lock().unwrap().members.drain(..).try_for_each(|member| wire.leave(member))
            })
        })
    }

    /// Adds `records` to each partition of a topic.
    pub fn produce(&self, topic: usize, records: u8) -> Result<()> {
        let log = &mut self.shared.topics[topic].lock().unwrap().log;
        block_in_place(|| Wire::connect(&self.shared.addresses)?.produce(&mut [log], |_| records))
    }

    /// Fails if the offsets ever stopped moving, since the figures would then be for less work.
    pub fn stop(self) -> Result<()> {
        self.shared.stopped.store(true, Relaxed);
        self.workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| anyhow!("panicked"))?)
    }
}

fn work(shared: &Shared, worker: usize, period: Duration) -> Result<()> {
    let chunks = shared.topics.chunks(TOPICS_A_REQUEST).zip((0..).step_by(TOPICS_A_REQUEST));
    let mut chunks: Vec<_> = chunks.skip(worker).step_by(WORKERS).collect();
    // An empty chunk makes their number even, so that each has one opposite it.
    chunks.resize(chunks.len().next_multiple_of(2), (&[], 0));
    let mut wire = Wire::connect(&shared.addresses)?;
    let mut due = Instant::now();
    for turn in (0..chunks.len()).cycle().take_while(|_| !shared.stopped.load(Relaxed)) {
        let (chunk, first) = chunks[turn];
        let busy = shared.busy.load(Relaxed).saturating_sub(first);
        let mut topics: Vec<_> = chunk.iter().take(busy).map(|topic| topic.lock().unwrap()).collect();
        if !topics.is_empty() {
            wire.produce(&mut topics.iter_mut().map(|topic| &mut topic.log).collect::<Vec<_>>(), |_| 1)?;
        }
        topics.into_iter().for_each(|mut topic| topic.committed = false);

        for topic in chunks[(turn + chunks.len() / 2) % chunks.len()].0 {
            let mut topic = topic.lock().unwrap();
            if !std::mem::replace(&mut topic.committed, true) {
                topic.members.iter().try_for_each(|member| wire.commit(member, &topic.log))?;
            }
        }
        due = (due + period / chunks.len() as u32).max(Instant::now() - period);
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
    Ok(())
}

async fn create_topics(addresses: &[String], names: &[String], partitions: usize) -> Result<Vec<Log>> {
    let admin: AdminClient<DefaultClientContext> =
        ClientConfig::new().set("bootstrap.servers", addresses.join(",")).create()?;
    let options = AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE));
    let first = partitions.min(PARTITIONS_A_REQUEST);
    for names in names.chunks(PARTITIONS_A_REQUEST / first) {
        let new = |name| NewTopic::new(name, first as i32, TopicReplication::Fixed(1));
        let topics: Vec<_> = names.iter().map(String::as_str).map(new).collect();
        let mut results = admin.create_topics(&topics, &options).await?;
        if partitions > first {
            let growth: Vec<_> = names.iter().map(|name| NewPartitions::new(name, partitions)).collect();
            results.extend(admin.create_partitions(&growth, &options).await?);
        }
        for result in results {
            result.map_err(|(topic, code)| anyhow!("{topic}: {code}"))?;
        }
    }
    block_in_place(|| {
        retry(|| {
            let metadata = admin.inner().fetch_metadata(None, PATIENCE)?;
            let log = |name: &String| {
                let topic = metadata.topics().iter().find(|topic| topic.name() == name);
                let mut listed: Vec<_> = topic.iter().flat_map(|topic| topic.partitions()).collect();
                listed.retain(|partition| partition.leader() > 0);
                ensure!(listed.len() == partitions, "{name} has partitions without a leader");
                listed.sort_by_key(|partition| partition.id());
                let leaders = listed.iter().map(|partition| partition.leader() as usize - 1).collect();
                Ok(Log { topic: name.clone(), leaders, ends: vec![0; partitions] })
            };
            names.iter().map(log).collect()
        })
    })
}

/// Brokers take a while to open thousands of new partitions.
fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < PATIENCE => thread::sleep(Duration::from_secs(1)),
            result => return result,
        }
    }
}
