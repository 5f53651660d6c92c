//! Turns reports into a scaler's status, and stores it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde::de::IgnoredAny;
use serde_json::json;

use super::cluster::{CallError, Cluster, Lane, MANAGER};
use super::report::{Finding, Report};
use super::{Identity, clipped, scaler_resource};
use crate::api::{Demand, Diagnosis, Remembered, Rescale, Status, Subject, rounded};
use crate::scaling::{Replicas, Why};

const RESCALES_KEPT: usize = 10;
const LONGEST_MESSAGE: usize = 2048;

pub struct StatusWriter {
    latest: Status,
    /// Whether the API server is known to hold `latest`.
    is_stored: bool,
}

impl StatusWriter {
    pub fn new(stored: Status) -> Self {
        Self { latest: stored, is_stored: true }
    }

    pub fn latest(&self) -> &Status {
        &self.latest
    }

    pub fn note_rescale(&mut self, from: Replicas, to: Replicas, why: &Why) {
        let (time, rescales) = (now(), &mut self.latest.rescales);
        rescales.drain(..rescales.len().saturating_sub(RESCALES_KEPT - 1));
        let (reason, message) = (why.reason.to_string(), text(&why.message));
        rescales.push(Rescale { time: time.clone(), from, to, reason, message });
        self.latest.last_scale_time = Some(time);
        self.is_stored = false;
    }

    /// Says whether that took a write.
    pub async fn store(
        &mut self,
        cluster: &Cluster,
        scaler: &Identity,
        subject: Option<&Subject>,
        report: &Report,
    ) -> Result<bool, CallError> {
        let status = next(&self.latest, subject, report);
        if self.is_stored && status == self.latest {
            return Ok(false);
        }
        (self.latest, self.is_stored) = (Status { update_time: Some(now()), ..status }, false);

        // Replaces the status whole, and never that of a newer scaler with the same name.
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": scaler.uid},
            {"op": "add", "path": "/status", "value": self.latest},
        ]);
        let patch = Patch::<()>::Json(serde_json::from_value(operations).expect("a well-formed JSON patch"));
        let params = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
        let api = cluster.api::<Option<IgnoredAny>, IgnoredAny>(&scaler_resource(), Some(&scaler.name.0));
        cluster.write(Lane::Reporting, api.patch_status(&scaler.name.1, &params, &patch)).await?;
        self.is_stored = true;
        Ok(true)
    }
}

fn now() -> Time {
    Time(Timestamp::now())
}

fn text(message: &str) -> String {
    clipped(message, LONGEST_MESSAGE)
}

fn next(before: &Status, subject: Option<&Subject>, report: &Report) -> Status {
    let (decision, figures) = (report.decision(), report.figures());
    // A rate that decays towards zero must get there, or an idle scaler would be rewritten for ever.
    let figure = |value: Option<f64>| rounded((value? * 100.0).round() / 100.0);
    let diagnosis = |why: &Why| Diagnosis { reason: why.reason.to_string(), message: text(&why.message) };
    Status {
        observed_generation: Some(report.generation),
        update_time: before.update_time.clone(),
        partitions: figures.partitions,
        cap: report.cap(),
        cap_message: decision.and_then(|decision| decision.cap.as_ref()).map(|cap| text(&cap.why.message)),
        lag: figures.lag,
        delay_seconds: figure(figures.delay.map(|delay| delay.as_secs_f64())),
        delay: figures.delay.map(|delay| crate::scaling::Span(delay).to_string()),
        expected_rate: figure(figures.expected_rate),
        selector: None,
        outlook: None,
        arrival_rate: figure(figures.arrival_rate),
        consumption_rate: figure(figures.consumption_rate),
        pod_capacity: figure(figures.pod_capacity),
        members: figures.members,
        idle_members: figures.idle_members,
        current_replicas: report.current(),
        desired_replicas: report.desired(),
        reason: Some(report.why().reason.to_string()),
        message: Some(text(&report.why().message)),
        demand: decision.and_then(|decision| decision.demand.as_ref()).map(|demand| Demand {
            replicas: demand.replicas,
            reason: demand.why.reason.to_string(),
            message: text(&demand.why.message),
        }),
        diagnoses: report.diagnoses().iter().map(diagnosis).collect(),
        last_scale_time: before.last_scale_time.clone(),
        rescales: before.rescales.clone(),
        conditions: report.conditions().map(|finding| condition(finding, before, report.generation)).into(),
        subject: subject.cloned(),
        learned: Some(Remembered::from(&report.memory)).filter(|learned| *learned != Remembered::default()),
    }
}

fn condition(finding: Finding<'_>, before: &Status, generation: i64) -> Condition {
    let status = match finding.holds {
        Some(true) => "True",
        Some(false) => "False",
        None => "Unknown",
    };
    let unchanged = before.condition(finding.type_).filter(|condition| condition.status == status);
    Condition {
        type_: finding.type_.into(),
        status: status.into(),
        reason: finding.reason.into(),
        message: text(finding.message),
        observed_generation: Some(generation),
        last_transition_time: unchanged.map_or_else(now, |condition| condition.last_transition_time.clone()),
    }
}
