//! Consumers as teams write them: whole batches, slow jobs, slowdowns and late starts.

use simulation::scaling::{Assignor, Policy, Reason};
use simulation::simulate::{Client, Commits, Incident, Rebalance, Skew, Trace, Workload};

use crate::scenario::*;

fn slow(pods: u32) -> Workload {
    Workload { pod_capacity: 10.0, client: Client::Java, ..twelve(pods) }
}

#[test]
fn a_backlog_on_consumers_that_commit_whole_fetches_gets_pods_before_any_commit() {
    for rate in [0.0, 2.0] {
        let trace = level(rate);
        let mut run = start(&trace, &Workload { commits: Commits::AfterFetch, ..slow(1) });
        run.counts_in(5 * MINUTE);
        run.suffer(Incident::Backlog(6_000.0));
        assert_eq!(run.counts_in(15), [12], "{rate}/s");
        run.counts_in(HOUR);
        assert_eq!((run.replicas(), run.backlog() < 20.0), (1, true));
        assert!(!run.ever_diagnosed().contains(&Reason::StuckPartition));
    }
}

#[test]
fn a_member_that_may_still_have_the_whole_backlog_in_hand_is_given_time_for_it() {
    let trace = level(2.0);
    let mut run = start(&trace, &Workload { commits: Commits::AfterFetch, ..slow(1) });
    run.counts_in(5 * MINUTE);
    run.suffer(Incident::Backlog(6_000.0));
    assert_eq!(run.counts_in(MINUTE), [12]);
    // At 10 a second, the first member is silent for ten minutes.
    run.suffer(Incident::Poison(Some(3)));
    run.counts_in(9 * MINUTE);
    assert!(!run.ever_diagnosed().contains(&Reason::StuckPartition), "{:?}", run.report().diagnoses);
    run.counts_in(10 * MINUTE);
    assert!(run.ever_diagnosed().contains(&Reason::StuckPartition));
}

#[test]
fn a_step_in_load_on_consumers_that_commit_whole_fetches_is_met_and_undone() {
    let trace = Trace::steps("step", &[(5 * MINUTE, 5.0), (30 * MINUTE, 32.0), (HOUR, 5.0)]);
    let mut run = start(&trace, &Workload { commits: Commits::AfterFetch, ..slow(1) });
    assert!(run.counts_in(35 * MINUTE).len() <= 3 && (4..=6).contains(&run.replicas()));
    run.counts_in(30 * MINUTE);
    assert!(run.replicas() == 1 && run.report().late_percent < 2.0, "{:?}", run.report());
}

#[test]
fn a_step_in_load_is_met_before_polls_grow_so_long_that_a_rebalance_must_wait() {
    let late = (120..130).map(|at| {
        let trace = Trace::steps("step", &[(at, 6.0), (4 * MINUTE, 30.0), (6 * MINUTE, 6.0)]);
        let workload =
            Workload { commits: Commits::AfterPoll(500), speed_noise: 0.1, seed: at.into(), ..slow(1) };
        start(&trace, &workload).run(|_| {}).late_percent
    });
    let late: Vec<f64> = late.collect();
    assert!(late.iter().sum::<f64>() < 1.5 * late.len() as f64, "{late:?}");
}

#[test]
fn records_that_a_rare_reading_sees_for_the_first_time_show_no_silence() {
    for begins in 300..330 {
        let trace = Trace::steps("start", &[(begins, 0.0), (5 * MINUTE, 10.0)]);
        let mut run = start(&trace, &Workload { poll_interval: secs(25), ..twelve(1) });
        assert_eq!(run.counts_in(10 * MINUTE), [0; 0], "from second {begins}");
    }
}

#[test]
fn a_pile_of_slow_jobs_gets_pods_within_the_goal_and_shows_its_true_delay() {
    let trace = level(0.0);
    let mut run = start(&trace, &jobs_of(70.0, 0.0));
    run.counts_in(MINUTE);
    run.suffer(Incident::Backlog(48.0));
    assert_eq!(run.counts_in(MINUTE), [12]);
    while run.backlog() > 0.0 {
        assert_eq!(run.counts_in(5), [0; 0]);
        assert!(run.decision().unwrap().figures.delay.unwrap() + secs(15) >= run.delay());
    }
    run.counts_in(30 * MINUTE);
    assert!(run.replicas() == 1 && !run.ever_diagnosed().contains(&Reason::StuckPartition));
}

#[test]
fn a_stream_of_uneven_jobs_gets_enough_pods_for_their_chance_queues() {
    for seed in 0..4 {
        let trace = level(1.0 / 15.0);
        let mut run = start(&trace, &Workload { seed, ..jobs_of(55.0, 0.64) });
        assert!(!run.counts_in(3 * MINUTE).is_empty());
        let counts = run.counts_in(4 * HOUR);
        let report = run.report();
        assert!(counts.len() <= 4 && report.late_percent < 3.0, "{counts:?}: {}% late", report.late_percent);
        assert_eq!(run.ever_diagnosed(), [Reason::GracePeriodTooShort]);
    }
}

#[test]
fn a_step_down_waits_for_the_last_long_job() {
    let trace = level(0.0);
    let mut run = start(&trace, &jobs_of(200.0, 0.5));
    run.counts_in(MINUTE);
    run.suffer(Incident::Backlog(24.0));
    run.counts_in(2 * MINUTE);
    for second in 0..2 * HOUR {
        let (pods, cut) = (run.replicas(), run.cut_jobs());
        if [330, 800, 1900].contains(&second) {
            run.suffer(Incident::Backlog(3.0));
        }
        let fell = run.counts_in(1).iter().any(|&to| to < pods);
        assert!(!fell || run.cut_jobs() == cut, "a step down at {second} s cut a job short");
    }
    assert_eq!((run.replicas(), run.backlog()), (1, 0.0));
}

#[test]
fn the_pods_of_a_passing_slowdown_go_within_a_quarter_of_an_hour() {
    for rate in [5.0, 7.5] {
        let trace = level(rate);
        let mut run = start(&trace, &slow(1));
        run.counts_in(10 * MINUTE);
        run.suffer(Incident::PodCapacity(2.0));
        assert!(!run.counts_in(3 * MINUTE).is_empty());
        run.suffer(Incident::PodCapacity(10.0));
        run.counts_in(15 * MINUTE);
        assert_eq!(run.replicas(), 1, "{rate}/s");
    }
}

#[test]
fn pods_that_slow_down_just_after_a_step_up_are_not_taken_for_a_shared_limit() {
    for (rate, slowed) in [(250.0, 25.0), (350.0, 25.0), (180.0, 50.0)] {
        let trace = Trace::steps("rise", &[(5 * MINUTE, 50.0), (HOUR, rate)]);
        let mut run = start(&trace, &Workload { partitions: 24, ..twelve(1) });
        while run.counts_in(1).is_empty() {}
        run.counts_in(20);
        run.suffer(Incident::PodCapacity(slowed));
        let mut counts = vec![run.replicas()];
        while counts.len() == 1 || run.delay() > secs(30) {
            counts.extend(run.counts_in(5));
            assert!(counts.is_sorted() && !run.is_over(), "{counts:?}");
        }
        assert!(!run.ever_diagnosed().contains(&Reason::ScalingIneffective));
    }
}

#[test]
fn pods_that_read_all_their_partitions_at_once_gain_nothing_from_more() {
    let trace = Trace::steps("rise", &[(5 * MINUTE, 20.0), (2 * HOUR, 150.0)]);
    let mut run = start(&trace, &Workload { client: Client::Sarama, ..slow(1) });
    run.counts_in(15 * MINUTE);
    assert!(run.replicas() == 1 && run.diagnosis(Reason::ScalingIneffective).is_some());
}

#[test]
fn members_that_join_long_before_they_work_teach_no_speed() {
    let trace = Trace::steps("rise", &[(5 * MINUTE, 10.0), (2 * HOUR, 30.0)]);
    let mut run = start(&trace, &Workload { pod_capacity: 20.0, warm_up: secs(100), ..twelve(1) });
    let counts = run.counts_in(HOUR);
    assert!(counts.iter().all(|&pods| pods <= 4) && run.replicas() == 2, "{counts:?}");
    run.assert_capacity(20.0);
    assert!(run.learned().startup.unwrap().abs_diff(secs(120)) <= secs(20), "{:?}", run.learned());
}

#[test]
fn members_that_linger_are_named_and_make_the_next_step_down_wait_longer() {
    let trace = Trace::steps("waves", &[(15 * MINUTE, 250.0), (5 * HOUR, 50.0)].repeat(2));
    let mut run = start(&trace, &Workload { linger: secs(3 * MINUTE), ..twelve(1) });
    run.counts_in(11 * HOUR);
    let downs: Vec<_> = run
        .rescales()
        .iter()
        .filter(|step| step.to < step.from)
        .map(|step| step.at.as_secs() as u32)
        .collect();
    let waits = [downs[0] - 15 * MINUTE, downs[downs.len() - 1] - 5 * HOUR - 30 * MINUTE];
    assert!(waits[1] > 5 * waits[0] && run.replicas() == 1, "{waits:?}");
    assert!(run.learned().linger.unwrap().abs_diff(secs(3 * MINUTE)) <= secs(10));
    assert_eq!(run.ever_diagnosed(), [Reason::LingeringMembers]);
}

#[test]
fn nearly_empty_retry_topics_get_no_pods() {
    let weights = [[1.0; 6], [0.002; 6], [0.002; 6]].concat();
    for assignor in [Assignor::named("RoundRobinAssigner"), Assignor::Sticky] {
        let trace = level(520.0);
        let workload = Workload {
            partitions: 18,
            topics: vec![6; 3],
            skew: Skew::Weights(weights.clone()),
            assignor,
            ..twelve(1)
        };
        let mut run = start(&trace, &Workload { rebalance: Rebalance::Cooperative, ..workload });
        let counts = run.counts_in(HOUR);
        assert!(assignor == Assignor::Sticky || counts == [6], "{counts:?}");
        assert!(counts.len() <= 4 && run.delay() < secs(5), "{counts:?}");
    }
}

#[test]
fn under_a_maximum_the_best_permitted_count_is_chosen() {
    // The busiest member carries 8 units at 4 pods, and 12 at 6.
    let weights: Vec<f64> =
        (0..12).map(|partition| if (2..=3).contains(&partition) { 6.0 } else { 1.0 }).collect();
    for initial in [1, 4, 6] {
        let trace = level(330.0);
        let workload = Workload { skew: Skew::Weights(weights.clone()), ..twelve(initial) };
        let mut run = start_with(&trace, &workload, Policy { max_replicas: Some(6), ..Policy::default() });
        let counts = run.counts_in(HOUR);
        assert!(run.replicas() == 4 && counts.len() <= 1, "{counts:?}");
        assert_eq!(run.decision().unwrap().limit.as_ref().unwrap().reason, Reason::MaxReplicas);
    }
}

#[test]
fn one_slow_rebalance_leaves_no_diagnosis_behind() {
    let trace = level(50.0);
    let mut run = start(&trace, &twelve(1));
    run.counts_in(5 * MINUTE);
    run.suffer(Incident::Pause(secs(100)));
    run.suffer(Incident::Backlog(30_000.0));
    run.counts_in(MINUTE);
    run.suffer(Incident::Pause(secs(5)));
    run.counts_in(4 * MINUTE);
    assert_eq!((run.delay(), &run.decision().unwrap().diagnoses), (secs(0), &vec![]));
    run.counts_in(5 * MINUTE);
    assert_eq!(run.replicas(), 1);
}

#[test]
fn offsets_that_are_reset_forward_are_no_speed() {
    let trace = level(1_150.0);
    let mut run = start(&trace, &twelve(12));
    run.suffer(Incident::Backlog(2_000_000.0));
    run.counts_in(10 * MINUTE);
    run.suffer(Incident::SkipBacklog);
    assert_eq!(run.counts_in(HOUR), [0; 0]);
    run.assert_capacity(100.0);
}

#[test]
fn a_restart_of_the_same_pods_keeps_their_speed_and_a_probe_says_that_it_is_one() {
    let trace = level(250.0);
    let mut run = start(&trace, &twelve(1));
    run.counts_in(30 * MINUTE);
    run.suffer(Incident::Restart);
    assert_eq!(run.counts_in(2 * HOUR), [0; 0]);
    run.suffer(Incident::Release(300.0));
    assert_eq!(run.counts_in(HOUR), [1]);
    assert_eq!(run.rescales().last().unwrap().why.as_ref().unwrap().reason, Reason::TryingFewer);
}

#[test]
fn a_burst_is_no_hot_partition() {
    for startup in [20, 45] {
        let trace = level(10.0);
        let workload = Workload { partitions: 6, pod_capacity: 50.0, startup: secs(startup), ..twelve(1) };
        let mut run = start(&trace, &Workload { client: Client::Librdkafka, ..workload });
        for pause in 0..5 {
            run.counts_in(30 * MINUTE + pause);
            run.suffer(Incident::Backlog(30_000.0));
        }
        assert!(!run.ever_diagnosed().contains(&Reason::HotPartition));
    }
}
