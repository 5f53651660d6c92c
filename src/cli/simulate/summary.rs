//! What `simulate` prints.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;

use super::live::Setting;
use crate::api::{ConsumerGroupScaler, Schedule, timestamp};
use crate::cli::output::{Sheet, advised, goal, headed, schedule, seconds};
use crate::cli::plot::Run;
use crate::scaling::{Policy, Span, count, grouped, rate};
use crate::simulate::Workload;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary<'a> {
    name: Option<String>,
    goal: String,
    schedules: &'a [Schedule],
    traffic: &'a str,
    start: Time,
    duration_seconds: u64,
    messages: u64,
    peak_rate: f64,
    pod_capacity: f64,
    /// It is only what the group was seen to handle.
    pod_capacity_is_lower_bound: bool,
    late_after_seconds: u64,
    /// Of a scaler that knew each minute's arrivals, and rescaled for free.
    floor_pod_hours: f64,
    results: Vec<Outcome<'a>>,
    rescales: Vec<Event<'a>>,
    diagnoses: Vec<Event<'a>>,
    #[serde(skip)]
    workload: &'a Workload,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome<'a> {
    scaler: &'a str,
    pod_hours: f64,
    late_percent: f64,
    median_delay_seconds: f64,
    p99_delay_seconds: f64,
    rescales: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    at_seconds: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<u32>,
    reason: &'static str,
    message: &'a str,
}

impl<'a> Summary<'a> {
    pub fn new(
        scaler: Option<&'a ConsumerGroupScaler>,
        policy: &Policy,
        setting: &'a Setting,
        runs: &'a [Run],
    ) -> Self {
        let Setting { trace, workload, .. } = setting;
        let ours = &runs[0].report;
        let event = |at: std::time::Duration, why: &'a crate::scaling::Why| Event {
            at_seconds: at.as_secs_f64(),
            from: None,
            to: None,
            reason: why.reason.as_str(),
            message: &why.message,
        };
        let results = runs.iter().map(|Run { label, report }| Outcome {
            scaler: label,
            pod_hours: report.pod_hours,
            late_percent: report.late_percent,
            median_delay_seconds: report.median_delay.as_secs_f64(),
            p99_delay_seconds: report.p99_delay.as_secs_f64(),
            rescales: report.rescales.len() as u64,
        });
        let rescales = ours.rescales.iter().filter_map(|rescale| {
            Some(Event {
                from: Some(rescale.from),
                to: Some(rescale.to),
                ..event(rescale.at, rescale.why.as_ref()?)
            })
        });
        Self {
            name: scaler.and_then(|scaler| scaler.metadata.name.clone()),
            schedules: scaler.map_or(&[], |scaler| &scaler.spec.schedules),
            start: timestamp(setting.start),
            pod_capacity: workload.pod_capacity,
            pod_capacity_is_lower_bound: setting.speed_is_seen,
            goal: goal(policy.goal),
            traffic: trace.name(),
            duration_seconds: trace.duration().as_secs(),
            messages: trace.messages().round() as u64,
            peak_rate: trace.busiest_minute(),
            late_after_seconds: policy.goal.max_delay().as_secs(),
            floor_pod_hours: ours.floor_pod_hours,
            results: results.collect(),
            rescales: rescales.collect(),
            diagnoses: ours.diagnoses.iter().map(|(at, why)| event(*at, why)).collect(),
            workload,
        }
    }

    pub fn title(&self) -> String {
        let name = self.name.as_ref().map(|name| format!("{name} on ")).unwrap_or_default();
        format!("{name}{} traffic, {}", self.traffic, self.pods())
    }

    fn pods(&self) -> String {
        format!(
            "{}, pods of {}",
            count(self.workload.partitions, "partition"),
            rate(self.workload.pod_capacity)
        )
    }

    pub fn text(&self, with_rescales: bool) -> String {
        let [length, late_after] =
            [self.duration_seconds, self.late_after_seconds].map(|secs| seconds(secs as f64));
        let (startup, pause) = (Span(self.workload.startup), Span(self.workload.pause));
        let (messages, peak) = (count(self.messages, "message"), rate(self.peak_rate));
        let mut sheet = Sheet::default();
        sheet.add("Goal", [self.goal.clone()]);
        let clock = (!self.schedules.is_empty()).then(|| format!("the traffic starts at {}", self.start.0));
        sheet.add("Schedules", self.schedules.iter().map(schedule).chain(clock));
        sheet.add(
            "Traffic",
            [format!("{}, {length}, {messages}, {peak} in the busiest minute", self.traffic)],
        );
        let bound = self.pod_capacity_is_lower_bound.then(|| {
            "that speed is what the group was seen to handle, so any saving is a lower bound; give --pod-capacity".into()
        });
        let consumers = format!("{} that start in {startup}, {pause} for a rebalance", self.pods());
        sheet.add("Consumers", std::iter::once(consumers).chain(bound));
        let setting = sheet.text();
        let headings = ["SCALER", "POD-HOURS", "LATE", "MEDIAN-DELAY", "P99-DELAY", "RESCALES"];
        let rows = self.results.iter().map(|outcome| {
            [
                outcome.scaler.to_owned(),
                format!("{:.1}", outcome.pod_hours),
                format!("{:.2}%", outcome.late_percent),
                seconds(outcome.median_delay_seconds),
                seconds(outcome.p99_delay_seconds),
                grouped(outcome.rescales),
            ]
        });
        let mut text = format!(
            "{setting}\n{}\nA message is late after {late_after}. With foresight and free rescales, {:.1} pod-hours would do.\n",
            headed(&headings, rows),
            self.floor_pod_hours,
        );
        for found in &self.diagnoses {
            let lines = advised(found.reason, found.message);
            text += &format!("\nAt {}, {}\n", seconds(found.at_seconds), lines.join("\n"));
        }
        if with_rescales {
            let rows = self.rescales.iter().map(|rescale| {
                let [from, to] = [rescale.from, rescale.to].map(|pods| pods.unwrap_or(0).to_string());
                [seconds(rescale.at_seconds), from, to, rescale.reason.into(), rescale.message.into()]
            });
            let headings = ["AT", "FROM", "TO", "REASON", "MESSAGE"];
            text += &format!("\n{}", headed(&headings, rows));
        }
        text
    }
}
