//! Commits that come rarely, by count, or a little late.

use simulation::scaling::{Assignor, Reason};
use simulation::simulate::{Client, Commits, Incident, Rebalance, Skew, Trace, Workload};

use crate::scenario::*;

#[test]
fn rare_or_trailing_commits_get_at_most_one_trial_and_no_diagnosis() {
    let habits = [
        (Commits::ByCount(100), 5),
        (Commits::ByCount(10), 5),
        (Commits::ByTotal(300), 5),
        (Commits::Stale, 5),
        (Commits::Stale, 30),
        (Commits::ByTime, 30),
        (Commits::ByTime, 200),
    ];
    for (commits, interval) in habits {
        for skew in [Skew::Even, Skew::Zipf(0.7)] {
            let trace = level(6.0);
            let workload = Workload { commits, commit_interval: secs(interval), skew, ..twelve(1) };
            let mut run = start(&trace, &workload);
            let counts = run.counts_in(3 * HOUR);
            assert!(counts.len() <= 2 && run.replicas() == 1, "{commits:?} {interval}: {counts:?}");
            assert!(
                run.ever_diagnosed().iter().all(|&reason| reason == Reason::StandingDelay),
                "{commits:?} {interval}: {:?}",
                run.report().diagnoses
            );
        }
    }
}

#[test]
fn a_count_is_learned_in_busy_times_so_what_it_leaves_in_quiet_ones_is_not_stuck() {
    let trace = Trace::steps("evening", &[(20 * MINUTE, 150.0), (HOUR, 0.3), (HOUR, 0.0)]);
    for commits in [Commits::ByCount(10), Commits::ByCount(50), Commits::ByTotal(100)] {
        let mut run = start(&trace, &Workload { commits, skew: Skew::Zipf(0.6), ..twelve(2) });
        run.counts_in(20 * MINUTE);
        assert_eq!((run.counts_in(2 * HOUR), run.ever_diagnosed()), (vec![1], vec![]), "{commits:?}");
    }
}

#[test]
fn an_overload_behind_rare_commits_gets_its_pods_back_soon_after_the_trial() {
    let trace = level(20.0);
    let workload = Workload { commits: Commits::ByCount(50), pod_capacity: 2.0, partitions: 30, ..twelve(1) };
    let mut run = start(&trace, &Workload { client: Client::Librdkafka, ..workload });
    run.counts_in(15 * MINUTE);
    run.start_scoring();
    run.counts_in(HOUR);
    assert!(run.replicas() >= 10 && run.report().late_percent < 5.0, "{:?}", run.report());
    assert_eq!(run.ever_diagnosed(), []);
}

#[test]
fn a_trial_is_not_undone_before_its_pods_have_committed() {
    let trace = Trace::steps("rise", &[(455, 0.2), (HOUR, 3.4)]);
    let jobs = Workload { pod_capacity: 0.5, job_spread: Some(0.5), ..twelve(1) };
    let rescales = start(&trace, &Workload { commits: Commits::ByCount(50), ..jobs }).run(|_| {}).rescales;
    let undone_at_once =
        rescales.windows(2).any(|two| two[1].to < two[1].from && two[1].at - two[0].at < secs(40));
    assert!(!undone_at_once && rescales.len() > 2, "{rescales:#?}");
}

#[test]
fn a_timer_whose_commit_misses_a_reading_is_not_taken_for_growing_batches() {
    for seed in 0..100 {
        let trace = Trace::steps("step", &[(MINUTE, 25.0), (2 * MINUTE, 125.0)]);
        let workload = Workload { pod_capacity: 50.0, client: Client::Librdkafka, seed, ..twelve(1) };
        let rescales = start(&trace, &Workload { poll_interval: secs(3), ..workload }).run(|_| {}).rescales;
        assert_eq!(rescales[0].why.as_ref().unwrap().reason, Reason::DelayPredicted, "seed {seed}");
    }
}

#[test]
fn a_harmless_silence_delays_no_later_step_once_a_count_explains_it() {
    let trace = Trace::steps("rise", &[(20 * MINUTE, 3.0), (20 * MINUTE, 25.0)]);
    for client in [Client::Java, Client::Librdkafka] {
        let counts = Workload { commits: Commits::ByCount(100), skew: Skew::Zipf(0.5), ..twelve(1) };
        let mut run = start(&trace, &Workload { client, pod_capacity: 10.0, ..counts });
        assert_eq!(run.counts_in(20 * MINUTE), [12, 1]);
        assert!(!run.counts_in(MINUTE).is_empty(), "{client:?}");
        assert_eq!(run.run(|_| {}).late_percent, 0.0, "{client:?}");
    }
}

#[test]
fn skewed_partitions_that_commit_by_count_end_on_one_pod_after_one_trial() {
    for (count, rate, partitions) in [(250, 25.0, 12), (500, 50.0, 24)] {
        for (seed, startup) in (0..6).zip([20, 45].into_iter().cycle()) {
            let trace = level(rate);
            let skewed = Workload { skew: Skew::Zipf(0.4), random_arrivals: true, seed, ..twelve(1) };
            let commits = Commits::ByCount(count);
            let mut run = start(&trace, &Workload { commits, partitions, startup: secs(startup), ..skewed });
            let counts = run.counts_in(2 * HOUR);
            assert!(
                counts.iter().rev().is_sorted() && run.replicas() == 1,
                "{count}, seed {seed}: {counts:?}"
            );
        }
    }
}

#[test]
fn more_than_a_known_count_is_a_queue_so_its_pods_are_not_taken_back_as_useless() {
    let trace = level(150.0);
    let workload =
        Workload { commits: Commits::ByCount(500), client: Client::Java, partitions: 24, ..twelve(2) };
    let mut run = start(&trace, &workload);
    let counts = run.counts_in(HOUR);
    assert!(counts.len() <= 8 && run.replicas() > 1, "{counts:?}");

    // After a backlog, a try of one pod fails before any speed is measured.
    for backlog in [10_000.0, 60_000.0] {
        let sticky =
            Workload { assignor: Assignor::Sticky, rebalance: Rebalance::Cooperative, ..workload.clone() };
        let mut run = start(&trace, &sticky);
        run.counts_in(153);
        run.suffer(Incident::Backlog(backlog));
        let counts = run.counts_in(HOUR);
        assert!(counts.len() <= 8 && run.replicas() > 1, "{backlog}: {counts:?}");
    }
}

#[test]
fn a_count_of_all_a_members_partitions_shows_its_speed_as_soon_as_a_timer() {
    let trace = Trace::steps("step", &[(25 * MINUTE, 70.0), (4 * MINUTE, 140.0), (20 * MINUTE, 70.0)]);
    let total =
        Workload { commits: Commits::ByTotal(1000), partitions: 48, random_arrivals: true, ..twelve(1) };
    for client in [Client::Java, Client::Librdkafka] {
        let report = start(&trace, &Workload { client, ..total.clone() }).run(|_| {});
        assert!(report.late_percent < 0.1, "{client:?}: {}", report.late_percent);
    }
}

#[test]
fn a_timer_under_even_traffic_is_not_taken_for_a_count_that_keeps_a_trial_open() {
    for (interval, rate, partitions) in [(30, 5.0, 12), (60, 7.0, 48)] {
        let trace = level(rate);
        let timer = Workload { commit_interval: secs(interval), pod_capacity: 10.0, partitions, ..twelve(1) };
        let mut run = start(&trace, &timer);
        run.counts_in(10 * MINUTE);
        run.suffer(Incident::Outage(true));
        assert!(!run.counts_in(6 * MINUTE).is_empty(), "{interval} s");
        run.suffer(Incident::Outage(false));
        run.counts_in(40 * MINUTE);
        assert!(run.replicas() <= 2, "{interval} s: {}", run.replicas());
    }
    // Two partitions that get records in turn make every commit an even number.
    let trace = Trace::steps("fall", &[(878, 14.0), (HOUR, 7.0)]);
    let rare = Workload { commit_interval: secs(120), pod_capacity: 10.0, partitions: 48, ..twelve(1) };
    let mut run = start(&trace, &Workload { client: Client::Librdkafka, seed: 542, ..rare });
    let counts = run.counts_in(50 * MINUTE);
    assert!(counts[0] == 24 && run.replicas() <= 3, "{counts:?}");
}
