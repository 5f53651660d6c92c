//! Follows the operator's orders, with one client for each credential and one task for each group.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader, BufWriter};
use tokio::net::unix::pipe;
use tokio::sync::{Notify, OnceCell, watch};
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::wire::{Order, ReaderReport, WatchId, frame, receive};
use crate::kafka::budget::Budget;
use crate::kafka::connection::Connection;
use crate::kafka::group::GroupReader;
use crate::kafka::history::PastFeed;
use crate::kafka::intervals::PollHints;
use crate::kafka::limits::{HISTORY_REQUESTS_A_SECOND, MAX_REPORT};
use crate::kafka::query::{Query, check_group};
use crate::kafka::selection::Selection;
use crate::kafka::session::{Purpose, Session};
use crate::kafka::watch::{OVERDUE, Outlet, Watch};
use crate::lock::lock;
use crate::scaling::{Problem, Reading, Reason};

const HEARTBEAT: Duration = Duration::from_secs(5);

/// How long a reading waits for subscriptions, and for the ages of waiting records.
const PATIENCE: Duration = Duration::from_secs(2);

/// Holds only the latest of each watch's reports, so that an operator that reads slowly costs no memory.
#[derive(Default)]
struct Outbox {
    reports: Mutex<BTreeMap<(ReportKind, WatchId), ReaderReport>>,
    filled: Notify,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum ReportKind {
    Refusal,
    Remembered,
    Reading,
}

struct WatchOutlet(WatchId, Arc<Outbox>);

/// The watches that use one connection.
struct SharedSession {
    connection: Connection,
    session: OnceCell<Arc<Session>>,
    budget: Arc<Budget>,
}

pub async fn serve(input: pipe::Receiver, output: pipe::Sender, refusal: Option<Problem>) -> io::Result<()> {
    let outbox = Arc::new(Outbox::default());
    if let Some(problem) = refusal {
        outbox.put(ReportKind::Refusal, 0, ReaderReport::Refusal(problem));
    }
    tokio::select! {
        biased;
        ended = send_reports(output, &outbox) => ended,
        ended = follow_orders(input, &outbox) => ended,
    }
}

async fn follow_orders(input: pipe::Receiver, outbox: &Arc<Outbox>) -> io::Result<()> {
    let (mut input, budget) = (BufReader::new(input), Budget::new(HISTORY_REQUESTS_A_SECOND));
    let mut sessions = HashMap::<Connection, Weak<SharedSession>>::new();
    let mut watches = HashMap::<WatchId, (watch::Sender<PollHints>, AbortHandle)>::new();
    loop {
        match receive(&mut input, usize::MAX).await?.0 {
            Order::Watch(id, connection, query, hints) => {
                let shared = sessions.get(&connection).and_then(Weak::upgrade).unwrap_or_else(|| {
                    let (session, budget) = (OnceCell::new(), budget.clone());
                    let shared = Arc::new(SharedSession { connection: *connection, session, budget });
                    sessions.retain(|_, shared| shared.strong_count() > 0);
                    sessions.insert(shared.connection.clone(), Arc::downgrade(&shared));
                    shared
                });
                let (outlet, (hints, hinted)) =
                    (Arc::new(WatchOutlet(id, outbox.clone())), watch::channel(hints));
                let task = tokio::spawn(async move {
                    loop {
                        let Err(problem) = shared.watch(&query, &outlet, &hinted).await;
                        outlet.publish(Err(problem));
                        sleep(OVERDUE).await;
                    }
                });
                watches.insert(id, (hints, task.abort_handle()));
            }
            Order::Hint(id, hints) => watches.get(&id).iter().for_each(|(to, _)| _ = to.send_replace(hints)),
            Order::End(id) => watches.remove(&id).iter().for_each(|(_, task)| task.abort()),
        }
    }
}

async fn send_reports(output: pipe::Sender, outbox: &Outbox) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    loop {
        if timeout(HEARTBEAT, outbox.filled.notified()).await.is_err() {
            output.write_all(&frame(&ReaderReport::Alive)).await?;
        }
        let reports = std::mem::take(&mut *lock(&outbox.reports));
        for ((kind, id), report) in reports {
            let mut bytes = frame(&report);
            if bytes.len() > MAX_REPORT {
                let message =
                    format!("a reading of this group takes over the limit of {} MiB", MAX_REPORT >> 20);
                bytes = frame(&ReaderReport::Reading(id, Err(Problem::new(Reason::LimitExceeded, message))));
            }
            output.write_all(&bytes).await?;
            if kind == ReportKind::Refusal {
                return output.flush().await;
            }
        }
        output.flush().await?;
    }
}

impl SharedSession {
    async fn watch(
        &self,
        query: &Query,
        outlet: &Arc<WatchOutlet>,
        hints: &watch::Receiver<PollHints>,
    ) -> Result<!, Problem> {
        check_group(&query.group)?;
        let selection = Selection::new(query)?;
        let open = async || {
            let session =
                Session::open(&self.connection, &query.group, Purpose::Watch, self.budget.clone()).await?;
            // The threads for too many brokers end soonest with the process.
            let (too_many, outbox) = (session.brokers.too_many(), outlet.1.clone());
            tokio::spawn(async move {
                too_many
                    .await
                    .into_iter()
                    .for_each(|why| outbox.put(ReportKind::Refusal, 0, ReaderReport::Refusal(why)));
            });
            Ok::<_, Problem>(session)
        };
        let session = self.session.get_or_try_init(|| Box::pin(open())).await?;
        let reader = GroupReader::new(session.clone(), query.group.clone(), selection, Some(PATIENCE));
        let past = PastFeed::new(query.read_past);
        Watch::new(session.clone(), outlet.clone(), hints.clone(), past).run(reader).await
    }
}

impl Outbox {
    fn put(&self, kind: ReportKind, id: WatchId, report: ReaderReport) {
        lock(&self.reports).insert((kind, id), report);
        self.filled.notify_one();
    }
}

impl Outlet for WatchOutlet {
    fn publish(&self, reading: Reading) {
        self.1.put(ReportKind::Reading, self.0, ReaderReport::Reading(self.0, reading));
    }

    fn remember(&self, topics: Vec<String>) {
        self.1.put(ReportKind::Remembered, self.0, ReaderReport::Remembered(self.0, topics));
    }
}
