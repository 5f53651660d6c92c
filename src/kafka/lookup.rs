//! Turns many topics' questions about offsets into ListOffsets requests to their leaders.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rdkafka::TopicPartitionList;

use super::batch::Questions;
use super::brokers::Brokers;
use super::budget::Budget;
use super::ffi::Event;
use super::messages::{Code, Layout, ListedOffset, Record, Request};
use crate::clock;
use crate::scaling::{Offset, Time};

/// One answer for each partition of a topic; `None` where there was none.
#[derive(Clone)]
pub struct Offsets<V = Offset> {
    pub at: Time,
    pub values: Vec<Option<V>>,
}

impl<V> Default for Offsets<V> {
    fn default() -> Self {
        Self { at: Time::default(), values: Vec::new() }
    }
}

/// A question about the partitions of one topic.
pub trait Question: Clone + Eq + Hash + Send + Sync + 'static {
    type Value: Clone + Send + Sync;

    /// librdkafka's time for a call grows with the square of this.
    const PARTITIONS_PER_CALL: usize;

    fn layout(&self) -> &Layout;

    /// `None` leaves the partition out.
    fn position(&self, partition: usize) -> Option<rdkafka::Offset>;

    fn value(record: Option<Record>) -> Option<Self::Value>;
}

#[derive(Clone)]
pub struct Lookup {
    pub brokers: Arc<Brokers>,
    /// Log ends are then last stable offsets.
    pub read_committed: bool,
    pub budget: Option<Arc<Budget>>,
}

type Wanted<'a> = (&'a str, usize, rdkafka::Offset);

impl Lookup {
    /// Starts answering, and returns at once.
    pub fn start<Q: Question>(&self, mut questions: Questions<Q, Arc<Offsets<Q::Value>>>) {
        // A call may name a partition only once, and two questions can be about one topic.
        while !questions.is_empty() {
            let mut names = HashSet::new();
            let distinct = questions.extract_if(.., |(asked, _)| names.insert(asked.layout().name.clone()));
            tokio::spawn(self.clone().answer(distinct.collect()));
        }
    }

    /// Each call goes to one leader, and a topic is answered as soon as its own leaders have been heard.
    async fn answer<Q: Question>(self, questions: Questions<Q, Arc<Offsets<Q::Value>>>) {
        let (questions, answers): (Vec<_>, Vec<_>) = questions.into_iter().unzip();
        let mut by_leader = BTreeMap::<_, Vec<Wanted<'_>>>::new();
        let mut open = HashMap::new();
        for (question, answer) in questions.iter().zip(answers) {
            let (layout, mut asked) = (question.layout(), 0);
            for (partition, leader) in layout.leaders.iter().enumerate() {
                if let (Some(leader), Some(position)) = (leader, question.position(partition)) {
                    by_leader.entry(*leader).or_default().push((&layout.name, partition, position));
                    asked += 1;
                }
            }
            let offsets = Offsets { at: clock::now(), values: vec![None; layout.leaders.len()] };
            match asked {
                0 => drop(answer.send(Arc::new(offsets))),
                _ => drop(open.insert(layout.name.as_str(), (offsets, asked, answer))),
            }
        }
        let mut calls = FuturesUnordered::new();
        for (&leader, partitions) in &by_leader {
            for chunk in partitions.chunks(Q::PARTITIONS_PER_CALL) {
                calls.push(self.call(leader, chunk));
            }
        }
        while let Some((chunk, found)) = calls.next().await {
            let now = clock::now();
            let mut found = found.into_iter();
            for run in chunk.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
                let Entry::Occupied(mut topic) = open.entry(run[0].0) else { continue };
                let (offsets, left, _) = topic.get_mut();
                for (&(_, partition, _), listed) in run.iter().zip(&mut found) {
                    if let Ok(record) = listed {
                        (offsets.values[partition], offsets.at) = (Q::value(record), now);
                    }
                }
                *left -= run.len();
                if *left == 0 {
                    let (offsets, _, answer) = topic.remove();
                    let _ = answer.send(Arc::new(offsets));
                }
            }
        }
    }

    async fn call<'a>(&self, leader: i32, chunk: &'a [Wanted<'a>]) -> (&'a [Wanted<'a>], Vec<ListedOffset>) {
        let _turn = match &self.budget {
            Some(budget) => budget.spend(chunk.len()).await,
            None => None,
        };
        let mut partitions = TopicPartitionList::with_capacity(chunk.len());
        for &(topic, partition, position) in chunk {
            let _ = partitions.add_partition(topic, partition as i32).set_offset(position);
        }
        let request = Request::Offsets { partitions: &partitions, read_committed: self.read_committed };
        let found = self.brokers.ask(leader, request, answered_offsets).await;
        (chunk, found.ok().filter(|found| found.len() == chunk.len()).unwrap_or_default())
    }
}

/// A leader that never answered shows in each partition, not in the call.
fn answered_offsets(event: &Event<'_>) -> Result<Vec<ListedOffset>, Code> {
    let offsets = event.offsets()?;
    let is_silent = offsets.iter().all(|found| matches!(found, Err(Code::OperationTimedOut)));
    if is_silent { Err(Code::OperationTimedOut) } else { Ok(offsets) }
}
