//! Passes the news that an object has changed to the tasks that depend on it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::lock::lock;

/// Clones share their listeners.
#[derive(Clone)]
pub struct Notifiers<K>(Arc<Mutex<HashMap<K, Vec<Arc<Notify>>>>>);

/// Dropping this ends the notifications.
pub struct Listening<K: Eq + Hash> {
    notifiers: Notifiers<K>,
    key: K,
    task: Arc<Notify>,
}

impl<K> Default for Notifiers<K> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<K: Clone + Eq + Hash> Notifiers<K> {
    pub fn listen(&self, key: &K, task: &Arc<Notify>) -> Listening<K> {
        lock(&self.0).entry(key.clone()).or_default().push(task.clone());
        Listening { notifiers: self.clone(), key: key.clone(), task: task.clone() }
    }

    pub fn notify(&self, key: &K) {
        lock(&self.0).get(key).into_iter().flatten().for_each(|task| task.notify_one());
    }

    pub fn notify_each(&self, is_concerned: impl Fn(&K) -> bool) {
        let all = lock(&self.0);
        let concerned = all.iter().filter(|(key, _)| is_concerned(key));
        concerned.flat_map(|(_, tasks)| tasks).for_each(|task| task.notify_one());
    }
}

impl<K: Eq + Hash> Drop for Listening<K> {
    fn drop(&mut self) {
        let mut all = lock(&self.notifiers.0);
        let Some(tasks) = all.get_mut(&self.key) else { return };
        if let Some(index) = tasks.iter().position(|task| Arc::ptr_eq(task, &self.task)) {
            tasks.swap_remove(index);
        }
        if tasks.is_empty() {
            all.remove(&self.key);
        }
    }
}
