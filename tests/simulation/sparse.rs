//! Members that get few records each: slow jobs, and quick ones that only look slow.

use simulation::scaling::Reason;
use simulation::simulate::{Client, Commits, Incident, Trace, Workload};

use crate::scenario::*;

fn at_random(length: f64, spread: f64) -> Workload {
    Workload { random_arrivals: true, grace_period: secs(5 * MINUTE), ..jobs_of(length, spread) }
}

#[test]
fn the_wait_for_a_timers_commit_is_not_taken_for_a_job() {
    for (interval, rate) in [(15, 0.3), (30, 0.3), (60, 0.6)] {
        for seed in 0..4 {
            let trace = level(rate);
            let workload = Workload { commit_interval: secs(interval), seed, ..at_random(0.5, 0.5) };
            let mut run = start(&trace, &workload);
            run.counts_in(20 * MINUTE);
            run.suffer(Incident::Outage(true));
            run.counts_in(3 * MINUTE);
            run.suffer(Incident::Outage(false));
            run.counts_in(HOUR);
            assert_eq!((run.replicas(), run.counts_in(HOUR)), (1, vec![]), "{interval} s, seed {seed}");
        }
    }
}

#[test]
fn one_slow_record_among_quick_ones_is_no_speed() {
    let trace = level(0.05);
    for seed in 0..8 {
        let mut run = start(&trace, &Workload { seed, ..at_random(0.1, 0.5) });
        for _ in 0..20 {
            run.counts_in(10 * MINUTE);
            run.suffer(Incident::Outage(true));
            run.counts_in(20);
            run.suffer(Incident::Outage(false));
            run.counts_in(MINUTE);
            assert!(run.learned().capacity.is_none_or(|speed| speed > 0.1), "seed {seed}");
        }
    }
}

#[test]
fn steady_slow_jobs_are_on_time_and_are_no_standing_delay() {
    for (length, spread, rate) in [(15.0, 0.6, 0.1), (20.0, 0.2, 0.075), (50.0, 0.2, 0.02), (50.0, 0.6, 0.02)]
    {
        for seed in 0..4 {
            let trace = level(rate);
            let mut run = start(&trace, &Workload { seed, ..at_random(length, spread) });
            let rescales = run.counts_in(12 * HOUR).len();
            assert!(rescales < 8 * 12, "{length} s, seed {seed}: {rescales}");
            assert!(run.report().late_percent < 5.0, "{length} s, seed {seed}: {:?}", run.report());
            assert!(!run.ever_diagnosed().contains(&Reason::StandingDelay), "{length} s, seed {seed}");
        }
    }
}

#[test]
fn jobs_that_are_committed_as_they_begin_get_their_pods() {
    let trace = Trace::steps("jobs", &[(4 * HOUR, 1.0 / 15.0)]);
    for seed in 0..4 {
        let begun =
            Workload { commits: Commits::AsBegun, client: Client::Java, seed, ..at_random(30.0, 0.6) };
        let report = start(&trace, &begun).run(|_| {});
        assert!(
            report.late_percent < 10.0 && report.pod_hours < 4.0 * 9.0,
            "seed {seed}: {} {}",
            report.late_percent,
            report.pod_hours
        );
    }
}
