//! Real clients read their partitions in turns, so some messages wait longer than the backlog suggests.

use simulation::scaling::{Behavior, Policy, Reason};
use simulation::simulate::{Client, Incident, Scaler, Shape, Simulation, Skew, Trace, Workload};

use crate::scenario::*;

#[test]
fn each_client_reads_in_its_own_order_and_at_the_same_speed() {
    // Three times as much arrives as the one pod handles, for 30 s, and leaves a queue of a minute.
    let trace = Trace::steps("burst", &[(MINUTE, 50.0), (30, 300.0), (5 * MINUTE, 90.0), (5 * MINUTE, 0.0)]);
    let longest = |client| {
        let run = Simulation::new(&trace, &Workload { client, ..twelve(1) }, Scaler::Fixed(1)).unwrap();
        let series = run.with_series(690).run(|_| {}).series;
        let drained = series.iter().rposition(|point| point.delay > secs(1)).unwrap();
        assert!((417..=421).contains(&drained), "{client:?} was done after {drained} s");
        series.iter().map(|point| point.delay.as_secs()).max().unwrap()
    };
    assert!((58..=62).contains(&longest(Client::Ideal)));
    assert_eq!(longest(Client::Librdkafka), longest(Client::Ideal));
    assert!((90..=120).contains(&longest(Client::Java)));
}

#[test]
fn an_overload_is_met_in_time_however_slowly_its_backlog_grows() {
    for client in [Client::Java, Client::Librdkafka] {
        for (partitions, pods) in [(6, 1), (12, 1), (24, 2), (60, 3)] {
            for overload in [1.05, 1.2, 1.4] {
                let most = 100.0 * f64::from(pods);
                let trace = Trace::steps("rise", &[(MINUTE, 0.8 * most), (20 * MINUTE, overload * most)]);
                let report = start(&trace, &Workload { client, partitions, ..twelve(pods) }).run(|_| {});
                assert!(
                    report.late_percent <= 0.1 && (1..=2).contains(&report.rescales.len()),
                    "{client:?}, {partitions} partitions, {overload} times what {pods} handle: {report:#?}"
                );
            }
        }
    }
}

#[test]
fn a_partition_that_waits_for_its_turn_is_not_stuck() {
    // A turn takes over half an hour, and outlasts each rescale.
    let trace = level(2.0);
    for client in [Client::Java, Client::Librdkafka] {
        let workload = Workload { client, pod_capacity: 5.0, ..twelve(1) };
        let behavior = Behavior { max_step_up: Some(1), ..Behavior::default() };
        let policy = Policy { max_replicas: Some(4), behavior, ..Policy::default() };
        let mut run = start_with(&trace, &Workload { startup: secs(6 * MINUTE), ..workload }, policy);
        run.suffer(Incident::Backlog(200_000.0));
        assert_eq!(run.counts_in(5 * HOUR), [2, 3, 4, 1], "{client:?}");
        assert!(!run.ever_diagnosed().contains(&Reason::StuckPartition), "{client:?}");
    }
}

#[test]
fn a_stuck_partition_is_told_from_one_that_waits_for_its_turn() {
    let trace = level(150.0);
    let mut run = start(&trace, &Workload { client: Client::Java, ..twelve(1) });
    assert_eq!(run.counts_in(10 * MINUTE), [2]);
    run.suffer(Incident::Poison(Some(3)));
    assert_eq!(run.counts_in(HOUR), [0; 0]);
    assert!(run.diagnosis(Reason::StuckPartition).is_some());
}

#[test]
fn slow_consumers_with_a_record_or_two_in_each_partition_are_seen_to_be_behind() {
    for client in [Client::Java, Client::Librdkafka] {
        for (pod_capacity, partitions) in [(0.5, 48), (1.0, 100)] {
            let workload =
                Workload { client, pod_capacity, partitions, skew: Skew::Zipf(0.3), ..Workload::default() };
            let trace = Shape::named("step").unwrap().trace(workload.rate_at(0.4), 0);
            let report = start(&trace, &workload).run(|_| {});
            assert!(report.late_percent <= 0.5 && report.diagnoses.is_empty(), "{workload:?}: {report:#?}");
        }
    }
}
