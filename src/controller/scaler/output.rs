//! Passes a scaler's reports on to its status, the log and its metrics, each as often as is worth it.

use std::sync::Arc;
use std::time::Duration;

use tracing::warn;

use crate::api::{Status, Subject};
use crate::clock;
use crate::controller::api_server::{CallError, Retry};
use crate::controller::reporting::{
    Announcer, Report, ScalerId, Series, StatusDigest, StatusWriter, Throttle,
};
use crate::controller::scope::Scope;
use crate::scaling::{Proposal, Replicas};

/// One failed write is no news: an idle connection can close just as it is used again.
pub const QUIET_FAILURES: u32 = 1;

pub struct Output {
    scope: Arc<Scope>,
    id: ScalerId,
    pub series: Series,
    pub status: StatusWriter,
    pub retry: Retry,
    pub throttle: Throttle,
    announcer: Announcer,
}

impl Output {
    pub fn new(scope: Arc<Scope>, id: ScalerId, stored: Status) -> Self {
        Self {
            series: scope.shared.metrics.series(id.name.clone()),
            status: StatusWriter::new(stored),
            retry: Retry::new(Duration::from_millis(500), Duration::from_secs(30)),
            throttle: Throttle::default(),
            announcer: Announcer::default(),
            scope,
            id,
        }
    }

    pub fn rescaled(&mut self, report: &Report, from: Replicas, to: &Proposal) {
        self.series.count_rescale(to.replicas > from);
        self.status.note_rescale(from, to);
        self.throttle.forget();
        self.announcer.rescaled(&self.scope.api, &self.id, report, from, to);
    }

    /// Logs and stores what is news, or is due to be refreshed.
    pub async fn publish(&mut self, subject: Option<&Subject>, report: &Report) {
        let now = clock::now();
        if self.throttle.is_blip(report, now) {
            return;
        }
        let is_due = self.throttle.is_due(&StatusDigest::of(report), now);
        if is_due || self.announcer.is_due(now) {
            self.announcer.report(&self.scope.api, &self.id, report, now);
        }
        if is_due {
            Box::pin(self.store(subject, report)).await;
        }
    }

    /// Whether the stored status now matches `report`.
    pub async fn store(&mut self, subject: Option<&Subject>, report: &Report) -> bool {
        if self.retry.remaining(clock::now()).is_some() {
            return false;
        }
        let stored = self.status.store(&self.scope.api, &self.id, subject, report).await;
        let now = clock::now();
        match &stored {
            Ok(written) => {
                self.retry.reset();
                self.throttle.settle(
                    StatusDigest::of(report),
                    *written,
                    self.scope.shared.metrics.scalers(),
                    now,
                );
            }
            Err(error) => {
                // A scaler that was just deleted is about to be told so.
                if !matches!(error, CallError::NotLeader) && error.code() != Some(404) {
                    self.series.count_error("StatusNotWritten");
                    if self.retry.failures() == QUIET_FAILURES {
                        warn!(scaler = %self.id, "{} cannot write its status, and keeps trying: {error}", self.id);
                    }
                }
                self.retry.fail(now);
                self.throttle.forget();
            }
        }
        stored.is_ok()
    }
}
