//! Turns reports into a scaler's status, and stores it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;

use super::report::Report;
use super::scaler_id::ScalerId;
use crate::api::{
    Demand, Diagnosis, Finding, Outlook, Remembered, Rescale, Reserve, Rise, Status, Subject, rounded,
    timestamp,
};
use crate::controller::api_server::{ApiServer, CallError};
use crate::controller::text::clipped;
use crate::scaling::{self, Proposal, Replicas, Span, Why};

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

    pub fn note_rescale(&mut self, from: Replicas, Proposal { replicas: to, why }: &Proposal) {
        let (time, rescales) = (now(), &mut self.latest.rescales);
        rescales.drain(..rescales.len().saturating_sub(RESCALES_KEPT - 1));
        let (reason, message) = (why.reason.to_string(), text(&why.message));
        rescales.push(Rescale { time: time.clone(), from, to: *to, reason, message });
        self.latest.last_scale_time = Some(time);
        self.is_stored = false;
    }

    /// Says whether that took a write.
    pub async fn store(
        &mut self,
        api: &ApiServer,
        scaler: &ScalerId,
        subject: Option<&Subject>,
        report: &Report,
    ) -> Result<bool, CallError> {
        let status = next(&self.latest, subject, report);
        if self.is_stored && status == self.latest {
            return Ok(false);
        }
        (self.latest, self.is_stored) = (Status { update_time: Some(now()), ..status }, false);
        api.replace_status(&ScalerId::resource(), &scaler.name, &scaler.uid, &self.latest).await?;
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
    let condition = |finding: Finding<'_>| {
        Finding { message: &text(finding.message), ..finding }
            .condition(&before.conditions, Some(report.generation))
    };
    Status {
        observed_generation: Some(report.generation),
        update_time: before.update_time.clone(),
        partitions: figures.partitions,
        cap: report.cap(),
        cap_message: decision.and_then(|decision| decision.cap.as_ref()).map(|cap| text(&cap.why.message)),
        lag: figures.lag,
        delay_seconds: figure(figures.delay.map(|delay| delay.as_secs_f64())),
        delay: figures.delay.map(|delay| Span(delay).to_string()),
        expected_rate: figure(figures.expected_rate),
        selector: report.selector.clone(),
        outlook: decision.and_then(|decision| outlook(&decision.outlook)),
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
        conditions: report.conditions().map(condition).into(),
        subject: subject.cloned(),
        learned: Some(Remembered::from(&report.memory)).filter(|learned| *learned != Remembered::default()),
    }
}

fn outlook(outlook: &scaling::Outlook) -> Option<Outlook> {
    let rise = outlook.rise.as_ref().map(|rise| Rise {
        time: timestamp(rise.at),
        rate: rounded(rise.rate).unwrap_or_default(),
        period_seconds: rise.period.as_secs(),
        message: text(&rise.message),
    });
    let reserve =
        outlook.reserve.as_ref().map(|it| Reserve { replicas: it.replicas, message: text(&it.why.message) });
    (rise.is_some() || reserve.is_some()).then_some(Outlook { rise, reserve })
}
