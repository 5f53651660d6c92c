//! When more pods would not help.

use simulation::scaling::{Assignor, Reason};
use simulation::simulate::{Client, Incident, Rebalance, Skew, Trace, Workload};

use crate::scenario::*;

#[test]
fn one_hot_partition_gets_no_more_pods_than_can_help_and_is_named() {
    let weights = (0..12).map(|partition| f64::from(partition == 0)).collect::<Vec<_>>();
    for initial in [1, 12] {
        let trace = level(250.0);
        let mut run = start(&trace, &Workload { skew: Skew::Weights(weights.clone()), ..twelve(initial) });
        let counts = run.counts_in(30 * MINUTE);
        assert!(run.replicas() == 1 && counts.len() <= 1, "{counts:?}");
        assert!(run.diagnosis(Reason::HotPartition).unwrap().starts_with("events-0 gets 250/s"));
        assert_eq!(run.ever_diagnosed(), [Reason::HotPartition]);
    }
}

#[test]
fn a_frozen_partition_gets_no_pods_is_named_and_does_not_pin_the_peak() {
    let trace = Trace::steps("falls", &[(HOUR, 340.0), (HOUR, 60.0)]);
    let mut run = start(&trace, &twelve(1));
    run.counts_in(30 * MINUTE);
    run.suffer(Incident::Poison(Some(7)));
    assert_eq!(run.counts_in(15 * MINUTE), [0; 0]);
    let message = run.diagnosis(Reason::StuckPartition).unwrap();
    assert!(message.starts_with("events-7 ") && message.contains("member consumer-"), "{message}");

    run.restart_operator();
    assert_eq!(run.counts_in(45 * MINUTE), [1]);
    run.assert_capacity(100.0);
    assert!(run.diagnosis(Reason::StuckPartition).is_some());
    run.suffer(Incident::Poison(None));
    run.counts_in(MINUTE);
    assert_eq!(run.diagnosis(Reason::StuckPartition), None);
}

#[test]
fn pods_behind_a_shared_limit_go_back_and_are_tried_again_later() {
    for (limit, helped) in [(200.0, 2), (300.0, 3)] {
        let trace = Trace::steps("rise", &[(10 * MINUTE, 170.0), (12 * HOUR, 480.0)]);
        let mut run = start(&trace, &Workload { shared_limit: Some(limit), ..twelve(2) });
        run.counts_in(20 * MINUTE);
        assert_eq!(run.replicas(), helped);
        assert!(run.diagnosis(Reason::ScalingIneffective).is_some());

        let retries = run.counts_in(2 * HOUR);
        assert!((2..=8).contains(&retries.len()) && run.replicas() == helped, "{retries:?}");
        run.suffer(Incident::SharedLimit(None));
        run.counts_in(6 * HOUR);
        assert_eq!((run.replicas(), run.diagnosis(Reason::ScalingIneffective)), (6, None));
    }
}

#[test]
fn endless_rebalances_are_named_and_cause_no_flapping() {
    for every in [45, 330] {
        let trace = level(250.0);
        let mut run = start(&trace, &Workload { pause: secs(25), ..twelve(1) });
        run.counts_in(30 * MINUTE);
        run.suffer(Incident::Evictions(Some(secs(every))));
        let counts = run.counts_in(2 * HOUR);
        assert!(counts.len() <= 2, "{counts:?}");
        assert!(run.diagnosis(Reason::RebalanceLoop).unwrap().contains("max.poll.interval.ms"));

        run.suffer(Incident::Evictions(None));
        run.counts_in(HOUR);
        assert_eq!((run.replicas(), run.diagnosis(Reason::RebalanceLoop)), (3, None));
    }
}

#[test]
fn pods_that_do_not_start_are_named_teach_nothing_and_freeze_nothing() {
    let trace = Trace::steps("rise", &[(5 * MINUTE, 50.0), (30 * MINUTE, 170.0), (3 * HOUR, 20.0)]);
    let mut run = start(&trace, &twelve(1));
    run.suffer(Incident::Unschedulable(true));
    assert_eq!(run.counts_in(35 * MINUTE).len(), 1);
    assert!(run.diagnosis(Reason::PodsNotStarting).unwrap().contains("Unschedulable"));
    run.assert_capacity(100.0);
    assert_eq!(run.counts_in(HOUR), [1]);
    assert_eq!((run.learned().startup, run.ever_diagnosed()), (None, vec![Reason::PodsNotStarting]));
}

#[test]
fn overloaded_consumers_that_commit_one_slow_batch_get_pods_and_are_not_stuck() {
    let trace = level(15.0);
    let mut run = start(&trace, &Workload { pod_capacity: 5.0, commit_interval: secs(100), ..twelve(1) });
    assert!(!run.counts_in(4 * MINUTE).is_empty());
    run.counts_in(HOUR);
    assert!((3..=6).contains(&run.replicas()) && run.ever_diagnosed().is_empty());
}

#[test]
fn slow_restoration_of_state_is_neither_stuck_nor_ineffective() {
    let trace = Trace::steps("rise", &[(10 * MINUTE, 150.0), (4 * HOUR, 450.0)]);
    let streams = Workload { assignor: Assignor::Other, rebalance: Rebalance::Cooperative, ..twelve(2) };
    let mut run = start(&trace, &Workload { restore: secs(6 * MINUTE), ..streams });
    let counts = run.counts_in(4 * HOUR);
    assert!(counts.len() <= 5 && run.delay() < secs(5), "{counts:?}");
    assert!(run.ever_diagnosed().iter().all(|reason| *reason == Reason::GoalUnreachable));
    run.assert_capacity(100.0);
}

#[test]
fn after_an_outage_partitions_that_wait_for_their_turn_are_no_longer_stuck() {
    let trace = level(5.0);
    let mut run = start(&trace, &Workload { client: Client::Java, pod_capacity: 10.0, ..twelve(1) });
    run.counts_in(10 * MINUTE);
    run.suffer(Incident::Outage(true));
    assert_eq!(run.counts_in(40 * MINUTE), [12, 1]);
    assert!(run.diagnosis(Reason::StuckPartition).is_some());
    run.suffer(Incident::Outage(false));
    assert_eq!((run.counts_in(30), run.diagnosis(Reason::StuckPartition)), (vec![12], None));
}
