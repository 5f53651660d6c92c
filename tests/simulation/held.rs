//! Consumers that hold each record on purpose, as those of a retry topic do.

use simulation::scaling::{Policy, Reason};
use simulation::simulate::{Client, Commits, Incident, Skew, Trace, Workload};

use crate::scenario::*;

fn blocking(client: Client, partitions: u32, hold: u32) -> Workload {
    Workload { client, partitions, hold: secs(hold), blocks_on_hold: true, ..twelve(1) }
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
fn members_that_block_on_records_end_on_one_pod_unless_that_doubles_the_wait_for_good() {
    for (partitions, hold) in [(6, 40), (12, 40), (6, 90), (12, 90), (4, 200)] {
        for (client, counts) in
            [(Client::Librdkafka, vec![partitions, 1]), (Client::Java, vec![partitions, 1, partitions])]
        {
            let trace = level(2.0);
            let mut run = start(&trace, &blocking(client, partitions, hold)).late_after(secs(hold + 60));
            assert_eq!(run.counts_in(3 * HOUR), counts, "{client:?} {partitions} {hold}");
            run.suffer(Incident::Restart);
            assert_eq!(run.counts_in(3 * HOUR), [0; 0], "{client:?} {partitions} {hold}");
            // Only librdkafka is left to get over a rebalance.
            let late = if client == Client::Java { 0.02 } else { 1.5 };
            assert!(
                run.delay() <= secs(hold + 5) && run.report().late_percent < late,
                "{partitions} {hold} {:?}",
                run.report()
            );
            let advice = run.diagnosis(Reason::StandingDelay).unwrap_or_default();
            assert_eq!(advice.contains("each partition gets its own member"), client == Client::Java);
        }
    }
}

#[test]
fn pods_stay_for_the_records_of_a_rise_that_are_still_held() {
    let trace = Trace::steps("fall", &[(30 * MINUTE, 136.0), (30 * MINUTE, 19.0)]);
    let workload = Workload { hold: secs(3 * MINUTE), pod_capacity: 40.0, client: Client::Java, ..twelve(1) };
    let mut run = start(&trace, &workload).late_after(secs(4 * MINUTE));
    run.counts_in(30 * MINUTE);
    run.start_scoring();
    let counts = run.counts_in(30 * MINUTE);
    assert!(counts.iter().rev().is_sorted() && run.replicas() == 1, "{counts:?}");
    assert_eq!(run.report().late_percent, 0.0);
}

#[test]
fn members_that_handle_all_that_arrives_show_no_shared_limit() {
    let trace = level(9.3);
    let workload = Workload { hold: secs(45), commits: Commits::Stale, pod_capacity: 2.0, ..twelve(1) };
    for seed in 0..4 {
        let mut run = start(&trace, &Workload { client: Client::Librdkafka, seed, ..workload.clone() });
        run.counts_in(20 * MINUTE);
        assert!(!run.ever_diagnosed().contains(&Reason::ScalingIneffective), "seed {seed}");
    }
}

#[test]
fn members_that_pause_a_held_partition_are_not_taken_for_blocking_under_uneven_load() {
    let trace = Trace::steps("steps", &[(5 * MINUTE, 2.0), (HOUR, 30.0), (HOUR, 8.0), (HOUR, 20.0)]);
    for commits in [Commits::ByTime, Commits::AfterPoll(500), Commits::ByCount(50)] {
        let pausing = Workload { blocks_on_hold: false, ..blocking(Client::Java, 12, 120) };
        let report =
            start(&trace, &Workload { commits, pod_capacity: 10.0, skew: Skew::Zipf(0.6), ..pausing })
                .run(|_| {});
        let mut reasons = report.rescales.iter().flat_map(|rescale| &rescale.why).map(|why| why.reason);
        assert!(reasons.all(|reason| reason != Reason::StandingDelay), "{commits:?}: {:#?}", report.rescales);
    }
}

#[test]
fn members_that_block_through_whole_polls_end_on_one_pod() {
    let trace = level(2.0);
    let mut run =
        start(&trace, &Workload { commits: Commits::AfterPoll(500), ..blocking(Client::Java, 6, 90) });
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

#[test]
fn gaps_between_held_records_that_come_at_random_are_neither_a_queue_nor_a_silence() {
    for (hold, rate) in [(40, 2.0), (90, 0.6), (90, 1.0), (90, 2.0), (200, 2.0)] {
        for (seed, blocks_on_hold) in (0..8).zip([false, true].into_iter().cycle()) {
            let (trace, held) = (level(rate), blocking(Client::Librdkafka, 6, hold));
            let mut run = start(&trace, &Workload { random_arrivals: true, blocks_on_hold, seed, ..held });
            let counts = run.counts_in(HOUR);
            assert!(counts.len() <= 2 && run.replicas() == 1, "{hold} s, {rate}/s, seed {seed}: {counts:?}");
        }
    }
}
