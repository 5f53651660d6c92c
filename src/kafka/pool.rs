//! One client for each cluster and credential, shared by the groups that are watched through it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, Weak};

use std::time::Duration;

use tokio::sync::{OnceCell, watch};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::budget::Budget;
use super::connection::Connection;
use super::group::GroupReader;
use super::history::PastFeed;
use super::intervals::{PollHints, Urgency};
use super::limits::HISTORY_REQUESTS_A_SECOND;
use super::query::{Query, check_group};
use super::selection::Selection;
use super::session::{Purpose, Session};
use super::watch::{OVERDUE, Publish, Watch};
use crate::lock::lock;
use crate::scaling::{Problem, Reading, Reason};

/// Clones share their clients.
#[derive(Clone, Default)]
pub struct Pool {
    clusters: Arc<Clusters>,
}

type Clusters = Mutex<HashMap<Connection, Weak<Cluster>>>;

struct Cluster {
    connection: Connection,
    session: OnceCell<Arc<Session>>,
    pool: Arc<Clusters>,
}

impl Pool {
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts watching a group, and calls `wake` after each new reading. It must be called inside a
    /// Tokio runtime, and `wake` must not block.
    pub fn subscribe(
        &self,
        _namespace: &str,
        connection: Connection,
        query: Query,
        wake: Arc<dyn Fn() + Send + Sync>,
    ) -> Subscription {
        let message = format!("connecting to Kafka at {}", connection.bootstrap_servers.join(","));
        let reading = Arc::new(Mutex::new(Err(Problem::new(Reason::Connecting, message))));
        let latest = reading.clone();
        let publish: Publish = Arc::new(move |reading| {
            *lock(&latest) = reading;
            wake();
        });
        let (hints, hinted) = watch::channel(PollHints::default());
        let cluster = self.cluster(connection);
        let task = tokio::spawn(async move {
            loop {
                let Err(problem) = cluster.watch(&query, &publish, &hinted).await;
                publish(Err(problem));
                sleep(OVERDUE).await;
            }
        });
        Subscription { reading, hints, task }
    }

    /// How many clients are open.
    pub fn clients(&self) -> usize {
        lock(&self.clusters).len()
    }

    fn cluster(&self, connection: Connection) -> Arc<Cluster> {
        let mut clusters = lock(&self.clusters);
        clusters.get(&connection).and_then(Weak::upgrade).unwrap_or_else(|| {
            let pool = self.clusters.clone();
            let cluster =
                Arc::new(Cluster { connection: connection.clone(), session: OnceCell::new(), pool });
            clusters.insert(connection, Arc::downgrade(&cluster));
            cluster
        })
    }
}

impl Cluster {
    async fn watch(
        &self,
        query: &Query,
        publish: &Publish,
        hints: &watch::Receiver<PollHints>,
    ) -> Result<Infallible, Problem> {
        check_group(&query.group)?;
        let selection = Selection::new(query)?;
        let open = || {
            Session::open(
                &self.connection,
                &query.group,
                Purpose::Watch,
                Budget::new(HISTORY_REQUESTS_A_SECOND),
            )
        };
        let session = self.session.get_or_try_init(open).await?;
        let reader =
            GroupReader::new(session.clone(), query.group.clone(), selection, Some(Duration::from_secs(2)));
        Ok(Watch::new(session.clone(), publish.clone(), hints.clone(), PastFeed::new(query.read_past))
            .run(reader)
            .await)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let mut clusters = lock(&self.pool);
        // A new cluster may already have taken the place.
        if clusters.get(&self.connection).is_some_and(|cluster| cluster.strong_count() == 0) {
            clusters.remove(&self.connection);
        }
    }
}

/// Dropping it ends the watch, and with the last one on a connection, its client. Nothing here blocks.
pub struct Subscription {
    reading: Arc<Mutex<Reading>>,
    hints: watch::Sender<PollHints>,
    task: JoinHandle<()>,
}

impl Subscription {
    /// The latest reading; [`Reason::Connecting`] before the first.
    pub fn reading(&self) -> Reading {
        lock(&self.reading).clone()
    }

    pub fn set_urgency(&self, urgency: Urgency) {
        self.hints.send_if_modified(|hints| std::mem::replace(&mut hints.urgency, urgency) != urgency);
    }

    /// How long the group's records may wait. It is read at least four times in that span.
    pub fn set_goal(&self, goal: Duration) {
        self.hints.send_if_modified(|hints| std::mem::replace(&mut hints.goal, goal) != goal);
    }

    /// Pods are starting or stopping: follows the members closely for a while. In a large fleet they
    /// are otherwise read only every minute or so.
    pub fn expect_change(&self) {
        self.hints.send_modify(|hints| hints.changes_expected = hints.changes_expected.wrapping_add(1));
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.task.abort();
    }
}
