//! How the controller starts and ends watches.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::placement::{Placement, ReaderId, Slot, WatchRequest};
use super::{memory, process};
use crate::kafka::connection::Connection;
use crate::kafka::intervals::{PollHints, Urgency};
use crate::kafka::query::Query;
use crate::kafka::reader::wire::WatchId;
use crate::kafka::resources::release_memory_regularly;
use crate::lock::lock;
use crate::scaling::{Problem, Reading, Reason};

/// Clones share their readers, which end with the last clone and the last subscription.
#[derive(Clone)]
pub struct Pool(Arc<PoolState>);

struct PoolState {
    placement: Arc<Mutex<Placement>>,
    program: PathBuf,
    new_readers: Mutex<Option<mpsc::UnboundedReceiver<ReaderId>>>,
    upkeep: OnceLock<JoinSet<()>>,
}

impl Default for Pool {
    fn default() -> Self {
        Self::new()
    }
}

impl Pool {
    /// Its readers are this same program.
    pub fn new() -> Self {
        // Unlike the program's path, this link still leads to it after an upgrade has replaced the file.
        let own = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
        Self::with_program(own.or_else(|| std::env::current_exe().ok()).unwrap_or_default())
    }

    /// `program` is a `cgscaler` of this same build.
    pub fn with_program(program: impl Into<PathBuf>) -> Self {
        let (started, new_readers) = mpsc::unbounded_channel();
        Self(Arc::new(PoolState {
            placement: Arc::new(Mutex::new(Placement::new(started, memory::limit()))),
            program: program.into(),
            new_readers: Mutex::new(Some(new_readers)),
            upkeep: OnceLock::new(),
        }))
    }

    /// Starts watching a group for a scaler in `namespace`, and calls `wake` after each new reading.
    /// It must be called inside a Tokio runtime, and `wake` must neither block nor use the pool.
    pub fn subscribe(
        &self,
        namespace: &str,
        connection: Connection,
        query: Query,
        wake: Arc<dyn Fn() + Send + Sync>,
    ) -> Subscription {
        self.0.upkeep.get_or_init(|| self.0.start_upkeep());
        let message = format!("connecting to Kafka at {}", connection.bootstrap_servers.join(","));
        let slot =
            Arc::new(Slot { reading: Mutex::new(Err(Problem::new(Reason::Connecting, message))), wake });
        let request = WatchRequest { namespace: namespace.into(), connection: Arc::new(connection), query };
        let id = lock(&self.0.placement).add(request, slot.clone());
        Subscription { pool: self.clone(), id, slot }
    }

    /// How many clients are open: one for each cluster and credential.
    pub fn clients(&self) -> usize {
        lock(&self.0.placement).readers.values().map(|reader| reader.connections.len()).sum()
    }
}

impl PoolState {
    fn start_upkeep(&self) -> JoinSet<()> {
        let mut upkeep = JoinSet::new();
        upkeep.spawn(release_memory_regularly());
        memory::keep_within_limit(Arc::downgrade(&self.placement));
        if let Some(mut new_readers) = lock(&self.new_readers).take() {
            let (placement, program) = (self.placement.clone(), self.program.clone());
            upkeep.spawn(async move {
                let mut readers = JoinSet::new();
                while let Some(id) = new_readers.recv().await {
                    while readers.try_join_next().is_some() {}
                    readers.spawn(process::keep_running(placement.clone(), id, program.clone()));
                }
            });
        }
        upkeep
    }
}

/// Dropping it ends the watch, and with the last one on a cluster, its reader. Nothing here blocks.
pub struct Subscription {
    pool: Pool,
    id: WatchId,
    slot: Arc<Slot>,
}

impl Subscription {
    /// The latest reading; [`Reason::Connecting`] before the first.
    pub fn reading(&self) -> Reading {
        lock(&self.slot.reading).clone()
    }

    pub fn set_urgency(&self, urgency: Urgency) {
        self.hint(|hints| hints.urgency = urgency);
    }

    /// How long the group's records may wait. It is read at least four times in that span.
    pub fn set_goal(&self, goal: Duration) {
        self.hint(|hints| hints.goal = goal);
    }

    /// Pods are starting or stopping: follows the members closely for a while. In a large fleet they
    /// are otherwise read only every minute or two.
    pub fn expect_change(&self) {
        self.hint(|hints| hints.changes_expected = hints.changes_expected.wrapping_add(1));
    }

    /// The id of the process that reads the group, while one runs.
    pub fn reader_process(&self) -> Option<u32> {
        let placement = lock(&self.pool.0.placement);
        placement.readers.get(&placement.watches.get(&self.id)?.reader?)?.process
    }

    fn hint(&self, change: impl FnOnce(&mut PollHints)) {
        lock(&self.pool.0.placement).hint(self.id, change);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        lock(&self.pool.0.placement).remove(self.id);
    }
}
