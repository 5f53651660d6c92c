//! Topics' partitions, log starts and log ends, read once for all the groups of a cluster.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rdkafka::metadata::Metadata;

use super::batch::{Batch, Questions};
use super::brokers::Brokers;
use super::lookup::{Lookup, Offsets, Question};
use super::messages::{Code, Layout, Record, Request};
use crate::lock::lock;
use crate::scaling::Offset;

/// librdkafka's time for a call grows with the square of its topics.
const TOPICS_PER_CALL: usize = 250;

/// All the topics that the credential may describe.
#[derive(Default, PartialEq)]
pub struct TopicList {
    /// Sorted.
    pub names: Vec<String>,
    pub partitions: usize,
}

/// Where a topic's logs start, or end.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Edge {
    Start(Arc<Layout>),
    End(Arc<Layout>),
}

impl Question for Edge {
    type Value = Offset;

    const PARTITIONS_PER_CALL: usize = 150;

    fn layout(&self) -> &Layout {
        let (Self::Start(layout) | Self::End(layout)) = self;
        layout
    }

    fn position(&self, _: usize) -> Option<rdkafka::Offset> {
        Some(if matches!(self, Self::Start(_)) { rdkafka::Offset::Beginning } else { rdkafka::Offset::End })
    }

    fn value(record: Option<Record>) -> Option<Offset> {
        record.map(|record| record.offset)
    }
}

type ListBatch = Arc<Batch<(), Result<Arc<TopicList>, Code>>>;
type LayoutBatch = Arc<Batch<String, Result<Arc<Layout>, Code>>>;
pub type OffsetBatch = Arc<Batch<Edge, Arc<Offsets>>>;

pub struct Logs {
    /// While the list stays the same, so does the `Arc`.
    pub topics: ListBatch,
    pub layouts: LayoutBatch,
    pub starts: OffsetBatch,
    /// High watermarks.
    pub ends: OffsetBatch,
    /// Last stable offsets, where `read_committed` consumers stop.
    pub stable_ends: OffsetBatch,
}

impl Logs {
    pub fn new(brokers: &Arc<Brokers>) -> Self {
        Self {
            topics: topics(brokers.clone()),
            layouts: layouts(brokers.clone()),
            starts: offsets(brokers.clone(), false),
            ends: offsets(brokers.clone(), false),
            stable_ends: offsets(brokers.clone(), true),
        }
    }
}

fn topics(brokers: Arc<Brokers>) -> ListBatch {
    let latest = Arc::new(Mutex::new(Arc::default()));
    Batch::new(Some(Result::is_ok), move |questions| {
        for ((), answer) in questions {
            let (brokers, latest) = (brokers.clone(), latest.clone());
            tokio::spawn(async move {
                answer.send(brokers.client.metadata(topic_list).await.map(|list| {
                    let mut latest = lock(&latest);
                    if list != **latest {
                        *latest = Arc::new(list);
                    }
                    latest.clone()
                }))
            });
        }
    })
}

fn topic_list(all: &Metadata) -> TopicList {
    let mut names: Vec<_> = all.topics().iter().map(|topic| topic.name().to_owned()).collect();
    names.sort();
    TopicList { names, partitions: all.topics().iter().map(|topic| topic.partitions().len()).sum() }
}

fn layouts(brokers: Arc<Brokers>) -> LayoutBatch {
    let is_definite = |answer: &Result<_, _>| matches!(answer, Ok(_) | Err(Code::UnknownTopicOrPartition));
    Batch::new(Some(is_definite), move |mut questions| {
        while !questions.is_empty() {
            let chunk = questions.split_off(questions.len().saturating_sub(TOPICS_PER_CALL));
            tokio::spawn(fetch_layouts(brokers.clone(), chunk));
        }
    })
}

async fn fetch_layouts(brokers: Arc<Brokers>, questions: Questions<String, Result<Arc<Layout>, Code>>) {
    let names: Vec<_> = questions.iter().map(|(name, _)| name.clone()).collect();
    let topics = brokers.ask_any(Request::Topics(&names), |event| event.topics()).await;
    let mut topics = topics.map(HashMap::<_, _>::from_iter);
    for (name, answer) in questions {
        let layout = match &mut topics {
            Ok(topics) => topics.remove(&name).unwrap_or(Err(Code::BadMessage)),
            Err(code) => Err(*code),
        };
        // A topic that is still being created has no partitions yet.
        let layout =
            layout.and_then(|l| if l.leaders.is_empty() { Err(Code::LeaderNotAvailable) } else { Ok(l) });
        let _ = answer.send(layout.map(Arc::new));
    }
}

fn offsets(brokers: Arc<Brokers>, read_committed: bool) -> OffsetBatch {
    let lookup = Lookup { brokers, read_committed, budget: None };
    let is_whole = |offsets: &Arc<Offsets>| offsets.values.iter().all(Option::is_some);
    Batch::new(Some(is_whole), move |questions| lookup.start(questions))
}
