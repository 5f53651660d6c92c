//! Compares cgscaler with tuned KEDA over two weeks, with pods that start slowly. See docs/benchmarks.md.

#[path = "../traces/contest.rs"]
mod contest;
mod suite;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use cgscaler::simulate::{Report, Scaler};
use contest::{ALLOWED_LATE_PERCENT, Outcome, Run};
use serde_json::json;

fn main() -> Result<()> {
    if !contest::is_asked_for() {
        return Ok(());
    }
    let folder = contest::setting("TRACES").context("TRACES must name a folder of two-week traces")?;
    let mut runs = Vec::new();
    for trace in contest::read_folder(Path::new(&folder))? {
        let second = trace.window(suite::WEEK, suite::WEEK);
        ensure!(second.messages() > 0.0, "{} has no traffic in its second week", trace.name());
        runs.extend(suite::runs(&trace));
    }
    let outcomes = contest::run_all(&runs, |run: &Run| {
        let tuning = suite::tuning(run);
        Outcome {
            label: run.label.clone(),
            cgscaler: suite::second_week(run, Scaler::default()),
            shipped: None,
            tuned: suite::second_week(run, Scaler::Keda(tuning)),
            tuning,
        }
    });
    let late = |report: &Report| report.late_percent;
    let excess = |run: &Outcome| late(&run.cgscaler) - late(&run.tuned).max(ALLOWED_LATE_PERCENT);
    let made = outcomes.iter().filter(|run| run.label.starts_with("made_") && run.label.ends_with(" 120s"));
    let summary = json!({
        "worst_late_excess": outcomes.iter().map(excess).reduce(f64::max),
        "pods_vs_keda_tuned": contest::mean(outcomes.iter().map(Outcome::pods_ratio)),
        "rescales_vs_keda_tuned": contest::mean(outcomes.iter().map(Outcome::rescales_ratio)),
        "made_pods_vs_keda_tuned": contest::mean(made.map(Outcome::pods_ratio)),
    });
    contest::write("weeks", summary, &outcomes)
}
