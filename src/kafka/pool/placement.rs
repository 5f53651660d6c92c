//! Which reader serves each watch, within the limits on clusters and partitions.
//!
//! Namespaces share a cluster's reader, since a process for each would cost too much. One that keeps
//! failing is divided, until the namespace that causes it no longer takes the others with it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, mpsc};

use crate::kafka::connection::{Connection, Sasl};
use crate::kafka::intervals::PollHints;
use crate::kafka::kerberos::Kerberos;
use crate::kafka::limits::{self, MAX_CLUSTERS, MAX_CLUSTERS_IN_A_NAMESPACE, RESERVED_CLUSTERS};
use crate::kafka::query::Query;
use crate::kafka::reader::wire::WatchId;
use crate::lock::lock;
use crate::scaling::{Problem, Reading, Reason};

/// Enough to single out one namespace among 128.
const MAX_READERS_OF_A_CLUSTER: usize = 8;

pub type ReaderId = u64;

/// Where a watch's readings go.
pub struct Slot {
    pub reading: Mutex<Reading>,
    pub wake: Arc<dyn Fn() + Send + Sync>,
}

impl Slot {
    pub fn publish(&self, reading: Reading) {
        *lock(&self.reading) = reading;
        (self.wake)();
    }
}

pub struct WatchRequest {
    pub namespace: Arc<str>,
    pub connection: Arc<Connection>,
    pub query: Query,
}

pub struct PlacedWatch {
    pub request: WatchRequest,
    pub hints: PollHints,
    pub slot: Arc<Slot>,
    /// `None` while a limit keeps it out.
    pub reader: Option<ReaderId>,
    /// Of its largest reading so far, since the scaler keeps what it learned of each.
    pub partitions: usize,
}

/// What watches must have in common to share a process.
#[derive(Clone, Default, PartialEq)]
pub struct ReaderKey {
    pub servers: BTreeSet<String>,
    pub identity: Option<Kerberos>,
}

impl ReaderKey {
    /// For messages.
    pub fn process_name(&self) -> String {
        let servers = Vec::from_iter(self.servers.iter().map(String::as_str)).join(",");
        format!("the process that reads Kafka at {servers}")
    }
}

#[derive(Default)]
pub struct Reader {
    pub key: ReaderKey,
    pub watches: BTreeSet<WatchId>,
    /// Each with its number of watches.
    namespaces: HashMap<Arc<str>, usize>,
    pub connections: HashMap<Arc<Connection>, usize>,
    pub partitions: usize,
    /// The watches that the process has yet to hear about.
    pub changed: BTreeSet<WatchId>,
    pub on_change: Arc<Notify>,
    /// Told when the last watch has gone.
    pub on_stop: Arc<Notify>,
    /// Why the process was killed.
    pub verdict: Option<Problem>,
    pub process: Option<u32>,
    pub is_failing: bool,
}

pub struct Placement {
    pub watches: HashMap<WatchId, PlacedWatch>,
    pub readers: BTreeMap<ReaderId, Reader>,
    /// The container's, in bytes.
    pub memory_limit: Option<usize>,
    refused: BTreeSet<WatchId>,
    partitions: HashMap<Arc<str>, usize>,
    next_id: u64,
    new_readers: mpsc::UnboundedSender<ReaderId>,
}

impl Placement {
    pub fn new(new_readers: mpsc::UnboundedSender<ReaderId>, memory_limit: Option<usize>) -> Self {
        let (watches, readers, refused, partitions) = Default::default();
        Self { watches, readers, memory_limit, refused, partitions, next_id: 0, new_readers }
    }

    pub fn add(&mut self, request: WatchRequest, slot: Arc<Slot>) -> WatchId {
        let id = self.new_id();
        let watch = PlacedWatch { request, hints: PollHints::default(), slot, reader: None, partitions: 0 };
        self.watches.insert(id, watch);
        if let Err(problem) = self.place(id) {
            self.refused.insert(id);
            self.watches[&id].slot.publish(Err(problem));
        }
        id
    }

    pub fn remove(&mut self, id: WatchId) {
        let made_room = self.leave(id);
        self.refused.remove(&id);
        if let Some(watch) = self.watches.remove(&id) {
            subtract(&mut self.partitions, &watch.request.namespace, watch.partitions);
        }
        if made_room {
            let refused = std::mem::take(&mut self.refused);
            self.refused = refused.into_iter().filter(|&id| self.place(id).is_err()).collect();
        }
    }

    pub fn hint(&mut self, id: WatchId, change: impl FnOnce(&mut PollHints)) {
        let Some(watch) = self.watches.get_mut(&id) else { return };
        let before = watch.hints;
        change(&mut watch.hints);
        if let Some(reader) = watch.reader.filter(|_| watch.hints != before) {
            self.readers.entry(reader).and_modify(|reader| reader.note_change(id));
        }
    }

    /// Counts a reading of so many partitions, unless there is no room for it.
    pub fn admit_partitions(&mut self, id: WatchId, partitions: usize) -> Result<(), Problem> {
        let Some(watch) = self.watches.get_mut(&id).filter(|watch| partitions > watch.partitions) else {
            return Ok(());
        };
        let (more, namespace) = (partitions - watch.partitions, &watch.request.namespace);
        let in_namespace = self.partitions.get(namespace).unwrap_or(&0) + more;
        limits::check_partitions(
            in_namespace,
            self.partitions.values().sum::<usize>() + more,
            self.memory_limit,
        )?;
        self.partitions.insert(namespace.clone(), in_namespace);
        watch.partitions = partitions;
        if let Some(reader) = watch.reader {
            self.readers.entry(reader).and_modify(|reader| reader.partitions += more);
        }
        Ok(())
    }

    /// Moves the half of the reader's namespaces that have the most watches to a new one.
    pub fn divide(&mut self, id: ReaderId) {
        let Some(reader) = self.readers.get(&id).filter(|reader| reader.namespaces.len() > 1) else { return };
        let siblings = self.readers.values().filter(|other| other.key == reader.key).count();
        if siblings >= MAX_READERS_OF_A_CLUSTER || self.readers.len() >= MAX_CLUSTERS {
            return;
        }
        let mut namespaces: Vec<_> = reader.namespaces.iter().map(|(name, count)| (count, name)).collect();
        namespaces.sort();
        let moving: BTreeSet<_> = namespaces[namespaces.len() / 2..].iter().map(|(_, name)| *name).collect();
        let moves = |watch: &&WatchId| moving.contains(&self.watches[watch].request.namespace);
        let moved: Vec<_> = reader.watches.iter().filter(moves).copied().collect();
        let other = self.start_reader(reader.key.clone());
        for watch in moved {
            self.leave(watch);
            self.join(watch, other);
        }
    }

    fn place(&mut self, id: WatchId) -> Result<(), Problem> {
        let WatchRequest { namespace, connection, .. } = &self.watches[&id].request;
        let key = key(connection)?;
        let is_its = |reader: &Reader| reader.namespaces.contains_key(namespace);
        let own = self.readers.values().filter(|reader| is_its(reader)).count();
        let fitting = self.readers.iter().filter(|(_, reader)| reader.key == key);
        let best = fitting.min_by_key(|(_, reader)| (!is_its(reader), reader.is_failing));
        let refuse = |message: String| Err(Problem::new(Reason::LimitExceeded, message));
        let reader = match best {
            Some((&id, reader)) if is_its(reader) || own < MAX_CLUSTERS_IN_A_NAMESPACE => id,
            _ if own >= MAX_CLUSTERS_IN_A_NAMESPACE => {
                return refuse(format!(
                    "the scalers in this namespace already read the limit of {MAX_CLUSTERS_IN_A_NAMESPACE} \
                     Kafka clusters; scalers of one cluster should list the same bootstrap servers"
                ));
            }
            _ if self.readers.len() + if own < 2 { 0 } else { RESERVED_CLUSTERS } >= MAX_CLUSTERS => {
                return refuse(format!(
                    "the operator reads {} Kafka clusters; its limit is {MAX_CLUSTERS}, of which the last \
                     {RESERVED_CLUSTERS} are kept for namespaces that read fewer than two",
                    self.readers.len()
                ));
            }
            _ => self.start_reader(key),
        };
        self.join(id, reader);
        Ok(())
    }

    fn start_reader(&mut self, key: ReaderKey) -> ReaderId {
        let id = self.new_id();
        self.readers.insert(id, Reader { key, ..Reader::default() });
        let _ = self.new_readers.send(id);
        id
    }

    fn join(&mut self, id: WatchId, to: ReaderId) {
        let (Some(watch), Some(reader)) = (self.watches.get_mut(&id), self.readers.get_mut(&to)) else {
            return;
        };
        let WatchRequest { namespace, connection, .. } = &mut watch.request;
        if let Some((equal, _)) = reader.connections.get_key_value(connection) {
            *connection = equal.clone();
        }
        *reader.connections.entry(connection.clone()).or_default() += 1;
        *reader.namespaces.entry(namespace.clone()).or_default() += 1;
        reader.partitions += watch.partitions;
        reader.watches.insert(id);
        reader.note_change(id);
        watch.reader = Some(to);
    }

    /// Says whether it was its namespace's last watch in that reader.
    fn leave(&mut self, id: WatchId) -> bool {
        let Some(watch) = self.watches.get_mut(&id) else { return false };
        let Some(from) = watch.reader.take() else { return false };
        let Some(reader) = self.readers.get_mut(&from) else { return false };
        subtract(&mut reader.connections, &watch.request.connection, 1);
        subtract(&mut reader.namespaces, &watch.request.namespace, 1);
        let was_last = !reader.namespaces.contains_key(&watch.request.namespace);
        reader.partitions -= watch.partitions;
        reader.watches.remove(&id);
        reader.note_change(id);
        if reader.watches.is_empty() {
            reader.on_stop.notify_one();
            self.readers.remove(&from);
        }
        was_last
    }

    fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id
    }
}

impl Reader {
    fn note_change(&mut self, id: WatchId) {
        self.changed.insert(id);
        self.on_change.notify_one();
    }
}

fn key(connection: &Connection) -> Result<ReaderKey, Problem> {
    let identity = match &connection.sasl {
        Some(Sasl::Gssapi(Kerberos { keytab: None, .. })) => {
            return Err(Problem::new(
                Reason::InvalidSpec,
                "a scaler that logs in with Kerberos needs a keytab",
            ));
        }
        Some(Sasl::Gssapi(kerberos)) => Some(kerberos.check().map(|()| kerberos.clone())?),
        _ => None,
    };
    Ok(ReaderKey { servers: connection.bootstrap_servers.iter().cloned().collect(), identity })
}

/// Removes a count that reaches zero.
fn subtract<K: Eq + std::hash::Hash>(counts: &mut HashMap<K, usize>, key: &K, amount: usize) {
    if let Some(count) = counts.get_mut(key) {
        *count -= amount;
        if *count == 0 {
            counts.remove(key);
        }
    }
}
