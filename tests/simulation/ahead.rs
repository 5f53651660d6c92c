//! Looking ahead: rises on a clock, a reserve for those that come at random, and sleeping through a trickle.

use std::time::Duration;

use fastrand::Rng;
use simulation::scaling::{Behavior, Goal, Policy, Reason, Time, Wake};
use simulation::simulate::{Client, Incident, Keda, Scaler, Simulation, Trace, Workload};

use crate::scenario::*;

const DAY: u32 = 24 * HOUR;

/// Pods that start too slowly for the goal, and are read rarely so that days pass quickly.
fn slow_to_start() -> Workload {
    Workload { partitions: 6, startup: secs(120), client: Client::Java, poll_interval: secs(10), ..twelve(1) }
}

/// Jobs of `(start, length, rate)` over a base rate.
fn jobs(base: f64, jobs: impl IntoIterator<Item = (u32, u32, f64)>, until: u32) -> Trace {
    let (mut steps, mut now) = (Vec::new(), 0);
    for (at, lasts, rate) in jobs {
        steps.extend([(at - now, base), (lasts, rate)]);
        now = at + lasts;
    }
    steps.push((until - now, base));
    Trace::steps("jobs", &steps)
}

fn late_in(run: &mut Simulation, time: u32) -> f64 {
    let before = run.late_messages();
    run.counts_in(time);
    run.late_messages() - before
}

#[test]
fn a_job_is_on_time_by_its_fourth_run_after_a_restart_and_at_once_for_a_new_scaler() {
    for period in [4 * MINUTE, 17 * MINUTE, HOUR] {
        let trace = jobs(30.0, (1..=8).map(|run| (run * period, (period / 4).min(300), 450.0)), 9 * period);
        let mut run = start(&trace, &slow_to_start());
        assert!(late_in(&mut run, 4 * period - 1) > 0.0);
        assert_eq!(late_in(&mut run, period + period / 2), 0.0, "every {period} s");
        run.restart_operator();
        assert_eq!(late_in(&mut run, period), 0.0, "every {period} s, after a restart");
        run.replace_scaler();
        assert_eq!(late_in(&mut run, period), 0.0, "every {period} s, with a new scaler");
        let rise = run.decision().unwrap().outlook.rise.clone().unwrap();
        assert!(
            rise.at.0.abs_diff(secs(8 * period)) <= secs(20) && (rise.rate / 450.0 - 1.0).abs() < 0.1,
            "{rise:?}"
        );
        assert!(period < HOUR || run.replicas() == 1);
    }
}

#[test]
fn jitter_a_drifting_height_and_a_skipped_run_are_met_and_an_ended_pattern_is_dropped() {
    let mut random = Rng::with_seed(4);
    let runs = (1..=16)
        .filter(|&run| run != 9)
        .map(|run| (run * 1800 + random.u32(..90), 300, 280.0 + 12.0 * f64::from(run)));
    let trace = jobs(30.0, runs, 30 * 1800);
    let mut run = start(&trace, &slow_to_start());
    run.counts_in(5 * 1800 - 300);
    assert_eq!(late_in(&mut run, 12 * 1800), 0.0);
    run.counts_in(3 * 1800);
    assert_eq!((run.counts_in(10 * 1800), run.replicas()), (vec![], 1));
    assert_eq!(run.decision().unwrap().outlook, Default::default());
}

#[test]
fn a_job_on_weekdays_is_met_after_a_weekend_and_after_the_clocks_change() {
    // From Monday, 1 March 2027. Clocks in North America go forward on the 14th.
    let at = |day: u32| day * DAY + 9 * HOUR - if day > 13 { HOUR } else { 0 };
    let trace = jobs(0.0, (0..16).filter(|day| day % 7 < 5).map(|day| (at(day), 600, 250.0)), 16 * DAY);
    let workload = Workload { partitions: 3, poll_interval: secs(30), ..slow_to_start() };
    let mut run = start(&trace, &workload).starting_at(Time::from_secs(1_803_859_200));
    run.counts_in(3 * DAY);
    assert_eq!(late_in(&mut run, 9 * DAY), 0.0);
    assert_eq!(run.counts_in(2 * DAY), [0; 0], "the second weekend is known to be off");
    assert_eq!(late_in(&mut run, 2 * DAY), 0.0);
}

#[test]
fn a_weekly_job_is_met_on_its_third_run() {
    let trace = jobs(5.0, (0..3).map(|week| (week * 7 * DAY + HOUR, 900, 250.0)), 14 * DAY + 2 * HOUR);
    let workload = Workload { partitions: 3, poll_interval: secs(30), ..slow_to_start() };
    let mut run = start(&trace, &workload);
    assert!(late_in(&mut run, 8 * DAY) > 0.0);
    assert_eq!(late_in(&mut run, 7 * DAY), 0.0);
    assert!(run.pod_hours() < 1.02 * 14.1 * 24.0);
}

#[test]
fn a_sleeping_group_is_woken_for_its_job() {
    let trace = jobs(0.0, (1..=6).map(|run| (run * HOUR, 300, 250.0)), 7 * HOUR);
    let mut run = start_with(&trace, &slow_to_start(), Policy { min_replicas: 0, ..Policy::default() });
    run.counts_in(4 * HOUR - 10 * MINUTE);
    assert_eq!((run.replicas(), run.counts_in(10 * MINUTE)), (0, vec![3]));
    assert_eq!(run.rescales().last().unwrap().why.as_ref().unwrap().reason, Reason::RiseExpected);
    assert_eq!((late_in(&mut run, 150 * MINUTE), run.replicas()), (0.0, 0));
}

#[test]
fn rises_at_random_earn_a_reserve_as_far_as_the_goal_asks_and_one_spike_earns_none() {
    let (mut random, mut at) = (Rng::with_seed(2), 0);
    let spikes = std::iter::repeat_with(|| {
        at += random.u32(900..9000);
        (at, 300, 250.0 + 100.0 * random.f64())
    });
    let spikes: Vec<_> = spikes.take(24).collect();
    let outcome = |spikes: &[(u32, u32, f64)], on_time_percent| {
        let trace = jobs(40.0, spikes.iter().copied(), at + HOUR);
        let mut run = start_with(&trace, &slow_to_start(), Policy { on_time_percent, ..Policy::default() });
        run.counts_in(at / 3);
        run.start_scoring();
        run.counts_in(at);
        (run.report().late_percent, run.decision().unwrap().outlook.reserve.clone())
    };
    let (late, reserve) = outcome(&spikes, 99.0);
    assert!(
        late <= 1.0 && reserve.as_ref().unwrap().why.message.contains("more pods on average"),
        "{late}: {reserve:?}"
    );
    let (late, reserve) = outcome(&spikes, 50.0);
    assert!(late > 3.0 && reserve.is_none(), "{late}: {reserve:?}");
    assert_eq!(outcome(&spikes[..1], 99.0).1, None);
}

fn when_due(goal: u32) -> Policy {
    let behavior = Behavior { wake: Wake::WhenDue, ..Behavior::default() };
    Policy { min_replicas: 0, goal: Goal::MaxDelay(secs(goal)), behavior, ..Policy::default() }
}

#[test]
fn a_trickle_is_done_in_batches_for_a_fifth_of_the_pod_hours() {
    let trace = Trace::steps("trickle", &[(DAY, 5.0)]);
    let workload = Workload { client: Client::Java, ..twelve(1) };
    let ours = start_with(&trace, &workload, when_due(15 * MINUTE)).run(|_| {});
    let keda =
        Simulation::new(&trace, &workload, Scaler::Keda(Keda { lag_threshold: 1000, ..Keda::default() }))
            .unwrap()
            .run(|_| {});
    println!("{} pod-hours against {}, {}% late", ours.pod_hours, keda.pod_hours, ours.late_percent);
    assert!(ours.pod_hours <= keda.pod_hours / 5.0 && ours.late_percent <= 1.0 && ours.diagnoses.is_empty());
}

#[test]
fn it_stays_awake_when_that_is_cheaper_and_wakes_early_for_a_burst() {
    for (rate, goal) in [(5.0, MINUTE), (70.0, 15 * MINUTE)] {
        let trace = level(rate);
        let mut run = start_with(&trace, &twelve(1), when_due(goal));
        let counts = run.counts_in(6 * HOUR);
        assert!(counts.len() <= 2 && run.replicas() == 1 && run.report().late_percent == 0.0, "{counts:?}");
    }
    let trace = level(5.0);
    let mut run = start_with(&trace, &twelve(1), when_due(15 * MINUTE));
    run.counts_in(HOUR);
    while run.counts_in(1) != [0] {}
    run.counts_in(2 * MINUTE);
    run.restart_operator();
    assert_eq!(run.counts_in(MINUTE), [0; 0]);
    run.suffer(Incident::Backlog(200_000.0));
    assert!(matches!(run.counts_in(10)[..], [3..=12]));
    run.counts_in(HOUR);
    assert!(run.report().late_percent == 0.0 && run.delay() < Duration::from_secs(900));
}

#[test]
fn a_rare_high_spike_seldom_makes_a_pattern_of_common_low_ones() {
    let mut fooled = 0;
    for seed in 0..10 {
        let mut random = Rng::with_seed(seed);
        let mut steps = Vec::new();
        while steps.len() < 160 {
            steps.extend([(300 + random.u32(..2400), 20.0), (300, 40.0 / random.f64().max(0.04))]);
        }
        let trace = Trace::steps("spikes", &steps);
        let report = start(&trace, &twelve(1)).run(|_| {});
        let mut reasons = report.rescales.iter().flat_map(|rescale| &rescale.why).map(|why| why.reason);
        fooled += u32::from(reasons.any(|reason| reason == Reason::RiseExpected));
    }
    assert!(fooled <= 2, "{fooled}");
}
