//! Runs a trace through a group and its scaler.

use std::sync::Arc;
use std::time::Duration;

use super::group::Group;
use super::keda::Autoscaler;
use super::partition::Partition;
use super::report::Floor;
use super::{Incident, Keda, Point, Report, Rescale, Trace, Workload, WorkloadError};
use crate::scaling::{Decision, Goal, History, Memory, Past, Policy, Replicas, Time, Why, decide};

#[derive(Clone, Debug, PartialEq)]
pub enum Scaler {
    Cgscaler(Policy),
    Keda(Keda),
    Fixed(Replicas),
}

impl Default for Scaler {
    fn default() -> Self {
        Self::Cgscaler(Policy::default())
    }
}

enum Driver {
    Cgscaler(Box<Operator>),
    Keda(Autoscaler),
    Fixed,
}

struct Operator {
    policy: Policy,
    history: History,
    decision: Option<Decision>,
    next_poll: u32,
    /// What its next reading brings of the time before it.
    past: Option<Arc<Past>>,
    has_read: bool,
}

/// One run. [`Self::run`] does it whole; [`Self::advance`] goes in stages, with incidents between them.
pub struct Simulation<'a> {
    trace: &'a Trace,
    group: Group,
    driver: Driver,
    floor: Floor,
    late_after: Duration,
    /// The moment at which the trace starts.
    epoch: Time,
    /// The second from which the report counts.
    scored_from: u32,
    pod_seconds: u64,
    rescales: Vec<Rescale>,
    diagnoses: Vec<(Duration, Why)>,
    /// Seconds in each point of the series.
    stride: Option<u32>,
    series: Vec<Point>,
}

impl Operator {
    fn decide(&mut self, group: &Group, epoch: Time) -> Decision {
        let time = |second: u32| epoch + Duration::from_secs(second.into());
        let mut observation = group.observation(time(group.now));
        observation.past = self.past.take();
        if !std::mem::replace(&mut self.has_read, true) {
            let shown = observation.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
            for (shown, Partition { log, .. }) in shown.zip(&group.partitions) {
                shown.waiting_since = log.written(log.position).map(time);
            }
        }
        let readings = [Ok(Arc::new(observation))];
        let decision = decide(&self.policy, &group.target(), &readings, &mut self.history, time(group.now));
        if decision.scale {
            self.history.wrote(decision.replicas, time(group.now));
        }
        decision
    }
}

impl<'a> Simulation<'a> {
    pub fn new(trace: &'a Trace, workload: &Workload, scaler: Scaler) -> Result<Self, WorkloadError> {
        workload.validate()?;
        let floor = Floor::new(workload);
        let mut replicas = workload.initial_replicas.unwrap_or_else(|| floor.pods(trace.rate(0.0, 60.0)));
        let mut late_after = Goal::DEFAULT_MAX_DELAY;
        let driver = match scaler {
            Scaler::Cgscaler(policy) => {
                if let Goal::MaxDelay(goal) = policy.goal {
                    late_after = goal;
                }
                let history = History::default();
                Driver::Cgscaler(Box::new(Operator {
                    policy,
                    history,
                    decision: None,
                    next_poll: 0,
                    past: None,
                    has_read: false,
                }))
            }
            Scaler::Keda(settings) => Driver::Keda(Autoscaler::new(settings, replicas)),
            Scaler::Fixed(count) => {
                Workload { initial_replicas: Some(count), ..workload.clone() }.validate()?;
                replicas = count;
                Driver::Fixed
            }
        };
        Ok(Self {
            trace,
            group: Group::new(workload, replicas),
            driver,
            floor,
            late_after,
            epoch: Time::default(),
            scored_from: 0,
            pod_seconds: 0,
            rescales: Vec::new(),
            diagnoses: Vec::new(),
            stride: None,
            series: Vec::new(),
        })
    }

    /// When a message counts as late. The default is the policy's `maxDelay`, or else 60 s.
    pub fn late_after(self, late_after: Duration) -> Self {
        Self { late_after, ..self }
    }

    /// Starts the trace at this moment rather than at the Unix epoch, for schedules.
    pub fn starting_at(self, epoch: Time) -> Self {
        Self { epoch, ..self }
    }

    /// Records a series of at most this many points.
    pub fn with_series(self, points: u32) -> Self {
        Self { stride: Some(self.length().div_ceil(points.max(1)).max(1)), ..self }
    }

    /// Runs to the end of the trace. `progress` hears the share that is done, about a hundred times.
    pub fn run(mut self, mut progress: impl FnMut(f64)) -> Report {
        let stage = self.trace.duration() / 100 + Duration::from_secs(1);
        while !self.is_over() {
            self.advance(stage);
            progress(f64::from(self.group.now) / f64::from(self.length()));
        }
        self.report()
    }

    /// Runs for this long, or to the end of the trace.
    pub fn advance(&mut self, time: Duration) {
        let left = self.length() - self.group.now;
        for _ in 0..time.as_secs().min(left.into()) {
            self.consult_scaler();
            let now = f64::from(self.group.now);
            let messages = self.trace.rate(now, now + 1.0);
            self.pod_seconds += u64::from(self.replicas());
            self.plot();
            self.group.tick(messages);
        }
    }

    pub fn is_over(&self) -> bool {
        self.group.now >= self.length()
    }

    pub fn suffer(&mut self, incident: Incident) {
        self.group.suffer(incident);
    }

    /// The operator forgets all that is not in the status.
    pub fn restart_operator(&mut self) {
        if let Driver::Cgscaler(operator) = &mut self.driver {
            operator.history = History::restore(&operator.history.memory());
            operator.has_read = false;
        }
    }

    /// A new scaler takes over. It knows nothing but what the log's timestamps show, to 10 s.
    pub fn replace_scaler(&mut self) {
        if let Driver::Cgscaler(operator) = &mut self.driver {
            let sum = |second: u32| {
                let messages = self.trace.rate(-1.0, second.into()) * f64::from(second + 1);
                (self.epoch + Duration::from_secs(second.into()), messages as u64)
            };
            let log_ends = (0..=self.group.now).step_by(10).map(sum).collect();
            (operator.history, operator.has_read) = (History::default(), false);
            operator.past = Some(Arc::new(Past { log_ends }));
        }
    }

    /// Leaves the run so far out of the report.
    pub fn start_scoring(&mut self) {
        (self.scored_from, self.pod_seconds) = (self.group.now, 0);
        (self.group.waits, self.rescales) = Default::default();
    }

    pub fn replicas(&self) -> Replicas {
        self.group.replicas()
    }

    pub fn rescales(&self) -> &[Rescale] {
        &self.rescales
    }

    /// How long the oldest waiting message has really waited.
    pub fn delay(&self) -> Duration {
        let Group { partitions, now, workload, .. } = &self.group;
        let waits = partitions.iter().map(|partition| partition.oldest_wait(*now, workload.read_committed));
        Duration::from_secs(waits.max().unwrap_or(0).into())
    }

    /// The messages that are not handled yet.
    pub fn backlog(&self) -> f64 {
        self.group.partitions.iter().map(|partition| partition.log.backlog()).sum()
    }

    /// The whole messages whose handling was cut short by a rebalance or by a pod's end.
    pub fn cut_jobs(&self) -> u32 {
        self.group.cut_jobs
    }

    /// cgscaler's latest decision.
    pub fn decision(&self) -> Option<&Decision> {
        self.operator()?.decision.as_ref()
    }

    /// What cgscaler would keep in the status.
    pub fn memory(&self) -> Option<Memory> {
        Some(self.operator()?.history.memory())
    }

    pub fn pod_hours(&self) -> f64 {
        self.pod_seconds as f64 / 3600.0
    }

    /// The messages that were handled late so far.
    pub fn late_messages(&self) -> f64 {
        self.group.waits.at_least(self.late_after.as_secs() + 1)
    }

    /// The run so far.
    pub fn report(&self) -> Report {
        let mut waits = self.group.waits.clone();
        for partition in &self.group.partitions {
            partition.log.clone().consume(self.group.now, f64::INFINITY, &mut waits);
        }
        let late = waits.at_least(self.late_after.as_secs() + 1);
        Report {
            duration: Duration::from_secs((self.group.now - self.scored_from).into()),
            pod_hours: self.pod_hours(),
            floor_pod_hours: self.floor.pod_hours(self.trace, self.scored_from, self.group.now),
            late_percent: if late > 0.0 { 100.0 * late / waits.at_least(0) } else { 0.0 },
            median_delay: Duration::from_secs(waits.quantile(0.5)),
            p99_delay: Duration::from_secs(waits.quantile(0.99)),
            rescales: self.rescales.clone(),
            diagnoses: self.diagnoses.clone(),
            series: self.series.clone(),
        }
    }

    fn length(&self) -> u32 {
        self.trace.duration().as_secs() as u32
    }

    fn operator(&self) -> Option<&Operator> {
        match &self.driver {
            Driver::Cgscaler(operator) => Some(operator),
            Driver::Keda(_) | Driver::Fixed => None,
        }
    }

    fn consult_scaler(&mut self) {
        let group = &mut self.group;
        let (now, at, from) = (group.now, Duration::from_secs(group.now.into()), group.replicas());
        let (to, why) = match &mut self.driver {
            Driver::Cgscaler(operator) if now >= operator.next_poll => {
                // One read in seven is a second late, so that reads do not keep step with the traffic.
                let poll = group.workload.poll_interval.as_secs() as u32;
                operator.next_poll = now + poll + u32::from((now / poll).is_multiple_of(7));
                let decision = operator.decide(group, self.epoch);
                for why in &decision.diagnoses {
                    if self.diagnoses.iter().all(|(_, seen)| seen.reason != why.reason) {
                        self.diagnoses.push((at, why.clone()));
                    }
                }
                let decision = operator.decision.insert(decision);
                if decision.scale { (decision.replicas, Some(decision.why.clone())) } else { (from, None) }
            }
            Driver::Keda(autoscaler) if now.is_multiple_of(Autoscaler::PERIOD) => {
                (autoscaler.pass(now, group.lag(), group.workload.partitions, from), None)
            }
            _ => return,
        };
        if to != from {
            group.scale(to);
            self.rescales.push(Rescale { at, from, to, why });
        }
    }

    fn plot(&mut self) {
        let Some(stride) = self.stride else { return };
        let (now, replicas, delay) = (self.group.now, self.replicas(), self.delay());
        let expected_rate = self.decision().and_then(|decision| decision.figures.expected_rate);
        if now.is_multiple_of(stride) {
            let arrival_rate = self.trace.rate(now.into(), self.length().min(now + stride).into());
            let at = Duration::from_secs(now.into());
            self.series.push(Point { at, arrival_rate, expected_rate, replicas, delay });
        } else if let Some(point) = self.series.last_mut() {
            point.replicas = point.replicas.max(replicas);
            point.delay = point.delay.max(delay);
            let seconds = f64::from(now % stride + 1);
            point.expected_rate = match (point.expected_rate, expected_rate) {
                (Some(mean), Some(rate)) => Some(mean + (rate - mean) / seconds),
                (mean, rate) => mean.or(rate),
            };
        }
    }
}
