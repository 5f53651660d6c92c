//! The fixed suite: four workloads for each trace, and three scalers on each.

use std::time::Duration;

use cgscaler::simulate::{Client, Keda, Skew, Trace, Workload};

use crate::contest::{PEAK_LOAD, Run};

/// Each trace is cut to this length.
pub const LENGTH: Duration = Duration::from_secs(48 * 3600);

pub fn runs(trace: &Trace, client: Client) -> Vec<Run> {
    let mut runs = Vec::new();
    for (load, skew) in [("even", Skew::Even), ("zipf", Skew::Zipf(0.5))] {
        for commits in [1, 5] {
            let commit_interval = Duration::from_secs(commits);
            let workload = Workload { skew: skew.clone(), client, commit_interval, ..Workload::default() };
            runs.push(Run {
                label: format!("{} {load} {commits}s", trace.name()),
                trace: trace.clone().with_peak(workload.rate_at(PEAK_LOAD)),
                workload,
            });
        }
    }
    runs
}

/// KEDA's 160 settings. The cheapest come first, so that the others can be dropped early.
pub fn settings() -> impl Iterator<Item = Keda> {
    [300, 900, 1800, 3600].into_iter().flat_map(|window| {
        (0..20).rev().flat_map(move |step| {
            [false, true].map(|even_distribution| Keda {
                lag_threshold: (100.0 * 1.25_f64.powi(step)).round() as u64,
                even_distribution,
                window: Duration::from_secs(window),
                ..Keda::default()
            })
        })
    })
}
