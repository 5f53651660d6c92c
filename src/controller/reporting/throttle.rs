//! When a status is worth a write.

use std::time::Duration;

use super::report::Report;
use crate::controller::text::fingerprint;
use crate::scaling::{Memory, Reason, Replicas, Time};

/// Live numbers are refreshed this often, give or take a sixth.
const REFRESH: Duration = Duration::from_secs(90);
/// With more scalers than this, each is refreshed less often, so that all together write no more.
const REFRESHED_IN_TIME: usize = 1000;
/// Wording that keeps changing gets this many prompt writes, and then one in each [`REFILL`].
const BURST: u32 = 4;
const REFILL: Duration = Duration::from_secs(70);
/// A slow answer or a leader election touches every scaler of a cluster, and is over within this time.
const BLIP: Duration = Duration::from_secs(30);

/// A report without its live numbers. It is cheap to make and to compare.
#[derive(PartialEq)]
pub struct StatusDigest {
    facts: Facts,
    wording: Wording,
    /// Turning late is written at once. The way back is part of `wording`, which bounds a flicker's cost.
    is_late: bool,
}

/// Any change is written at once.
#[derive(PartialEq)]
struct Facts {
    generation: i64,
    conditions: [(Option<bool>, &'static str); 3],
    counts: [Option<Replicas>; 4],
    members: [Option<u32>; 2],
    diagnoses: Vec<Reason>,
    selector: Option<u32>,
    memory: Memory,
}

/// What can flicker while the count stands, as when lag hovers at a threshold.
#[derive(PartialEq)]
struct Wording {
    reason: Reason,
    limit: &'static str,
    fault: Option<u32>,
    on_time: Option<bool>,
    /// The minute of the next rise.
    rise: Option<u64>,
    reserve: Option<Replicas>,
}

impl StatusDigest {
    pub fn of(report: &Report) -> Self {
        let [ready, active, limited, healthy, on_time] = report.conditions();
        let outlook = report.decision().map(|decision| &decision.outlook);
        Self {
            facts: Facts {
                generation: report.generation,
                conditions: [ready, active, healthy].map(|finding| (finding.holds, finding.reason)),
                counts: [report.current(), report.desired(), report.cap(), report.figures().partitions],
                members: [report.figures().members, report.figures().idle_members],
                diagnoses: report.diagnoses().iter().map(|why| why.reason).collect(),
                selector: report.selector.as_deref().map(fingerprint),
                memory: report.memory.facts(),
            },
            wording: Wording {
                reason: report.why().reason,
                limit: limited.reason,
                fault: report.fault().map(|why| fingerprint(&why.message)),
                on_time: on_time.holds,
                rise: outlook.and_then(|it| it.rise.as_ref()).map(|rise| rise.at.0.as_secs() / 60),
                reserve: outlook.and_then(|it| it.reserve.as_ref()).map(|reserve| reserve.replicas),
            },
            is_late: on_time.holds == Some(false),
        }
    }
}

#[derive(Default)]
pub struct Throttle {
    /// `None` when the stored status may be anything.
    stored: Option<StatusDigest>,
    refresh_at: Time,
    /// When the writes so far will have been paid for, at one in each [`REFILL`].
    paid_at: Time,
    partial_since: Option<Time>,
}

impl Throttle {
    /// Whether data has been partial too briefly to tell anyone. The decision holds the count all the same.
    pub fn is_blip(&mut self, report: &Report, now: Time) -> bool {
        let is_partial = report.fault().is_some_and(|why| why.reason == Reason::PartialData);
        self.partial_since = is_partial.then(|| self.partial_since.unwrap_or(now));
        let is_late = report.timeliness().is_some_and(|it| it.on_time == Some(false));
        let has_news = |stored: &StatusDigest| {
            stored.facts.generation != report.generation || (is_late && !stored.is_late)
        };
        self.partial_since.is_some_and(|since| now - since < BLIP)
            && self.stored.as_ref().is_some_and(|stored| !has_news(stored))
    }

    pub fn is_due(&self, digest: &StatusDigest, now: Time) -> bool {
        let Some(stored) = self.stored.as_ref().filter(|stored| stored.facts == digest.facts) else {
            return true;
        };
        let affordable = self.paid_at - now <= REFILL * (BURST - 1);
        let has_turned_late = digest.is_late && !stored.is_late;
        has_turned_late || (affordable && (stored.wording != digest.wording || now >= self.refresh_at))
    }

    /// The stored status now says `digest`, because it was `written` or because it already did.
    /// `scalers` is how many this operator runs.
    pub fn settle(&mut self, digest: StatusDigest, written: bool, scalers: usize, now: Time) {
        if self.stored.as_ref().is_none_or(|stored| stored.facts != digest.facts) {
            self.paid_at = now;
        } else if written {
            self.paid_at = self.paid_at.max(now) + REFILL;
        }
        let crowding = (scalers as f64 / REFRESHED_IN_TIME as f64).max(1.0);
        self.refresh_at = now + REFRESH.mul_f64(crowding * (5.0 + 2.0 * fastrand::f64()) / 6.0);
        self.stored = Some(digest);
    }

    pub fn forget(&mut self) {
        self.stored = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::reporting::report::Outcome;
    use crate::scaling::{Decision, Figures, Timeliness, Why};

    const LATE: u64 = 1_000_000;

    fn digest(replicas: Replicas, reason: Reason, lag: u64) -> StatusDigest {
        let decision = Decision {
            replicas,
            why: Why::new(reason, format!("lag is {lag}")),
            scale: false,
            demand: None,
            inactive: None,
            fault: None,
            timeliness: Timeliness { on_time: Some(lag < LATE), ..Timeliness::default() },
            outlook: Default::default(),
            urgent: false,
            limit: None,
            cap: None,
            diagnoses: Vec::new(),
            figures: Figures { lag: Some(lag), ..Figures::default() },
        };
        let outcome = Outcome::Decided { current: replicas, decision, observing: false, fault: None };
        StatusDigest::of(&Report { generation: 1, outcome, selector: None, memory: Memory::default() })
    }

    /// The seconds at which an hour of passes, one every 5 s, writes.
    fn writes(at: impl Fn(u64) -> StatusDigest) -> Vec<u64> {
        writes_among(1, at)
    }

    fn writes_among(scalers: usize, at: impl Fn(u64) -> StatusDigest) -> Vec<u64> {
        let mut throttle = Throttle::default();
        let written = (0..3600).step_by(5).filter(|&second| {
            let (digest, now) = (at(second), Time::from_secs(second));
            throttle.is_due(&digest, now).then(|| throttle.settle(digest, true, scalers, now)).is_some()
        });
        written.collect()
    }

    #[test]
    fn moving_numbers_and_flickering_reasons_cost_less_than_a_write_a_minute() {
        let moving = writes(|second| digest(3, Reason::OnTarget, second));
        assert!((30..50).contains(&moving.len()), "{moving:?}");
        let reasons = [Reason::LagPerReplica, Reason::ScaleDownDelay];
        let flickering = writes(|second| digest(3, reasons[second as usize / 5 % 2], second));
        assert!((30..60).contains(&flickering.len()), "{flickering:?}");
    }

    #[test]
    fn lateness_that_flickers_costs_about_a_write_a_minute_and_is_never_hidden() {
        let is_late = |second| second / 5 % 2 == 1;
        let written = writes(|second| digest(3, Reason::OnTarget, if is_late(second) { LATE } else { 0 }));
        assert!((30..60).contains(&written.len()), "{written:?}");
        assert!(
            written.iter().all(|&second| is_late(second) || written.contains(&(second + 5))),
            "{written:?}"
        );
    }

    #[test]
    fn ten_thousand_scalers_refresh_their_numbers_no_more_in_all_than_a_thousand() {
        let moving = writes_among(10_000, |second| digest(3, Reason::OnTarget, second));
        assert!((4..=5).contains(&moving.len()), "{moving:?}");
    }

    #[test]
    fn partial_data_is_news_only_when_it_lasts_and_other_faults_are_at_once() {
        let faulty = |reason| Report {
            generation: 1,
            outcome: Outcome::Blocked { why: Why::new(reason, ""), current: None, measured: None },
            selector: None,
            memory: Memory::default(),
        };
        let mut throttle = Throttle::default();
        throttle.settle(digest(3, Reason::OnTarget, 0), true, 1, Time::default());
        let mut is_blip = |reason, second| throttle.is_blip(&faulty(reason), Time::from_secs(second));
        assert_eq!([100, 129, 130].map(|second| is_blip(Reason::PartialData, second)), [true, true, false]);
        assert!(!is_blip(Reason::BrokersUnreachable, 140));
        assert!(is_blip(Reason::PartialData, 150));
    }

    #[test]
    fn a_new_count_is_always_written_at_once_and_so_is_an_occasional_new_reason() {
        assert_eq!(writes(|second| digest(second as u32, Reason::OnTarget, 0)).len(), 720);
        let reason = |second| if second < 1005 { Reason::OnTarget } else { Reason::ScaleDownDelay };
        assert!(writes(|second| digest(3, reason(second), second)).contains(&1005));
    }
}
