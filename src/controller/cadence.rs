//! When a status is worth a write.

use std::time::Duration;

use super::fingerprint;
use super::report::Report;
use crate::scaling::{Learned, Memory, Reason, Replicas, Time};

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
pub struct Gist {
    facts: Facts,
    wording: Wording,
}

/// Any change is written at once.
#[derive(PartialEq)]
struct Facts {
    generation: i64,
    conditions: [(Option<bool>, &'static str); 3],
    counts: [Option<Replicas>; 4],
    members: [Option<u32>; 2],
    diagnoses: Vec<Reason>,
    memory: Memory,
}

/// What can flicker while the count stands, as when lag hovers at a threshold.
#[derive(PartialEq)]
struct Wording {
    reason: Reason,
    limit: &'static str,
    fault: Option<u32>,
}

impl Gist {
    pub fn of(report: &Report) -> Self {
        let [ready, active, limited, healthy] = report.conditions();
        let mut memory = report.memory.clone();
        for group in &mut memory.groups {
            (group.learned, group.commits_renewed) = (Learned::default(), None);
        }
        Self {
            facts: Facts {
                generation: report.generation,
                conditions: [ready, active, healthy].map(|finding| (finding.holds, finding.reason)),
                counts: [report.current(), report.desired(), report.cap(), report.figures().partitions],
                members: [report.figures().members, report.figures().idle_members],
                diagnoses: report.diagnoses().iter().map(|why| why.reason).collect(),
                memory,
            },
            wording: Wording {
                reason: report.why().reason,
                limit: limited.reason,
                fault: report.fault().map(|why| fingerprint(&why.message)),
            },
        }
    }
}

#[derive(Default)]
pub struct Cadence {
    /// `None` when the stored status may be anything.
    stored: Option<Gist>,
    refresh_at: Time,
    /// When the writes so far will have been paid for, at one in each [`REFILL`].
    paid_at: Time,
    partial_since: Option<Time>,
}

impl Cadence {
    /// Whether data has been partial too briefly to tell anyone. The decision holds the count all the same.
    pub fn is_blip(&mut self, report: &Report, now: Time) -> bool {
        let is_partial = report.fault().is_some_and(|why| why.reason == Reason::PartialData);
        self.partial_since = is_partial.then(|| self.partial_since.unwrap_or(now));
        self.partial_since.is_some_and(|since| now - since < BLIP)
            && self.stored.as_ref().is_some_and(|stored| stored.facts.generation == report.generation)
    }

    pub fn is_due(&self, gist: &Gist, now: Time) -> bool {
        let Some(stored) = self.stored.as_ref().filter(|stored| stored.facts == gist.facts) else {
            return true;
        };
        let affordable = self.paid_at - now <= REFILL * (BURST - 1);
        affordable && (stored.wording != gist.wording || now >= self.refresh_at)
    }

    /// The stored status now says `gist`, because it was `written` or because it already did.
    /// `scalers` is how many this operator runs.
    pub fn settle(&mut self, gist: Gist, written: bool, scalers: usize, now: Time) {
        if self.stored.as_ref().is_none_or(|stored| stored.facts != gist.facts) {
            self.paid_at = now;
        } else if written {
            self.paid_at = self.paid_at.max(now) + REFILL;
        }
        let crowding = (scalers as f64 / REFRESHED_IN_TIME as f64).max(1.0);
        self.refresh_at = now + REFRESH.mul_f64(crowding * (5.0 + 2.0 * fastrand::f64()) / 6.0);
        self.stored = Some(gist);
    }

    pub fn forget(&mut self) {
        self.stored = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::report::Outcome;
    use crate::scaling::{Decision, Figures, Why};

    fn gist(replicas: Replicas, reason: Reason, lag: u64) -> Gist {
        let decision = Decision {
            replicas,
            why: Why::new(reason, format!("lag is {lag}")),
            scale: false,
            demand: None,
            inactive: None,
            fault: None,
            timeliness: Default::default(),
            outlook: Default::default(),
            urgent: false,
            limit: None,
            cap: None,
            diagnoses: Vec::new(),
            figures: Figures { lag: Some(lag), ..Figures::default() },
        };
        let outcome = Outcome::Decided { current: replicas, decision, observing: false, fault: None };
        Gist::of(&Report { generation: 1, outcome, memory: Memory::default() })
    }

    /// The seconds at which an hour of passes, one every 5 s, writes.
    fn writes(at: impl Fn(u64) -> Gist) -> Vec<u64> {
        writes_among(1, at)
    }

    fn writes_among(scalers: usize, at: impl Fn(u64) -> Gist) -> Vec<u64> {
        let mut cadence = Cadence::default();
        let written = (0..3600).step_by(5).filter(|&second| {
            let (gist, now) = (at(second), Time::from_secs(second));
            cadence.is_due(&gist, now).then(|| cadence.settle(gist, true, scalers, now)).is_some()
        });
        written.collect()
    }

    #[test]
    fn moving_numbers_and_flickering_reasons_cost_less_than_a_write_a_minute() {
        let moving = writes(|second| gist(3, Reason::OnTarget, second));
        assert!((30..50).contains(&moving.len()), "{moving:?}");
        let reasons = [Reason::LagPerReplica, Reason::ScaleDownDelay];
        let flickering = writes(|second| gist(3, reasons[second as usize / 5 % 2], second));
        assert!((30..60).contains(&flickering.len()), "{flickering:?}");
    }

    #[test]
    fn ten_thousand_scalers_refresh_their_numbers_no_more_in_all_than_a_thousand() {
        let moving = writes_among(10_000, |second| gist(3, Reason::OnTarget, second));
        assert!((4..=5).contains(&moving.len()), "{moving:?}");
    }

    #[test]
    fn partial_data_is_news_only_when_it_lasts_and_other_faults_are_at_once() {
        let faulty = |reason| Report {
            generation: 1,
            outcome: Outcome::Blocked(Why::new(reason, "")),
            memory: Memory::default(),
        };
        let mut cadence = Cadence::default();
        cadence.settle(gist(3, Reason::OnTarget, 0), true, 1, Time::default());
        let mut is_blip = |reason, second| cadence.is_blip(&faulty(reason), Time::from_secs(second));
        assert_eq!([100, 129, 130].map(|second| is_blip(Reason::PartialData, second)), [true, true, false]);
        assert!(!is_blip(Reason::BrokersUnreachable, 140));
        assert!(is_blip(Reason::PartialData, 150));
    }

    #[test]
    fn a_new_count_is_always_written_at_once_and_so_is_an_occasional_new_reason() {
        assert_eq!(writes(|second| gist(second as u32, Reason::OnTarget, 0)).len(), 720);
        let reason = |second| if second < 1005 { Reason::OnTarget } else { Reason::ScaleDownDelay };
        assert!(writes(|second| gist(3, reason(second), second)).contains(&1005));
    }
}
