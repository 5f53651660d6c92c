//! Gathers many groups' questions into few requests, and shares the answers.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::Shared;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::lock::lock;

/// No caller accepts an older answer.
const KEPT: Duration = Duration::from_secs(180);

/// Gives `Err` if the fetch was abandoned.
pub type Answer<V> = Shared<oneshot::Receiver<V>>;

pub type Questions<K, V> = Vec<(K, oneshot::Sender<V>)>;

pub struct Batch<K, V> {
    state: Mutex<State<K, V>>,
    /// Starts answering, and returns at once.
    fetch: Box<dyn Fn(Questions<K, V>) + Send + Sync>,
    /// Only such answers are given again. Without it none is, and none is kept.
    is_reusable: Option<fn(&V) -> bool>,
}

struct State<K, V> {
    gathering: HashMap<K, (oneshot::Sender<V>, Answer<V>)>,
    asked: HashMap<K, (Instant, Answer<V>)>,
    pruned: Instant,
}

impl<K: Clone + Eq + Hash + Send + 'static, V: Clone + Send + Sync + 'static> Batch<K, V> {
    pub fn new(
        is_reusable: Option<fn(&V) -> bool>,
        fetch: impl Fn(Questions<K, V>) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let state = State { gathering: HashMap::new(), asked: HashMap::new(), pruned: Instant::now() };
        Arc::new(Self { state: Mutex::new(state), fetch: Box::new(fetch), is_reusable })
    }

    /// The answer to a request sent no sooner than `since`. A new one waits `window` for company.
    pub fn get(self: &Arc<Self>, key: &K, since: Instant, window: Duration) -> Answer<V> {
        let mut state = lock(&self.state);
        if let Some((at, answer)) = state.asked.get(key)
            && *at >= since
            && let Some(is_reusable) = self.is_reusable
            && answer.peek().is_none_or(|answer| answer.as_ref().is_ok_and(is_reusable))
        {
            return answer.clone();
        }
        if state.gathering.is_empty() {
            let batch = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(window).await;
                batch.flush();
            });
        }
        let gathered = state.gathering.entry(key.clone()).or_insert_with(|| {
            let (sender, receiver) = oneshot::channel();
            (sender, receiver.shared())
        });
        gathered.1.clone()
    }

    fn flush(&self) {
        let (mut state, now) = (lock(&self.state), Instant::now());
        if now - state.pruned > KEPT {
            state.asked.retain(|_, (at, _)| now - *at < KEPT);
            state.pruned = now;
        }
        let mut questions = Vec::new();
        for (key, (sender, answer)) in std::mem::take(&mut state.gathering) {
            if self.is_reusable.is_some() {
                state.asked.insert(key.clone(), (now, answer));
            }
            questions.push((key, sender));
        }
        drop(state);
        (self.fetch)(questions);
    }
}
