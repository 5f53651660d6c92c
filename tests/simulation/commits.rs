//! Commits that come rarely, by count, or a little late.

use simulation::scaling::Reason;
use simulation::simulate::{Client, Commits, Skew, Trace, Workload};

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
