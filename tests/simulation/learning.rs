//! What is measured, and when it stops being true.

use simulation::scaling::Policy;
use simulation::simulate::{Client, Incident, Trace, Workload};

use crate::scenario::*;

#[test]
fn speed_start_up_and_commit_interval_are_learned_and_survive_a_restart() {
    let trace = Trace::steps("steps", &[(HOUR, 450.0), (HOUR, 50.0)]);
    let workload =
        Workload { startup: secs(30), commit_interval: secs(10), consumers_per_pod: 2, ..twelve(1) };
    let mut run = start(&trace, &workload);
    run.counts_in(HOUR + 30);
    run.assert_capacity(100.0);
    let learned = run.learned();
    assert!(learned.startup.unwrap().abs_diff(secs(30)) <= secs(4), "{learned:?}");
    assert!(learned.commit_interval.unwrap().abs_diff(secs(10)) <= secs(3), "{learned:?}");
    assert!(learned.rebalance.unwrap().abs_diff(secs(5)) <= secs(4), "{learned:?}");

    run.restart_operator();
    assert_eq!(run.learned(), learned);
    assert_eq!(run.counts_in(MINUTE), [0; 0], "a restart never goes down at once");
    assert_eq!(run.counts_in(10 * MINUTE), [1]);
}

#[test]
fn demand_is_not_taken_for_capacity() {
    let trace = Trace::steps("rise", &[(10 * MINUTE, 1.0), (HOUR, 70.0)]);
    for commits in [1, 5, 60] {
        let mut run = start(&trace, &Workload { commit_interval: secs(commits), ..twelve(1) });
        assert_eq!(run.counts_in(HOUR), [0; 0]);
        assert_eq!(run.learned().capacity, None);
    }
}

#[test]
fn the_delay_that_is_shown_is_the_real_one() {
    let trace = level(2_400.0);
    for commits in [1, 5, 30] {
        let mut run = start(&trace, &Workload { commit_interval: secs(commits), ..twelve(12) });
        run.counts_in(10 * MINUTE);
        let figures = run.decision().unwrap().figures;
        assert!(figures.delay.unwrap().abs_diff(run.delay()) <= secs(20), "{figures:?}, {:?}", run.delay());
        assert!((figures.arrival_rate.unwrap() / 2_400.0 - 1.0).abs() < 0.01, "{figures:?}");
        assert!((figures.consumption_rate.unwrap() / 1_200.0 - 1.0).abs() < 0.1, "{figures:?}");
    }
}

#[test]
fn releases_that_halve_and_then_double_a_pods_speed_are_followed() {
    let trace = level(250.0);
    let mut run = start(&trace, &twelve(1));
    run.counts_in(30 * MINUTE);
    for (capacity, pods) in [(50.0, 6), (100.0, 3)] {
        run.suffer(Incident::Release(capacity));
        run.counts_in(HOUR);
        assert_eq!(run.replicas(), pods);
        run.assert_capacity(capacity);
    }
    assert_eq!(run.ever_diagnosed(), []);
}

#[test]
fn a_slowdown_without_a_release_is_met_in_time() {
    let trace = level(80.0);
    let mut run = start(&trace, &twelve(1));
    run.suffer(Incident::Backlog(1_800.0));
    run.counts_in(30 * MINUTE);
    run.assert_capacity(100.0);
    run.suffer(Incident::PodCapacity(25.0));
    run.counts_in(20 * MINUTE);
    assert_eq!((run.replicas(), run.report().late_percent, run.ever_diagnosed()), (4, 0.0, vec![]));
}

#[test]
fn no_probe_is_made_whose_failure_would_miss_the_goal() {
    let trace = level(380.0);
    let mut run = start(&trace, &Workload { commit_interval: secs(60), ..twelve(4) });
    run.counts_in(2 * HOUR);
    assert_eq!((run.replicas(), run.report().late_percent), (4, 0.0));
}

#[test]
fn a_passing_slowdown_does_not_keep_its_pods() {
    let trace = level(250.0);
    let mut run = start(&trace, &twelve(1));
    run.counts_in(30 * MINUTE);
    run.suffer(Incident::PodCapacity(30.0));
    run.counts_in(20 * MINUTE);
    assert_eq!(run.replicas(), 12);
    run.suffer(Incident::PodCapacity(100.0));
    run.counts_in(2 * HOUR);
    assert_eq!(run.replicas(), 3);
}

#[test]
fn a_reset_of_offsets_or_a_new_topic_gives_no_false_rate() {
    for (incident, peak) in [(Incident::ResetOffsets, 12), (Incident::RecreateTopic, 3)] {
        let trace = level(250.0);
        let mut run = start(&trace, &twelve(1));
        run.counts_in(30 * MINUTE);
        run.suffer(incident.clone());
        let mut most = 0;
        for _ in 0..60 {
            run.counts_in(5);
            most = most.max(run.replicas());
            let figures = run.decision().unwrap().figures;
            assert!(figures.arrival_rate.is_none_or(|rate| (200.0..260.0).contains(&rate)), "{figures:?}");
            assert!(
                figures.consumption_rate.is_some_and(|rate| (0.0..1_400.0).contains(&rate)),
                "{figures:?}"
            );
            run.assert_capacity(100.0);
        }
        run.counts_in(HOUR);
        assert_eq!((most, run.replicas()), (peak, 3), "{incident:?}");
        assert_eq!(run.ever_diagnosed(), []);
    }
}

#[test]
fn a_proven_transaction_marker_is_neither_delay_nor_stuck() {
    let trace = Trace::steps("rare", &[(10, 6.0), (10 * MINUTE, 0.0)].repeat(6));
    let mut run = start(&trace, &Workload { transactional: true, ..twelve(3) });
    run.counts_in(12 * MINUTE);
    while !run.is_over() {
        run.counts_in(5);
        let decision = run.decision().unwrap();
        assert!(decision.figures.delay <= Some(secs(5)) && decision.diagnoses.is_empty(), "{decision:?}");
    }
    assert_eq!(run.replicas(), 1);
}

#[test]
fn a_speed_that_falls_under_a_backlog_stays_measured_and_gets_pods_at_once() {
    let trace = Trace::steps("rise", &[(5 * MINUTE, 250.0), (HOUR, 340.0)]);
    let mut run = start(&trace, &Workload { partitions: 24, warm_up: secs(30), ..twelve(3) });
    while run.counts_in(1).is_empty() {}
    run.counts_in(110);
    run.suffer(Incident::PodCapacity(25.0));
    assert_eq!(run.counts_in(MINUTE), [24]);
    run.counts_in(2 * MINUTE);
    run.assert_capacity(25.0);

    let capped = Policy { max_replicas: Some(3), ..Policy::default() };
    let mut run = start_with(&trace, &twelve(3), capped);
    run.counts_in(10 * MINUTE);
    run.suffer(Incident::PodCapacity(25.0));
    run.counts_in(MINUTE);
    for _ in 0..30 {
        run.counts_in(5);
        run.assert_capacity(25.0);
    }
}

#[test]
fn a_try_of_fewer_pods_is_not_undone_by_the_speed_that_it_tests() {
    let trace = level(15.0);
    let workload = Workload { partitions: 48, pod_capacity: 10.0, startup: secs(45), ..twelve(2) };
    let mut run = start(&trace, &Workload { client: Client::Java, ..workload });
    run.counts_in(2 * MINUTE);
    run.suffer(Incident::PodCapacity(3.3));
    run.counts_in(3 * MINUTE);
    run.suffer(Incident::PodCapacity(10.0));
    let counts = run.counts_in(20 * MINUTE);
    assert!(counts.iter().all(|&pods| pods <= 2) && run.replicas() == 2, "{counts:?}");
}
