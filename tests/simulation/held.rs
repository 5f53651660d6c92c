//! Consumers that hold each record on purpose, as those of a retry topic do.

use cgscaler::scaling::{Policy, Reason};
use cgscaler::simulate::{Client, Commits, Incident, Skew, Trace, Workload};

use crate::scenario::*;

fn sleepers(client: Client, partitions: u32, hold: u32) -> Workload {
    Workload { client, partitions, hold: secs(hold), sleeps_on_hold: true, ..twelve(1) }
}

#[test]
fn held_records_get_one_trial_are_named_and_do_not_hide_a_real_overload() {
    for hold in [40, 90, 600] {
        let trace = Trace::steps("held", &[(3 * HOUR, 2.0), (HOUR, 250.0)]);
        let mut run = start(&trace, &Workload { hold: secs(hold), client: Client::Java, ..twelve(1) });
        let counts = run.counts_in(HOUR);
        assert!(counts.len() <= 2 && run.replicas() == 1, "{hold}: {counts:?}");
        assert_eq!(run.diagnosis(Reason::StandingDelay).is_some(), hold > 60);
        run.restart_operator();
        assert_eq!(run.counts_in(2 * HOUR), [0; 0]);
        assert_eq!(run.decision().unwrap().figures.pod_capacity, None);
        run.counts_in(50 * MINUTE);
        assert!(run.replicas() == 3 && run.delay() < secs(hold + 10), "{hold}: {:?}", run.delay());
        assert!(!run.ever_diagnosed().contains(&Reason::ScalingIneffective));
    }
}

#[test]
fn a_held_retry_topic_beside_a_busy_one_changes_nothing() {
    let weights = [[100.0; 6], [0.1; 6]].concat();
    let retries =
        Workload { topics: vec![6, 6], skew: Skew::Weights(weights), hold: secs(2 * MINUTE), ..twelve(2) };
    let trace = level(150.0);
    let mut run = start(&trace, &retries);
    let counts = run.counts_in(3 * HOUR);
    assert!(counts.len() <= 4 && run.replicas() == 2, "{counts:?}");
    assert!(run.ever_diagnosed().iter().all(|&reason| reason == Reason::StandingDelay));
}

#[test]
fn members_that_sleep_past_due_records_get_a_partition_each_before_those_are_late() {
    for client in [Client::Librdkafka, Client::Java] {
        for (partitions, hold) in [(6, 90), (12, 90), (4, 200)] {
            let trace = level(2.0);
            let mut run = start(&trace, &sleepers(client, partitions, hold)).late_after(secs(hold + 60));
            assert_eq!(run.counts_in(HOUR), [partitions, 1, partitions], "{client:?} {partitions} {hold}");
            assert!(
                run.diagnosis(Reason::StandingDelay).unwrap().contains("each partition gets its own member")
            );
            assert!(run.report().late_percent < 0.1, "{client:?} {partitions} {hold}: {:?}", run.report());
        }
    }
}

#[test]
fn members_that_do_so_only_after_a_rebalance_end_on_one_pod_and_the_others_keep_theirs() {
    for (client, partitions, pods) in
        [(Client::Librdkafka, 6, 1), (Client::Librdkafka, 12, 1), (Client::Java, 6, 6)]
    {
        let trace = level(2.0);
        let mut run = start(&trace, &sleepers(client, partitions, 90)).late_after(secs(150));
        run.counts_in(3 * HOUR);
        assert_eq!(run.replicas(), pods, "{client:?} {partitions}");
        run.suffer(Incident::Restart);
        assert_eq!(run.counts_in(3 * HOUR), [0; 0], "{client:?} {partitions}");
        assert!(run.delay() <= secs(95) && run.report().late_percent < 1.0, "{:?}", run.report());
        assert_eq!(run.ever_diagnosed(), [Reason::StandingDelay]);
    }
}

#[test]
fn members_that_pause_a_held_partition_are_not_taken_for_sleepers_under_uneven_load() {
    let trace = Trace::steps("steps", &[(5 * MINUTE, 2.0), (HOUR, 30.0), (HOUR, 8.0), (HOUR, 20.0)]);
    for commits in [Commits::ByTime, Commits::AfterPoll(500), Commits::ByCount(50)] {
        let pausing = Workload { sleeps_on_hold: false, ..sleepers(Client::Java, 12, 120) };
        let report =
            start(&trace, &Workload { commits, pod_capacity: 10.0, skew: Skew::Zipf(0.6), ..pausing })
                .run(|_| {});
        let mut reasons = report.rescales.iter().flat_map(|rescale| &rescale.why).map(|why| why.reason);
        assert!(reasons.all(|reason| reason != Reason::StandingDelay), "{commits:?}: {:#?}", report.rescales);
    }
}

#[test]
fn members_that_sleep_through_whole_polls_end_on_one_pod() {
    let trace = level(2.0);
    let mut run =
        start(&trace, &Workload { commits: Commits::AfterPoll(500), ..sleepers(Client::Java, 6, 90) });
    assert_eq!(run.counts_in(2 * HOUR), [6, 1]);
    assert!(run.diagnosis(Reason::StandingDelay).is_some());
}

#[test]
fn a_backlog_that_the_new_pods_barely_drain_is_no_standing_delay() {
    for rate in (1100..1190).step_by(40) {
        for seed in 0..4 {
            let trace = Trace::steps("spike", &[(20 * MINUTE + seed, 170.0), (8 * MINUTE, rate.into())]);
            let workload = Workload { partitions: 24, seed: seed.into(), ..twelve(2) };
            let mut run =
                start_with(&trace, &workload, Policy { max_replicas: Some(12), ..Policy::default() });
            run.counts_in(20 * MINUTE);
            let counts = run.counts_in(8 * MINUTE);
            assert!(counts.is_sorted() && run.replicas() == 12, "{rate}/s: {counts:?}");
        }
    }
}

#[test]
fn equal_bursts_that_each_take_one_poll_are_no_standing_delay() {
    let trace = level(0.0);
    let polls =
        Workload { commits: Commits::AfterPoll(500), client: Client::Java, pod_capacity: 10.0, ..twelve(1) };
    let mut run = start_with(&trace, &polls, Policy { max_replicas: Some(1), ..Policy::default() });
    for _ in 0..12 {
        run.suffer(Incident::Backlog(400.0));
        run.counts_in(2 * MINUTE);
        assert_eq!(run.memory().unwrap().groups[0].topics[0].standing_delay, None);
    }
}
