//! A scaler's loop. Each pass makes a decision, writes the count if it must change, and reports.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::watch;
use tracing::{error, info, warn};

use super::inbox::{Inbox, Order};
use super::judge::{Judge, Judgement};
use super::output::{Output, QUIET_FAILURES};
use crate::api::{Remembered, Status};
use crate::clock;
use crate::controller::api_server::{CallError, Event, Lane, Retry, Severity};
use crate::controller::reporting::{Outcome, Report, ScalerId};
use crate::controller::scope::Scope;
use crate::controller::targets::{Seen, TargetKey, choose_pods_to_remove};
use crate::controller::text::clipped;
use crate::scaling::{History, Memory, Proposal, Reading, Reason, Why};

/// The longest time between passes, so that delays run out and Secrets are read again without other news.
const TICK: Duration = Duration::from_secs(10);

struct Scaler {
    scope: Arc<Scope>,
    id: ScalerId,
    inbox: Arc<Inbox>,
    generation: i64,
    judge: Judge,
    output: Output,
    /// The memory to start from at the next pass: the stored one at first, and again after a bug.
    restore: Option<Box<Memory>>,
    scale_retry: Retry,
    /// Why the last write to the target failed.
    refusal: Option<Why>,
    /// The present sleep has been marked on the target, whether or not the mark was kept.
    has_marked: bool,
    /// Whether the target is on the sleep list, if that is known.
    is_listed: Option<bool>,
}

/// `inbox` must already hold an order.
pub fn start(scope: Arc<Scope>, id: ScalerId, inbox: Arc<Inbox>, status: Status) -> impl Future<Output = ()> {
    if let Some(fault) = status.learned.as_ref().and_then(Remembered::fault) {
        warn!(scaler = %id, "{id} has a status that cannot be true: {}", clipped(&fault, 1024));
    }
    let stopping = scope.shared.stopping.subscribe();
    Box::new(Scaler {
        generation: 0,
        judge: Judge::new(scope.clone(), id.clone(), inbox.news.clone(), status.subject.clone()),
        restore: Some(Box::new(status.memory())),
        output: Output::new(scope.clone(), id.clone(), status),
        scale_retry: Retry::new(Duration::from_millis(50), TICK),
        refusal: None,
        has_marked: false,
        is_listed: None,
        scope,
        id,
        inbox,
    })
    .run(stopping)
}

impl Scaler {
    async fn run(mut self: Box<Self>, mut stopping: watch::Receiver<bool>) {
        self.scope.synced().await;
        let mut bugs = 0;
        loop {
            let is_last = *stopping.borrow();
            // Boxed, so that a scaler between passes does not hold the room for every call that it might make.
            match AssertUnwindSafe(Box::pin(self.turn(is_last))).catch_unwind().await {
                Ok(false) => return Box::pin(self.stop()).await,
                _ if is_last => return,
                Ok(true) => bugs = 0,
                Err(_) => {
                    bugs += 1;
                    self.recover(bugs);
                    tokio::time::sleep(TICK).await;
                }
            }
            let now = clock::now();
            let retries = [&self.scale_retry, &self.output.retry].map(|retry| retry.remaining(now));
            tokio::select! {
                () = tokio::time::sleep(retries.into_iter().flatten().fold(TICK, Duration::min)) => {}
                () = self.inbox.news.notified() => {}
                _ = stopping.changed() => {}
            }
        }
    }

    /// Follows the latest order and makes a pass. False once the scaler is gone.
    async fn turn(&mut self, is_last: bool) -> bool {
        if let Some(memory) = self.restore.take() {
            self.judge.history = History::restore(&memory);
        }
        match self.inbox.take() {
            Some(Order::Stop) => return false,
            Some(Order::Follow(declared)) => {
                (self.generation, self.is_listed) = (declared.generation, None);
                self.judge.follow(declared);
                self.output.series.set_policy(self.judge.policy());
                self.scale_retry.reset();
            }
            None => {}
        }
        if is_last {
            let learned = Remembered::from(&self.judge.history.memory());
            if self.output.status.latest().learned.clone().unwrap_or_default() != learned {
                self.output.throttle.forget();
            }
        }
        self.pass().await;
        true
    }

    /// A bug that comes again may lie in what was stored, so the second time only the sleep is kept.
    fn recover(&mut self, bugs: u32) {
        let stored = self.output.status.latest().memory();
        let (memory, from) = match bugs {
            1 => (stored, "its status"),
            _ => (Memory { groups: Vec::new(), ..stored }, "nothing"),
        };
        error!(scaler = %self.id, "{} met a bug, which is worth reporting; it starts again from {from}", self.id);
        self.restore = Some(Box::new(memory));
    }

    async fn pass(&mut self) {
        let Some(Judgement { mut outcome, seen, readings, unwatched }) = self.judge.judge().await else {
            return;
        };
        let memory = self.judge.history.memory();
        let wanted = seen.as_ref().and_then(|seen| self.count_to_write(&outcome, seen, unwatched, &memory));
        if wanted.is_none() {
            self.refusal = None;
            self.scale_retry.reset();
        }
        if let (Outcome::Decided { fault, .. }, Some(refusal)) = (&mut outcome, &self.refusal) {
            *fault = Some(refusal.clone());
        }
        let selector = seen.as_ref().and_then(|seen| seen.workload.pod_selector.clone());
        let report = Report { generation: self.generation, outcome, selector, memory };
        self.output.series.record(&report);
        if !self.scope.api.may_write() {
            // Another replica may lead by now, and then it does the reporting.
            self.scale_retry.fail(clock::now());
            return;
        }
        let is_steady = wanted.is_none();
        if let (Some(to), Some(seen)) = (wanted, &seen)
            && Box::pin(self.rescale(&report, seen, &readings, to)).await
        {
            // The next pass knows how it went.
            return self.inbox.news.notify_one();
        }
        self.output.publish(self.judge.subject.as_ref(), &report).await;
        // A zero that is not this scaler's may be another's. A failure is tried again at the next pass.
        if let Some(seen) =
            seen.filter(|seen| is_steady && (seen.workload.replicas > 0 || self.judge.sleeper().is_some()))
        {
            _ = Box::pin(self.list_as_asleep(&seen, seen.workload.replicas == 0)).await;
        }
    }

    fn count_to_write(
        &mut self,
        outcome: &Outcome,
        seen: &Seen,
        unwatched: Option<Why>,
        memory: &Memory,
    ) -> Option<Proposal> {
        let (workload, decision) = (&seen.workload, outcome.decision());
        let decided = decision.map(|it| Proposal { replicas: it.replicas, why: it.why.clone() });
        self.has_marked &= workload.replicas == 0;
        match unwatched {
            // The count stays above zero for as long as nothing would raise it again.
            Some(_) if workload.replicas > 0 => {
                decided.filter(|it| it.replicas > 0 && decision.is_some_and(|it| it.scale))
            }
            _ if decision.is_some_and(|decision| decision.scale) => decided,
            _ if workload.replicas > 0 => None,
            Some(why) => self.judge.sleeper().map(|_| Proposal { replicas: 1, why }),
            // A target that was adopted at zero, or that release 0.1 put to sleep, gets its mark now.
            None => decided.filter(|_| {
                memory.asleep_since.is_some()
                    && workload.is_built_in
                    && !workload.is_marked_asleep
                    && !self.has_marked
            }),
        }
    }

    /// Says whether it tried.
    async fn rescale(&mut self, report: &Report, seen: &Seen, readings: &[Reading], to: Proposal) -> bool {
        if self.scale_retry.remaining(clock::now()).is_some() {
            return false;
        }
        let listed = if to.replicas == 0 { self.list_as_asleep(seen, true).await } else { Ok(()) };
        let (api, from) = (&self.scope.api, seen.workload.replicas);
        let Some(target) = &self.judge.target else { return false };
        // A zero that the status does not claim would be taken for a person's, and never be left.
        if to.replicas == 0 && !self.output.store(self.judge.subject.as_ref(), report).await {
            return false;
        }
        if (1..from).contains(&to.replicas) && self.refusal.is_none() {
            choose_pods_to_remove(api, &self.id.name.0, seen, readings, to.replicas).await;
        }
        let lane = if self.refusal.is_some() { Lane::Retrying } else { Lane::Scaling };
        let written = match listed {
            Ok(()) => target.scale(lane, seen, to.replicas).await,
            Err(error) => Err(error),
        };
        let now = clock::now();
        match written {
            Ok(true) => {
                (self.refusal, self.has_marked) = (None, to.replicas == 0);
                self.scale_retry.reset();
                if to.replicas != from {
                    self.judge.history.wrote(to.replicas, now);
                    self.output.rescaled(report, from, &to);
                }
                if to.replicas == 0 || (from == 0 && report.desired() != Some(to.replicas)) {
                    let event = self.event_for_target(&to);
                    api.spawn(event.publish(api, &seen.resource, &target.key.name, &seen.workload.uid));
                }
            }
            // The target has been read again, and is decided on again.
            Ok(false) => tokio::time::sleep(self.scale_retry.fail(now)).await,
            Err(error) => {
                self.scale_retry.fail(now);
                if !matches!(error, CallError::NotLeader) && self.scale_retry.failures() > QUIET_FAILURES {
                    let message = format!("cannot scale {}: {error}", target.key);
                    self.refusal = Some(Why::new(Reason::TargetUnusable, message));
                }
            }
        }
        true
    }

    /// Whoever finds a workload at zero looks at the workload first.
    fn event_for_target(&self, to: &Proposal) -> Event {
        let (action, verb) =
            if to.replicas == 0 { ("ScaleDown", "put it to sleep") } else { ("ScaleUp", "woke it") };
        let note = format!("ConsumerGroupScaler {} {verb}: {}", self.id.name.1, to.why.message);
        Event { severity: Severity::Normal, action, reason: to.why.reason, note }
    }

    /// Keeps a workload of a custom kind on the sleep list for as long as it sleeps.
    async fn list_as_asleep(&mut self, seen: &Seen, is_asleep: bool) -> Result<(), CallError> {
        let Some(subject) = self.judge.subject.as_ref().filter(|_| !seen.workload.is_built_in) else {
            return Ok(());
        };
        if self.is_listed != Some(is_asleep) {
            // A call that fails may have taken effect.
            self.is_listed = None;
            let (sleep_list, namespace) = (&self.scope.sleep_list, &self.id.name.0);
            match is_asleep {
                true => sleep_list.add(namespace, &subject.target).await?,
                false => sleep_list.remove(&TargetKey::of(namespace, &subject.target)).await?,
            }
            self.is_listed = Some(is_asleep);
        }
        Ok(())
    }

    /// A scaler that has left the label selector may have no other operator, so its target is woken too.
    async fn stop(self: Box<Self>) {
        let (scope, id, sleeper) = (self.scope.clone(), self.id.clone(), self.judge.sleeper());
        drop(self);
        info!(scaler = %id, "{id} was deleted, or is no longer selected");
        if let Some(sleeper) = sleeper {
            let cause = format!("scaler {} was deleted, or is no longer selected", id.name.1);
            sleeper.wake(&scope.api, &scope.sleep_list, &cause).await;
        }
    }
}
