//! The same defaults hold over the whole range of groups.

use simulation::scaling::{Assignor, Goal, Policy};
use simulation::simulate::{Rebalance, Skew, Trace, Workload};

use crate::scenario::*;

/// Traffic rises fourfold in steps, and falls again. Each stage lasts five goals, or five minutes.
#[track_caller]
fn follows_traffic(workload: Workload, goal: u32) {
    let stage = 5 * goal.max(MINUTE);
    let stages = [1.0, 1.5, 2.5, 4.0, 4.0, 2.0, 1.0, 1.0, 1.0].map(|rate| (stage, rate));
    let trace = Trace::steps("hill", &stages).with_peak(workload.rate_at(0.8));
    let policy = Policy { goal: Goal::MaxDelay(secs(goal)), ..Policy::default() };
    let report = start_with(&trace, &workload, policy).run(|_| {});
    let cost = report.pod_hours / report.floor_pod_hours;
    assert!(report.late_percent <= 1.0 && cost <= 1.5 && report.rescales.len() <= 8, "{report:#?}");
    assert_eq!(report.diagnoses, []);
}

fn uneven() -> Workload {
    Workload { skew: Skew::Zipf(0.3), speed_noise: 0.1, ..Workload::default() }
}

#[test]
fn from_3_to_300_partitions() {
    for partitions in [3, 300] {
        follows_traffic(Workload { partitions, ..uneven() }, 60);
    }
}

#[test]
fn from_1_to_20_000_messages_a_second_in_a_pod() {
    for pod_capacity in [1.0, 20_000.0] {
        follows_traffic(Workload { pod_capacity, ..uneven() }, 60);
    }
}

#[test]
fn from_2_to_120_seconds_of_start_up() {
    follows_traffic(Workload { startup: secs(2), ..uneven() }, 60);
    follows_traffic(Workload { startup: secs(120), ..uneven() }, 180);
}

#[test]
fn with_commits_up_to_a_minute_apart() {
    follows_traffic(Workload { commit_interval: secs(30), ..uneven() }, 60);
    follows_traffic(Workload { commit_interval: secs(60), ..uneven() }, 120);
}

#[test]
fn with_goals_from_10_seconds_to_30_minutes() {
    let quick = Workload { startup: secs(2), pause: secs(1), commit_interval: secs(1), ..uneven() };
    follows_traffic(Workload { poll_interval: secs(2), ..quick }, 10);
    follows_traffic(Workload { partitions: 12, ..uneven() }, 30 * MINUTE);
}

#[test]
fn with_readings_from_1_to_15_seconds_apart() {
    for poll in [1, 15] {
        follows_traffic(Workload { poll_interval: secs(poll), ..uneven() }, 60);
    }
}

#[test]
fn under_each_assignor_and_with_several_members_in_a_pod() {
    follows_traffic(
        Workload { assignor: Assignor::Sticky, rebalance: Rebalance::Cooperative, ..uneven() },
        60,
    );
    follows_traffic(Workload { assignor: Assignor::RoundRobin, consumers_per_pod: 4, ..uneven() }, 60);
}

#[test]
fn ten_thousand_partitions_get_one_step_to_the_right_size() {
    let trace = level(30_000.0);
    let mut run = start(&trace, &Workload { partitions: 10_000, ..twelve(100) });
    let counts = run.counts_in(MINUTE);
    assert!(matches!(counts[..], [300..=450]), "{counts:?}");
}
