//! Which brokers a cluster has, and which of them answer.
//!
//! Only the first requests to a dead or hung broker wait out their timeout. Later ones fail at
//! once, until a probe gets through, so that no queue builds up behind it.

use std::collections::{BTreeSet, HashSet};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::client::{Client, Decode};
use super::limits::MAX_BROKERS;
use super::messages::{Code, Listing, Request};
use crate::scaling::{Problem, Reason};

const LIST_INTERVAL: Duration = Duration::from_secs(10);
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

pub struct Brokers {
    pub client: Client,
    known: watch::Sender<Known>,
    /// A request found no broker to take it, so one may have joined or come back.
    missed: AtomicBool,
}

#[derive(Default)]
struct Known {
    /// The first attempt to connect has ended, well or not.
    tried: bool,
    ids: BTreeSet<i32>,
    silent: BTreeSet<i32>,
    /// How many the cluster lists, if that is over the limit.
    too_many: Option<usize>,
    last_heard: Option<i32>,
}

impl Known {
    fn refusal(&self) -> Option<Problem> {
        let message = |count| format!("the cluster lists {count} brokers, and the limit is {MAX_BROKERS}");
        self.too_many.map(|count| Problem::new(Reason::LimitExceeded, message(count)))
    }

    fn answering(&self) -> impl Iterator<Item = i32> {
        self.ids.difference(&self.silent).copied()
    }

    fn any(&self) -> Option<i32> {
        self.last_heard.filter(|id| !self.silent.contains(id)).or_else(|| self.answering().next())
    }
}

impl Brokers {
    pub fn new(client: Client) -> Self {
        Self { client, known: watch::Sender::default(), missed: false.into() }
    }

    /// Waits for the first attempt to connect, then says whether any broker answers.
    pub async fn reachable(&self) -> Result<(), Problem> {
        if !self.known.borrow().tried {
            let _ = self.known.subscribe().wait_for(|known| known.tried).await;
        }
        self.outage().map_or(Ok(()), Err)
    }

    fn outage(&self) -> Option<Problem> {
        let known = self.known.borrow();
        known.refusal().or_else(|| known.any().is_none().then(|| self.client.faults().diagnosis()))
    }

    /// Returns when the cluster lists too many brokers, or with `None` when the client has ended.
    pub fn too_many(&self) -> impl Future<Output = Option<Problem>> + use<> {
        let mut known = self.known.subscribe();
        async move { known.wait_for(|known| known.too_many.is_some()).await.ok()?.refusal() }
    }

    /// The cause when no broker answers, else `otherwise`.
    pub fn explain(&self, otherwise: impl Into<String>) -> Problem {
        let cause = self.outage().or_else(|| self.client.faults().oversized_answer());
        cause.unwrap_or_else(|| Problem::new(Reason::PartialData, otherwise))
    }

    pub fn answering(&self) -> Vec<i32> {
        self.known.borrow().answering().collect()
    }

    pub async fn ask<T: Send + 'static>(
        &self,
        broker: i32,
        request: Request<'_>,
        decode: Decode<T>,
    ) -> Result<T, Code> {
        let mut known = self.known.subscribe();
        let attempts = async {
            match self.client.call(broker, request, decode).await {
                // Load balancers and brokers close connections in the normal course of things.
                Err(Code::BrokerTransportFailure) => self.client.call(broker, request, decode).await,
                answer => answer,
            }
        };
        let answer = tokio::select! {
            biased;
            _ = known.wait_for(|known| known.silent.contains(&broker)) => {
                self.note_miss();
                return Err(Code::OperationTimedOut);
            }
            answer = attempts => answer,
        };
        self.note(broker, answer.as_ref().err());
        answer
    }

    /// For what every broker knows. Tries a second one when the first is silent.
    pub async fn ask_any<T: Send + 'static>(
        &self,
        request: Request<'_>,
        decode: Decode<T>,
    ) -> Result<T, Code> {
        let any = || self.known.borrow().any().ok_or(Code::AllBrokersDown);
        match self.ask(any()?, request, decode).await {
            Err(code) if is_silence(code) => self.ask(any()?, request, decode).await,
            answer => answer,
        }
    }

    pub fn note_miss(&self) {
        self.missed.store(true, Ordering::Relaxed);
    }

    fn note(&self, broker: i32, error: Option<&Code>) {
        self.known.send_if_modified(|known| match error {
            Some(&code) => is_silence(code) && known.silent.insert(broker),
            None => {
                known.last_heard = Some(broker);
                false
            }
        });
    }

    /// Keeps the list of brokers current, and probes the silent ones. Never returns.
    pub async fn keep_watch(&self) {
        let (mut probes, mut probing) = (FuturesUnordered::new(), HashSet::new());
        let mut ticks = interval(PROBE_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut listed = Instant::now();
        let mut first_failure = pin!(self.client.faults().hopeless());
        loop {
            tokio::select! {
                _ = ticks.tick() => {
                    for target in self.to_probe(listed.elapsed()) {
                        if probing.insert(target) {
                            probes.push(async move { (target, self.list(target).await) });
                        }
                    }
                }
                Some((target, answer)) = probes.next() => {
                    probing.remove(&target);
                    if answer.is_ok() {
                        listed = Instant::now();
                    }
                    self.probed(target, answer);
                }
                () = &mut first_failure, if !self.known.borrow().tried => {
                    self.known.send_modify(|known| known.tried = true);
                }
            }
        }
    }

    /// `None` leaves the choice to librdkafka, which goes back to the bootstrap servers if it must.
    fn to_probe(&self, list_age: Duration) -> Vec<Option<i32>> {
        let list_is_due = self.missed.swap(false, Ordering::Relaxed) || list_age >= LIST_INTERVAL;
        let known = self.known.borrow();
        let silent = known.ids.intersection(&known.silent).copied().map(Some);
        silent.chain(Some(known.any()).filter(|any| list_is_due || any.is_none())).collect()
    }

    async fn list(&self, target: Option<i32>) -> Result<Vec<i32>, Code> {
        let direct = async {
            match target {
                Some(broker) => self.client.call(broker, Request::Brokers, |event| event.brokers()).await,
                None => self.client.list(Listing::Brokers, |event| event.brokers()).await,
            }
        };
        // Without a target librdkafka asks the controller, which may be down, or not among the brokers.
        // Any broker gives the whole metadata, but that can be large.
        let whole = async {
            sleep(PROBE_INTERVAL).await;
            self.client.metadata(|all| all.brokers().iter().map(|broker| broker.id()).collect()).await
        };
        tokio::select! {
            ids = direct => ids,
            Ok(ids) = whole, if target.is_none() => Ok(ids),
        }
    }

    fn probed(&self, target: Option<i32>, answer: Result<Vec<i32>, Code>) {
        if let Some(broker) = target {
            self.note(broker, answer.as_ref().err());
        }
        self.known.send_modify(|known| {
            known.tried = true;
            let Ok(ids) = answer else { return };
            known.too_many = Some(ids.len()).filter(|&count| count > MAX_BROKERS);
            if known.too_many.is_some() {
                return;
            }
            let ids = BTreeSet::from_iter(ids);
            if let Some(broker) = target {
                known.silent.remove(&broker);
            }
            known.silent.extend(known.ids.difference(&ids));
            known.ids = ids;
            // A bootstrap server's answer does not show that the brokers that it names can be reached.
            if target.is_some() {
                self.client.faults().connected();
            }
        });
    }
}

pub fn is_silence(code: Code) -> bool {
    matches!(code, Code::OperationTimedOut | Code::TimedOutQueue | Code::AllBrokersDown)
}
