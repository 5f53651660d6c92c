//! The two-week suite: four workloads for each trace, tuned on the first week and scored on the second.

use std::time::Duration;

use cgscaler::simulate::{Client, Keda, Report, Scaler, Simulation, Skew, Trace, Workload};

use crate::contest::{PEAK_LOAD, Run};

pub const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

pub fn runs(trace: &Trace) -> Vec<Run> {
    let mut runs = Vec::new();
    for (load, skew) in [("even", Skew::Even), ("zipf", Skew::Zipf(0.5))] {
        for seconds in [45, 120] {
            let (client, startup) = (Client::Java, Duration::from_secs(seconds));
            let workload = Workload { skew: skew.clone(), client, startup, ..Workload::default() };
            runs.push(Run {
                label: format!("{} {load} {seconds}s", trace.name()),
                trace: trace.window(Duration::ZERO, 2 * WEEK).with_peak(workload.rate_at(PEAK_LOAD)),
                workload,
            });
        }
    }
    runs
}

/// Runs through both weeks, and reports the second.
pub fn second_week(run: &Run, scaler: Scaler) -> Report {
    let mut simulation: Simulation = run.start(scaler);
    simulation.advance(WEEK);
    simulation.start_scoring();
    simulation.run(|_| {})
}

/// What a careful engineer could set after the first week.
pub fn tuning(run: &Run) -> Keda {
    let first = Run { trace: run.trace.window(Duration::ZERO, WEEK), ..run.clone() };
    let settings = [1, 2, 3, 4, 6, 8, 12].into_iter().flat_map(|min_replicas| {
        (0..7).rev().flat_map(move |step| {
            [(300, false), (300, true), (1800, false), (1800, true)].map(|(window, even_distribution)| Keda {
                lag_threshold: 100 << step,
                even_distribution,
                window: Duration::from_secs(window),
                min_replicas,
                ..Keda::default()
            })
        })
    });
    first.best_of(settings).0
}
