//! Prometheus metrics. Each scaler owns one record, and its series go when the record does.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;

use super::report::Report;
use crate::controller::api_server::{Mandate, Name};
use crate::kafka::Pool;
use crate::lock::lock;
use crate::scaling::{Figures, Goal, Policy, Replicas};

/// One scaler's numbers. What is unknown has no series, rather than a zero.
#[derive(Clone, Default)]
struct Record {
    figures: Figures,
    max_delay: Option<Duration>,
    cap: Option<Replicas>,
    current: Option<Replicas>,
    desired: Option<Replicas>,
    /// Type, reason, and whether it is true, of each condition that is known.
    conditions: [Option<(&'static str, &'static str, bool)>; 5],
    messages: u64,
    late_messages: u64,
    decisions: Tally,
    errors: Tally,
    rescales: Tally,
}

#[derive(Clone, Default)]
struct Tally(Vec<(&'static str, u64)>);

impl Tally {
    fn add(&mut self, label: &'static str) {
        match self.0.iter_mut().find(|(counted, _)| *counted == label) {
            Some((_, total)) => *total += 1,
            None => self.0.push((label, 1)),
        }
    }
}

type Gauge = (&'static str, &'static str, fn(&Record) -> Option<f64>);

const GAUGES: &[Gauge] = &[
    ("cgscaler_lag_messages", "Messages not yet committed.", |it| it.figures.lag.map(|lag| lag as f64)),
    ("cgscaler_delay_seconds", "How long the oldest waiting message has waited.", |it| {
        it.figures.delay.map(|delay| delay.as_secs_f64())
    }),
    ("cgscaler_max_delay_seconds", "The goal for the delay.", |it| it.max_delay.map(|max| max.as_secs_f64())),
    ("cgscaler_arrival_rate", "Messages produced each second.", |it| it.figures.arrival_rate),
    ("cgscaler_expected_rate", "Messages a second that the group's past leads the scaler to expect.", |it| {
        it.figures.expected_rate
    }),
    ("cgscaler_consumption_rate", "Messages committed each second.", |it| it.figures.consumption_rate),
    ("cgscaler_pod_capacity", "Messages that one pod can handle each second.", |it| it.figures.pod_capacity),
    ("cgscaler_partitions", "Partitions of the group's topics.", |it| it.figures.partitions.map(f64::from)),
    ("cgscaler_cap_replicas", "The most pods that the group can keep busy.", |it| it.cap.map(f64::from)),
    ("cgscaler_current_replicas", "The count that the target has.", |it| it.current.map(f64::from)),
    ("cgscaler_desired_replicas", "The count that was decided.", |it| it.desired.map(f64::from)),
    ("cgscaler_idle_members", "Members that hold no partition.", |it| it.figures.idle_members.map(f64::from)),
];

pub struct Metrics {
    mandate: Mandate,
    pool: Arc<Pool>,
    records: Mutex<BTreeMap<Arc<Name>, Arc<Mutex<Record>>>>,
}

/// Dropping this removes the scaler's series.
pub struct Series {
    metrics: Arc<Metrics>,
    name: Arc<Name>,
    record: Arc<Mutex<Record>>,
}

impl Metrics {
    pub fn new(mandate: Mandate, pool: Arc<Pool>) -> Self {
        Self { mandate, pool, records: Mutex::default() }
    }

    pub fn scalers(&self) -> usize {
        lock(&self.records).len()
    }

    pub fn series(self: &Arc<Self>, name: Name) -> Series {
        // From zero, so that `increase` sees the first rescale too.
        let record = Record { rescales: Tally(vec![("up", 0), ("down", 0)]), ..Record::default() };
        let (name, record) = (Arc::new(name), Arc::new(Mutex::new(record)));
        lock(&self.records).insert(name.clone(), record.clone());
        Series { metrics: self.clone(), name, record }
    }
}

impl Series {
    pub fn set_policy(&self, policy: Option<&Policy>) {
        lock(&self.record).max_delay = match policy.map(|policy| policy.goal) {
            Some(Goal::MaxDelay(goal)) => Some(goal),
            _ => None,
        };
    }

    /// Must be called once for each decision.
    pub fn record(&self, report: &Report) {
        let mut record = lock(&self.record);
        (record.figures, record.cap) = (report.figures(), report.cap());
        (record.current, record.desired) = (report.current(), report.desired());
        record.conditions = report.conditions().map(|it| Some((it.type_, it.reason, it.holds?)));
        if let Some(timeliness) = report.timeliness() {
            record.messages = record.messages.saturating_add(timeliness.messages);
            record.late_messages = record.late_messages.saturating_add(timeliness.late_messages);
        }
        record.decisions.add(report.why().reason.as_str());
        if let Some(fault) = report.fault() {
            record.errors.add(fault.reason.as_str());
        }
    }

    pub fn count_error(&self, reason: &'static str) {
        lock(&self.record).errors.add(reason);
    }

    pub fn count_rescale(&self, up: bool) {
        lock(&self.record).rescales.add(if up { "up" } else { "down" });
    }
}

impl Drop for Series {
    fn drop(&mut self) {
        let mut records = lock(&self.metrics.records);
        // A new scaler of the same name may have taken the place.
        if records.get(&self.name).is_some_and(|record| Arc::ptr_eq(record, &self.record)) {
            records.remove(&self.name);
        }
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Metrics")
    }
}

impl Collector for Metrics {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let records: Vec<_> =
            lock(&self.records).iter().map(|(name, record)| (name.clone(), lock(record).clone())).collect();
        for (metric, help, value) in [
            ("cgscaler_leader", "1 on the replica that may write.", usize::from(self.mandate.holds())),
            ("cgscaler_scalers", "Scalers that this replica runs.", records.len()),
            (
                "cgscaler_kafka_clients",
                "Kafka clients: one for each cluster and credential.",
                self.pool.clients(),
            ),
        ] {
            out.encode_descriptor(metric, help, None, MetricType::Gauge)?.encode_gauge(&value)?;
        }

        // Labels are Kubernetes names and fixed words, so none needs escaping.
        fn labels(name: &Name) -> [(&'static str, &str); 2] {
            [("namespace", &name.0), ("name", &name.1)]
        }
        for (metric, help, value) in GAUGES {
            let mut family = out.encode_descriptor(metric, help, None, MetricType::Gauge)?;
            for (name, value) in records.iter().filter_map(|(name, record)| Some((name, value(record)?))) {
                family.encode_family(&labels(name))?.encode_gauge(&value)?;
            }
        }

        let help = "Each condition of the status: 1 if true, 0 if false, absent if unknown.";
        let mut family = out.encode_descriptor("cgscaler_condition", help, None, MetricType::Gauge)?;
        for (name, record) in &records {
            for &(type_, reason, holds) in record.conditions.iter().flatten() {
                let labels = (labels(name), [("type", type_), ("reason", reason)]);
                family.encode_family(&labels)?.encode_gauge(&u32::from(holds))?;
            }
        }

        type Total = fn(&Record) -> u64;
        let totals: [(_, _, Total); 2] = [
            ("cgscaler_messages", "Messages that were handled in time or turned late.", |it| it.messages),
            ("cgscaler_late_messages", "Messages that waited past the goal.", |it| it.late_messages),
        ];
        for (metric, help, total) in totals {
            let mut family = out.encode_descriptor(metric, help, None, MetricType::Counter)?;
            for (name, record) in &records {
                family
                    .encode_family(&labels(name))?
                    .encode_counter::<NoLabelSet, _, u64>(&total(record), None)?;
            }
        }

        type Counts = fn(&Record) -> &Tally;
        let counters: [(_, _, _, Counts); 3] = [
            ("cgscaler_decisions", "Decisions made.", "reason", |it| &it.decisions),
            ("cgscaler_errors", "Decisions and writes that met a fault.", "reason", |it| &it.errors),
            ("cgscaler_rescales", "Counts written to the target.", "direction", |it| &it.rescales),
        ];
        for (metric, help, label, counts) in counters {
            let mut family = out.encode_descriptor(metric, help, None, MetricType::Counter)?;
            for (name, record) in &records {
                for &(value, total) in &counts(record).0 {
                    let labels = (labels(name), [(label, value)]);
                    family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&total, None)?;
                }
            }
        }
        Ok(())
    }
}
