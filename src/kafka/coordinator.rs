//! Sends a request to a group's coordinator.
//!
//! librdkafka's own look-up is never used. It aborts the process when a coordinator answers after
//! the request's timeout, holds on to one that has moved, and remembers only eleven groups, so that
//! it would double the requests of a fleet. A request that names its broker avoids all of that, and
//! the coordinator is the one broker that does not answer NOT_COORDINATOR.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Semaphore;

use super::brokers::{Brokers, is_silence};
use super::client::Decode;
use super::messages::{Code, Request};
use crate::lock::lock;

/// A broker serves a connection's requests one at a time. More would only wait there, against their
/// timeout and ahead of urgent ones.
const IN_FLIGHT: usize = 32;

/// Kafka's default `offsets.topic.num.partitions`. With another number, first guesses miss more often.
const SLOTS: usize = 50;

pub struct Coordinators {
    brokers: Arc<Brokers>,
    /// The coordinator last found for each partition of the offsets topic.
    guesses: [tokio::sync::Mutex<Option<i32>>; SLOTS],
    lanes: Mutex<HashMap<(i32, bool), Arc<Semaphore>>>,
}

/// The way to one group's coordinator.
pub struct Route {
    slot: usize,
    broker: Mutex<Option<i32>>,
    /// Its requests do not queue behind routine ones.
    pub hurried: bool,
}

impl Route {
    pub fn new(group: &str) -> Self {
        // Java's `String.hashCode`, by which Kafka spreads groups over the offsets topic.
        let hash =
            group.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        Self { slot: hash.unsigned_abs() as usize % SLOTS, broker: Mutex::default(), hurried: false }
    }
}

impl Coordinators {
    pub fn new(brokers: Arc<Brokers>) -> Self {
        Self { brokers, guesses: std::array::from_fn(|_| Default::default()), lanes: Mutex::default() }
    }

    pub async fn ask<T: Send + 'static>(
        &self,
        route: &Route,
        request: Request<'_>,
        decode: Decode<T>,
    ) -> Result<T, Code> {
        let ask = async |broker| {
            let lane = lock(&self.lanes).entry((broker, route.hurried)).or_insert_with(new_lane).clone();
            let _permit = lane.acquire().await;
            let answer = self.brokers.ask(broker, request, decode).await;
            if answer.is_ok() {
                *lock(&route.broker) = Some(broker);
            }
            answer
        };
        let mut tried = Vec::new();
        let mut next = *lock(&route.broker);
        loop {
            if let Some(broker) = next {
                match ask(broker).await {
                    Err(code) if is_elsewhere(code) => tried.push(broker),
                    answer => return answer,
                }
            }
            // Held through a search, so that groups with one coordinator search for it once.
            let mut guess = self.guesses[route.slot].lock().await;
            next = guess.filter(|broker| !tried.contains(broker));
            if next.is_some() {
                continue;
            }
            let others = self.brokers.answering().into_iter().filter(|broker| !tried.contains(broker));
            let mut answers: FuturesUnordered<_> = others.map(&ask).collect();
            while let Some(answer) = answers.next().await {
                if !answer.as_ref().is_err_and(|&code| is_elsewhere(code)) {
                    *guess = lock(&route.broker).or(*guess);
                    return answer;
                }
            }
            self.brokers.note_miss();
            return Err(Code::CoordinatorNotAvailable);
        }
    }
}

fn new_lane() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(IN_FLIGHT))
}

fn is_elsewhere(code: Code) -> bool {
    is_silence(code)
        || matches!(code, Code::NotCoordinator | Code::CoordinatorNotAvailable | Code::BrokerTransportFailure)
}
