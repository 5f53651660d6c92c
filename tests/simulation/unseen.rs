//! No record is stranded, skipped or shown as on time while it is late.

use fastrand::Rng;
use simulation::scaling::{Behavior, Goal, Policy, Reason, Wake};
use simulation::simulate::{Client, Commits, Incident, Simulation, Trace, Workload};

use crate::scenario::*;

fn sleeper() -> Policy {
    Policy { min_replicas: 0, ..Policy::default() }
}

fn on_time(run: &Simulation) -> Option<bool> {
    run.decision().unwrap().timeliness.on_time
}

#[test]
fn a_few_records_behind_an_outage_keep_the_group_awake_and_show_as_late() {
    for each in [1, 3] {
        let trace = level(0.0);
        let mut run = start_with(&trace, &Workload { job_spread: Some(0.0), ..twelve(1) }, sleeper());
        run.counts_in(MINUTE);
        run.suffer(Incident::Outage(true));
        run.suffer(Incident::Backlog(12.0 * each as f64));
        let counts = run.counts_in(HOUR);
        run.restart_operator();
        assert_eq!(run.counts_in(1), [0; 0]);
        assert_eq!((on_time(&run), run.decision().unwrap().figures.lag), (Some(false), Some(12 * each)));
        assert_eq!(run.counts_in(HOUR), [0; 0]);
        assert!(counts.len() <= 2 && run.replicas() == 1, "{counts:?}");
        run.suffer(Incident::Outage(false));
        assert_eq!((run.counts_in(10 * MINUTE), run.backlog()), (vec![0], 0.0));
    }
}

#[test]
fn a_job_that_outlasts_the_idle_timeout_is_finished() {
    let trace = level(0.0);
    let workload = Workload { pod_capacity: 1.0 / 1500.0, job_spread: Some(0.0), ..twelve(1) };
    let mut run = start_with(&trace, &workload, sleeper());
    run.counts_in(10 * MINUTE);
    run.suffer(Incident::Backlog(1.0));
    assert_eq!((run.counts_in(HOUR), run.backlog(), run.cut_jobs()), (vec![1, 0], 0.0, 0));
}

#[test]
fn a_transactional_topic_sleeps_once_its_markers_are_proven() {
    let trace = level(0.0);
    let workload = Workload { transactional: true, job_spread: Some(0.0), partitions: 3, ..twelve(1) };
    let mut run = start_with(&trace, &workload, sleeper());
    run.suffer(Incident::Backlog(3.0));
    run.counts_in(HOUR);
    assert_eq!((run.replicas(), run.decision().unwrap().why.reason), (1, Reason::SleepUnsafe));
    assert!(run.decision().unwrap().why.message.contains("may be a transaction marker"));
    run.suffer(Incident::Backlog(1.0));
    assert_eq!(run.counts_in(10 * MINUTE), [0]);
    run.restart_operator();
    assert_eq!((run.counts_in(HOUR), on_time(&run)), (vec![], Some(true)));
    run.suffer(Incident::Backlog(1.0));
    assert_eq!((run.counts_in(10 * MINUTE), run.backlog()), (vec![1, 0], 0.0));
}

#[test]
fn an_open_transaction_is_load_only_for_consumers_that_read_into_it() {
    for (read_committed, pods) in [(false, 3), (true, 1)] {
        let trace = Trace::steps("rise", &[(5 * MINUTE, 5.0), (HOUR, 48.0)]);
        let mut run = start(&trace, &Workload { pod_capacity: 20.0, read_committed, ..twelve(1) });
        run.counts_in(4 * MINUTE);
        run.suffer(Incident::OpenTransaction(true));
        run.counts_in(30 * MINUTE);
        assert_eq!((run.replicas(), run.report().diagnoses), (pods, vec![]));
        assert_ne!(on_time(&run), Some(false));
    }
}

#[test]
fn each_message_is_counted_once_and_the_late_ones_about_as_they_are() {
    let trace = Trace::steps("overload", &[(MINUTE, 50.0), (5 * MINUTE, 200.0), (10 * MINUTE, 0.0)]);
    let mut run = start_with(&trace, &twelve(1), Policy { max_replicas: Some(1), ..Policy::default() });
    let (mut messages, mut late, mut last) = (0, 0, None);
    while !run.is_over() {
        run.advance(secs(1));
        let decision = run.decision().unwrap();
        if last.replace(decision.clone()).as_ref() != Some(decision) {
            (messages, late) =
                (messages + decision.timeliness.messages, late + decision.timeliness.late_messages);
        }
    }
    assert_eq!(messages, 63_000);
    assert!((late as f64 / run.late_messages() - 1.0).abs() < 0.05, "{late} of {}", run.late_messages());
}

/// Job length, commit habit, markers and isolation level.
fn any_consumers(random: &mut Rng, seed: u64) -> Workload {
    let commits = [Commits::ByTime, Commits::ByTime, Commits::Stale, Commits::ByCount(random.u32(1..8))];
    Workload {
        partitions: random.u32(1..=6),
        pod_capacity: 1.0 / [0.02, 0.5, 8.0, 70.0, 400.0][random.usize(..5)],
        job_spread: Some(0.9 * random.f64()),
        client: Client::Ideal,
        commits: commits[random.usize(..commits.len())],
        commit_interval: secs([1, 5, 5, 30, 100][random.usize(..5)]),
        startup: secs(random.u32(2..90)),
        transactional: random.bool(),
        read_committed: random.bool(),
        seed,
        ..twelve(1)
    }
}

#[test]
fn whatever_the_consumers_do_nothing_waits_unseen() {
    let (seeds, mut sleeps) = (std::env::var("UNSEEN_SEEDS").map_or(60, |seeds| seeds.parse().unwrap()), 0);
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let workload = any_consumers(&mut random, seed);
        let goal = [30, 60, 60, 900][random.usize(..4)];
        let wake = if random.u8(..4) == 0 { Wake::WhenDue } else { Wake::Immediately };
        let behavior = Behavior { idle_timeout: secs(random.u32(10..300)), wake, ..Behavior::default() };
        let policy = Policy { goal: Goal::MaxDelay(secs(goal)), behavior, ..sleeper() };
        let trace = level(0.0);
        let mut run = start_with(&trace, &workload, policy);

        let mut watch = |run: &mut Simulation, time: u32| {
            let mut waited_asleep = 0;
            for _ in 0..time {
                let (before, waiting) = (run.replicas(), run.backlog() > 0.0);
                run.advance(secs(1));
                let context = || format!("seed {seed}, {wake:?}, {workload:?}: {:?}", run.decision());
                sleeps += u32::from(before > 0 && run.replicas() == 0);
                waited_asleep = if waiting && run.replicas() == 0 { waited_asleep + 1 } else { 0 };
                if wake == Wake::Immediately {
                    assert!(
                        !(waiting && before > 0 && run.replicas() == 0),
                        "fell asleep on a record; {}",
                        context()
                    );
                }
                assert!(
                    waited_asleep <= if wake == Wake::WhenDue { goal } else { 6 },
                    "sleeps on a record; {}",
                    context()
                );
                assert!(
                    run.delay() < secs(2 * goal) || on_time(run) != Some(true),
                    "waited {:?}; {}",
                    run.delay(),
                    context()
                );
            }
        };
        for _ in 0..16 {
            match random.u8(..8) {
                0 => run.suffer(Incident::Outage(true)),
                1 => run.suffer(Incident::OpenTransaction(workload.transactional)),
                2 => run.restart_operator(),
                3 => [Incident::Outage(false), Incident::OpenTransaction(false)]
                    .into_iter()
                    .for_each(|end| run.suffer(end)),
                _ => run.suffer(Incident::Backlog(f64::from(random.u32(1..5)))),
            }
            watch(&mut run, [3, 20, 100, 500][random.usize(..4)]);
        }
        run.suffer(Incident::Outage(false));
        run.suffer(Incident::OpenTransaction(false));
        while run.backlog() > 0.0 {
            assert!(
                !run.is_over(),
                "seed {seed}: {} records were never handled by {workload:?}",
                run.backlog()
            );
            watch(&mut run, 100);
        }
    }
    assert!(u64::from(sleeps) > seeds / 2, "only {sleeps} sleeps were put to the test");
}
