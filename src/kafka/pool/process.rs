//! Runs one reader's process, and starts it again when it ends.

use std::collections::HashSet;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::checks;
use super::placement::{Placement, ReaderId, ReaderKey};
use crate::clock;
use crate::kafka::limits::MAX_REPORT;
use crate::kafka::query::Topics;
use crate::kafka::reader::ARGUMENT;
use crate::kafka::reader::wire::{Order, ReaderReport, Start, WatchId, frame, receive};
use crate::lock::lock;
use crate::scaling::{Problem, Reading, Reason, Span};

const FIRST_RESTART: Duration = Duration::from_millis(100);
const LONGEST_RESTART: Duration = Duration::from_secs(30);

/// A process that has run this long did not fail for the same cause as the one before it.
const HEALTHY_AFTER: Duration = Duration::from_secs(60);

/// A reader reports at least every few seconds.
const HUNG_AFTER: Duration = Duration::from_secs(40);

/// librdkafka makes a dozen small allocations for each partition of each request. Larger per-thread
/// caches serve them cheaply. Much larger ones, or more arenas, hold megabytes that are never given back.
const ALLOCATOR: &str = "glibc.malloc.arena_max=2:glibc.malloc.tcache_count=64:glibc.malloc.tcache_max=256";

struct Supervisor {
    placement: Arc<Mutex<Placement>>,
    id: ReaderId,
    key: ReaderKey,
    on_change: Arc<Notify>,
    on_stop: Arc<Notify>,
}

/// Returns when the reader has no watch left.
pub async fn keep_running(placement: Arc<Mutex<Placement>>, id: ReaderId, program: PathBuf) {
    let found =
        lock(&placement).readers.get(&id).map(|r| (r.key.clone(), r.on_change.clone(), r.on_stop.clone()));
    let Some((key, on_change, on_stop)) = found else { return };
    let supervisor = Supervisor { placement, id, key, on_change, on_stop };
    let backoff = ExponentialBuilder::new().with_min_delay(FIRST_RESTART).with_max_delay(LONGEST_RESTART);
    let mut waits = None;
    loop {
        let started = Instant::now();
        let problem = supervisor.run(&program).await;
        waits.take_if(|_| started.elapsed() >= HEALTHY_AFTER);
        let is_repeated = waits.is_some();
        let wait = waits.get_or_insert_with(|| backoff.with_factor(3.0).without_max_times().build()).next();
        let wait = wait.unwrap_or(LONGEST_RESTART);
        if !supervisor.report_failure(&problem, is_repeated) {
            return;
        }
        let when =
            if wait < Duration::from_secs(1) { "at once".into() } else { format!("in {}", Span(wait)) };
        tracing::warn!("{}. Its scalers hold their counts, and it starts again {when}", problem.message);
        let _ = timeout(wait, supervisor.on_stop.notified()).await;
        if !lock(&supervisor.placement).readers.contains_key(&id) {
            return;
        }
    }
}

impl Supervisor {
    /// Says why the process ended.
    async fn run(&self, program: &Path) -> Problem {
        let mut command = Command::new(program);
        // What librdkafka prints as it aborts may quote the brokers. Credentials go through the pipe alone.
        command
            .arg0("cgscaler")
            .arg(ARGUMENT)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        // Only for `ps` to show.
        let servers = self.key.servers.iter().flat_map(|server| server.chars().chain([' ']));
        command.arg(servers.filter(|c| !c.is_control()).take(200).collect::<String>().trim_end());
        // In a group of its own, so that Ctrl-C reaches only the operator.
        command.process_group(0).env("GLIBC_TUNABLES", ALLOCATOR).kill_on_drop(true);
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => return self.failure(&format!("cannot be started: {error}")),
        };
        self.set_process(child.id());
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let orders = async {
            // The reports tell why it no longer listens.
            let _ = self.send_orders(input).await;
            std::future::pending().await
        };
        let problem = tokio::select! {
            problem = self.take_reports(output) => problem,
            () = self.on_stop.notified() => None,
            never = orders => never,
        };
        let problem = self.set_process(None).or(problem);
        let _ = child.start_kill();
        let status = child.wait().await.ok();
        problem.unwrap_or_else(|| match status.and_then(|status| status.signal()) {
            Some(9) => self.failure("was killed"),
            Some(signal) => {
                self.failure(&format!("crashed with signal {signal}, as it does on a damaged answer"))
            }
            None => self.failure("ended unexpectedly"),
        })
    }

    fn failure(&self, what: &str) -> Problem {
        Problem::new(Reason::ReaderFailed, format!("{} {what}", self.key.process_name()))
    }

    /// Gives the verdict on the process before it.
    fn set_process(&self, process: Option<u32>) -> Option<Problem> {
        let mut placement = lock(&self.placement);
        let reader = placement.readers.get_mut(&self.id)?;
        (reader.process, reader.changed) = (process, reader.watches.clone());
        reader.verdict.take()
    }

    /// Says whether the reader is still needed.
    fn report_failure(&self, problem: &Problem, is_repeated: bool) -> bool {
        let mut placement = lock(&self.placement);
        let Some(reader) = placement.readers.get_mut(&self.id) else { return false };
        reader.is_failing = is_repeated;
        for id in reader.watches.clone() {
            placement.watches[&id].slot.publish(Err(problem.clone()));
        }
        if is_repeated {
            placement.divide(self.id);
        }
        true
    }

    async fn send_orders(&self, mut input: ChildStdin) -> io::Result<()> {
        let is_contained = lock(&self.placement).memory_limit.is_some();
        let start = Start { drift: clock::drift(), is_contained, identity: self.key.identity.clone() };
        input.write_all(&frame(&start)).await?;
        let mut started = HashSet::new();
        loop {
            match self.next_order(&mut started) {
                Some(order) => input.write_all(&frame(&order)).await?,
                None => self.on_change.notified().await,
            }
        }
    }

    fn next_order(&self, started: &mut HashSet<WatchId>) -> Option<Order> {
        let mut placement = lock(&self.placement);
        let id = placement.readers.get_mut(&self.id)?.changed.pop_first()?;
        let Some(watch) = placement.watches.get(&id).filter(|watch| watch.reader == Some(self.id)) else {
            started.remove(&id);
            return Some(Order::End(id));
        };
        if !started.insert(id) {
            return Some(Order::Hint(id, watch.hints));
        }
        let connection = Box::new((*watch.request.connection).clone());
        Some(Order::Watch(id, connection, watch.request.query.clone(), watch.hints))
    }

    /// Gives `None` when the process has closed the pipe.
    async fn take_reports(&self, output: ChildStdout) -> Option<Problem> {
        let mut output = BufReader::new(output);
        loop {
            match timeout(HUNG_AFTER, receive(&mut output, MAX_REPORT)).await {
                Ok(Ok((ReaderReport::Reading(id, reading), size))) => self.take_reading(id, reading, size),
                Ok(Ok((ReaderReport::Remembered(id, topics), _))) => self.remember(id, topics),
                Ok(Ok((ReaderReport::Alive, _))) => {}
                Ok(Ok((ReaderReport::Refusal(problem), _))) => return Some(checks::shortened(problem)),
                Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => return None,
                Ok(Err(_)) => return Some(self.failure("sent a report that cannot be read")),
                Err(_) => return Some(self.failure(&format!("has been silent for {}", Span(HUNG_AFTER)))),
            }
            // A reader that never pauses must not keep the other tasks of this thread waiting.
            tokio::task::consume_budget().await;
        }
    }

    fn take_reading(&self, id: WatchId, reading: Reading, size: usize) {
        let reading = reading.map_err(checks::shortened).and_then(checks::plausible);
        let mut placement = lock(&self.placement);
        let Some(watch) = placement.watches.get_mut(&id).filter(|watch| watch.reader == Some(self.id)) else {
            return;
        };
        let slot = watch.slot.clone();
        let had_past = lock(&slot.reading).as_ref().is_ok_and(|before| before.past.is_some());
        if had_past && reading.as_ref().is_ok_and(|now| now.past.is_none()) {
            // The next process need not read it again.
            watch.request.query.read_past = false;
        }
        let reading = reading.and_then(|observation| {
            placement.admit_partitions(id, checks::weight(&observation, size))?;
            Ok(observation)
        });
        drop(placement);
        slot.publish(reading);
    }

    fn remember(&self, id: WatchId, topics: Vec<String>) {
        let mut placement = lock(&self.placement);
        if placement.watches.get(&id).is_some_and(|watch| watch.reader == Some(self.id))
            && placement.admit_partitions(id, topics.len()).is_ok()
            && let Some(watch) = placement.watches.get_mut(&id)
            && let Topics::Discover { remembered } | Topics::Pattern { remembered, .. } =
                &mut watch.request.query.topics
        {
            *remembered = topics;
        }
    }
}
