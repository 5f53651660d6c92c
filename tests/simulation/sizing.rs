//! How many pods, and how many rescales, healthy consumers get.

use simulation::scaling::Assignor;
use simulation::simulate::{Client, Incident, Rebalance, Shape, Skew, Trace, Workload};

use crate::scenario::*;

#[test]
fn heavy_steady_traffic_settles_and_is_then_left_alone_for_a_day() {
    let trace = level(30_000.0);
    let mut run = start(&trace, &Workload { pod_capacity: 9_000.0, speed_noise: 0.05, ..twelve(1) });
    assert!(run.counts_in(HOUR).len() <= 3);
    assert_eq!(run.replicas(), 4);
    assert_eq!(run.counts_in(24 * HOUR), [0; 0]);
    let figures = run.decision().unwrap().figures;
    assert!(figures.lag > Some(10_000), "commits hide this much work: {figures:?}");
    assert!(figures.delay <= Some(secs(2)) && run.delay() <= secs(2));
}

#[test]
fn noisy_traffic_at_the_edge_of_a_count_does_not_flap() {
    let noise = Shape::named("steady").unwrap().trace(1.0, 3);
    let mean = noise.messages() / noise.duration().as_secs_f64();
    for load in [580.0, 600.0] {
        let trace = noise.clone().with_peak(load / mean);
        let counts = start(&trace, &twelve(6)).counts_in(6 * HOUR);
        assert!(counts.len() <= 6, "{load}: {counts:?}");
    }
}

#[test]
fn pods_that_just_keep_up_stay_although_there_is_no_lag() {
    let trace = level(380.0);
    let mut run = start(&trace, &Workload { commit_interval: secs(1), ..twelve(4) });
    // Only a probe can tell them from pods that are mostly idle.
    assert_eq!(run.counts_in(HOUR), [2, 4]);
    run.restart_operator();
    assert_eq!(run.counts_in(4 * HOUR), [0; 0]);
    assert_eq!(run.report().late_percent, 0.0);
}

#[test]
fn far_too_many_pods_come_down_without_a_late_message() {
    let trace = level(150.0);
    let mut run = start(&trace, &twelve(12));
    assert!(run.counts_in(HOUR).len() <= 5);
    assert_eq!((run.replicas(), run.report().late_percent), (2, 0.0));
}

#[test]
fn a_large_backlog_gets_one_or_two_steps_up_and_none_down_until_it_has_drained() {
    let trace = level(50.0);
    let mut run = start(&trace, &twelve(1));
    run.suffer(Incident::Backlog(100_000.0));
    let mut counts = run.counts_in(30);
    while run.delay() > secs(10) {
        counts.extend(run.counts_in(1));
    }
    assert!((1..=2).contains(&counts.len()) && counts.is_sorted(), "{counts:?}");
    run.counts_in(20 * MINUTE);
    assert_eq!(run.replicas(), 1);
}

#[test]
fn five_pods_of_even_work_on_twelve_partitions_get_six() {
    for assignor in [Assignor::Range, Assignor::RoundRobin, Assignor::Sticky] {
        let trace = level(500.0);
        let mut run = start(&trace, &Workload { assignor, rebalance: Rebalance::Cooperative, ..twelve(1) });
        let counts = run.counts_in(HOUR);
        assert!(run.replicas() == 6 && !counts.contains(&5), "{assignor:?}: {counts:?}");
    }
}

#[test]
fn a_count_that_puts_two_hot_partitions_on_one_member_is_passed_over() {
    // The busiest member carries 8 units at 4 pods and 12 at 6; a unit is 10 messages a second.
    let weights = (0..12).map(|partition| if (2..=3).contains(&partition) { 6.0 } else { 1.0 }).collect();
    let trace = level(220.0);
    let mut run = start(&trace, &Workload { skew: Skew::Weights(weights), ..twelve(6) });
    run.counts_in(HOUR);
    assert_eq!(run.replicas(), 4);
}

#[test]
fn a_fivefold_step_takes_at_most_two_rescales_and_is_undone() {
    let trace = Trace::steps("step", &[(10 * MINUTE, 60.0), (20 * MINUTE, 300.0), (HOUR, 60.0)]);
    let mut run = start(&trace, &twelve(1));
    assert_eq!(run.counts_in(10 * MINUTE), [0; 0]);
    assert!((1..=2).contains(&run.counts_in(20 * MINUTE).len()));
    assert_eq!(run.replicas(), 4);
    assert_eq!(run.counts_in(10 * MINUTE), [1]);
    assert_eq!(run.report().late_percent, 0.0);
}

/// The step that tests/operator runs on real Kafka, whose consumers start at once.
#[test]
fn the_step_of_the_real_test_is_met_and_undone() {
    let trace = Trace::steps("step", &[(20, 25.0), (150, 125.0), (300, 25.0)]);
    let quick = Workload { startup: secs(1), pause: secs(1), ..twelve(1) };
    let workload = Workload { pod_capacity: 50.0, client: Client::Librdkafka, ..quick };
    let mut run = start(&trace, &workload);
    assert_eq!(run.counts_in(170), [3]);
    assert_eq!(run.counts_in(300), [1]);
    run.assert_capacity(50.0);
    let longest = start(&trace, &workload).with_series(1).run(|_| {}).series[0].delay;
    println!("{:?}; longest wait {longest:?}", run.learned());
    assert!(longest < secs(60));
}

#[test]
fn a_surge_that_follows_a_burst_is_met_in_time() {
    let trace = Trace::steps("surge", &[(MINUTE, 180.0), (20 * MINUTE, 20.0), (10 * MINUTE, 2_000.0)]);
    let mut run = start(&trace, &Workload { partitions: 24, ..twelve(1) });
    run.counts_in(21 * MINUTE - 8);
    run.suffer(Incident::Backlog(7_000.0));
    let counts = run.counts_in(5 * MINUTE);
    assert!(matches!(counts[..], [24] | [2..=12, 24]), "{counts:?}");
    assert!(run.report().late_percent < 0.5, "{:?}", run.report());
}

#[test]
fn a_burst_that_fits_in_the_goal_passes() {
    let trace = Trace::steps("burst", &[(5 * MINUTE, 40.0), (20, 250.0), (10 * MINUTE, 40.0)]);
    let report = start(&trace, &twelve(1)).run(|_| {});
    assert_eq!((report.rescales, report.late_percent), (vec![], 0.0));
    assert!(report.p99_delay > secs(20));
}

#[test]
fn a_queue_that_neither_grows_nor_shrinks_is_left_alone_within_the_goal_and_drained_past_it() {
    for (backlog, is_drained) in [(2_000.0, false), (9_000.0, true)] {
        let trace = level(100.0);
        let mut run = start(&trace, &twelve(1));
        run.suffer(Incident::Backlog(backlog));
        let counts = run.counts_in(2 * HOUR);
        assert!(counts.len() <= 3 && run.delay() <= secs(30), "{counts:?}");
        assert_eq!(!counts.is_empty(), is_drained);
    }
}

#[test]
fn traffic_that_keeps_coming_back_is_followed_down_less_and_less() {
    let trace = Trace::steps("waves", &[(5 * MINUTE, 40.0), (3 * MINUTE, 500.0)].repeat(15));
    let mut run = start(&trace, &twelve(1));
    let counts = run.counts_in(2 * HOUR);
    assert!(counts.len() <= 12, "30 changes of load got {counts:?}");
}
