//! Tells people what a scaler does: lines in the log, and events.

use std::time::Duration;

use tracing::{info, warn};

use super::report::Report;
use super::scaler_id::ScalerId;
use crate::clock;
use crate::controller::api_server::{ApiServer, Event, Severity};
use crate::controller::text::fingerprint;
use crate::scaling::{Outlook, Proposal, Reason, Replicas, Time, count};

/// A decision that stands is repeated this often, so that a quiet log is not taken for a dead operator.
const REMIND_EVERY: Duration = Duration::from_secs(300);
/// An expected rise is announced again when its height changes by this factor.
const NOTABLE_CHANGE: f64 = 1.25;

/// One line about a scaler, with the fields that every such line has.
macro_rules! line {
    ($log:ident, $scaler:expr, $report:expr, $why:expr, $($headline:tt)+) => {
        $log!(
            scaler = %$scaler,
            from = $report.current(),
            to = $report.desired(),
            reason = %$why.reason,
            lag = $report.figures().lag,
            cap = $report.cap(),
            "{} {}: {}", $scaler, format_args!($($headline)+), $why.message
        )
    };
}

#[derive(Default)]
pub struct Announcer {
    /// The current count, the desired one and the reason in the last line.
    decision: Option<(Option<Replicas>, Option<Replicas>, Reason)>,
    remind_at: Time,
    fault: Option<(Reason, u32)>,
    diagnoses: Vec<Reason>,
    is_late: bool,
    /// The period and the height of the rise that was last announced.
    rise: Option<(Duration, f64)>,
    reserve: Option<Replicas>,
}

impl Announcer {
    pub fn rescaled(
        &mut self,
        api: &ApiServer,
        scaler: &ScalerId,
        report: &Report,
        from: Replicas,
        to: &Proposal,
    ) {
        let Proposal { replicas: to, why } = to;
        let note = format!("{from} -> {to} replicas: {}", why.message);
        let (lag, cap) = (report.figures().lag, report.cap());
        info!(scaler = %scaler, from, to, reason = %why.reason, lag, cap, "{scaler} {note}");
        let action = if *to > from { "ScaleUp" } else { "ScaleDown" };
        publish(api, scaler, Severity::Normal, action, why.reason, &note);
        (self.decision, self.remind_at) =
            (Some((Some(*to), Some(*to), why.reason)), clock::now() + REMIND_EVERY);
    }

    pub fn is_due(&self, now: Time) -> bool {
        now >= self.remind_at
    }

    /// Says what has changed since the last call.
    pub fn report(&mut self, api: &ApiServer, scaler: &ScalerId, report: &Report, now: Time) {
        let (why, fault) = (report.why(), report.fault());
        let before =
            std::mem::replace(&mut self.fault, fault.map(|it| (it.reason, fingerprint(&it.message))));
        let new_fault = fault.filter(|_| before != self.fault);
        if let Some(fault) = new_fault.filter(|fault| before.map(|(reason, _)| reason) != Some(fault.reason))
        {
            publish(api, scaler, Severity::Warning, "Decide", fault.reason, &fault.message);
        }

        let decision = Some((report.current(), report.desired(), why.reason));
        if self.decision != decision || self.is_due(now) || before != self.fault {
            (self.decision, self.remind_at) = (decision, now + REMIND_EVERY);
            match fault {
                Some(fault) if fault == why => line!(warn, scaler, report, why, "{}", headline(report)),
                _ => line!(info, scaler, report, why, "{}", headline(report)),
            }
        }
        if let Some(fault) = new_fault.filter(|&fault| fault != why) {
            line!(warn, scaler, report, fault, "is not ready");
        }

        let diagnoses = report.diagnoses();
        for diagnosis in diagnoses.iter().filter(|it| !self.diagnoses.contains(&it.reason)) {
            line!(warn, scaler, report, diagnosis, "needs attention");
            publish(api, scaler, Severity::Warning, "Diagnose", diagnosis.reason, &diagnosis.message);
        }
        for ended in self.diagnoses.iter().filter(|&&reason| diagnoses.iter().all(|it| it.reason != reason)) {
            info!(scaler = %scaler, "{scaler} no longer shows {ended}");
        }
        self.diagnoses = diagnoses.iter().map(|it| it.reason).collect();

        self.report_lateness(scaler, report);
        if let Some(decision) = report.decision() {
            self.report_outlook(scaler, &decision.outlook);
        }
    }

    fn report_lateness(&mut self, scaler: &ScalerId, report: &Report) {
        let Some((on_time, message)) = report.timeliness().and_then(|it| Some((it.on_time?, &it.message)))
        else {
            return;
        };
        match (std::mem::replace(&mut self.is_late, !on_time), on_time) {
            (false, false) => warn!(scaler = %scaler, "{scaler} is late: {message}"),
            (true, true) => info!(scaler = %scaler, "{scaler} is on time again: {message}"),
            _ => {}
        }
    }

    /// The next turn of a known rise is no news.
    fn report_outlook(&mut self, scaler: &ScalerId, Outlook { rise, reserve }: &Outlook) {
        let is_near = |a: f64, b: f64| a.max(b) <= NOTABLE_CHANGE * a.min(b);
        match (rise, self.rise) {
            (Some(rise), Some((period, rate)))
                if is_near(rise.period.as_secs_f64(), period.as_secs_f64()) && is_near(rise.rate, rate) => {}
            (Some(rise), _) => {
                info!(scaler = %scaler, "{scaler} expects a rise: {}", rise.message);
                self.rise = Some((rise.period, rise.rate));
            }
            (None, Some(_)) => {
                info!(scaler = %scaler, "{scaler} no longer expects a rise, and starts no pods ahead of one");
                self.rise = None;
            }
            (None, None) => {}
        }
        let replicas = reserve.as_ref().map(|reserve| reserve.replicas);
        match (std::mem::replace(&mut self.reserve, replicas) == replicas, reserve) {
            (true, _) => {}
            (false, Some(reserve)) => {
                info!(scaler = %scaler, "{scaler} keeps a reserve: {}", reserve.why.message)
            }
            (false, None) => info!(scaler = %scaler, "{scaler} no longer keeps a reserve"),
        }
    }
}

fn headline(report: &Report) -> String {
    match report.current().zip(report.desired()) {
        None => "is left alone".into(),
        Some((from, to)) if from == to => format!("stays at {}", count(from, "replica")),
        Some((from, to)) if report.is_observing() => format!("would go from {from} to {to} replicas"),
        Some((from, to)) => format!("waits to go from {from} to {to} replicas"),
    }
}

fn publish(
    api: &ApiServer,
    scaler: &ScalerId,
    severity: Severity,
    action: &'static str,
    reason: Reason,
    note: &str,
) {
    let event = Event { severity, action, reason, note: note.into() };
    api.spawn(event.publish(api, &ScalerId::resource(), &scaler.name, &scaler.uid));
}
