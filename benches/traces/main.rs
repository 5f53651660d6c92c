//! Compares cgscaler with KEDA on a folder of traces, or on synthetic shapes. See docs/benchmarks.md.

mod contest;
mod suite;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cgscaler::simulate::{Client, Keda, SHAPES, Scaler};
use clap::ValueEnum;
use contest::{Outcome, Run, mean, setting};
use serde_json::json;

fn main() -> Result<()> {
    if !contest::is_asked_for() {
        return Ok(());
    }
    let skip = setting("SKIP_HOURS").map_or(Ok(0), |hours| hours.to_string_lossy().parse::<u32>());
    let skip = Duration::from_secs(u64::from(skip.context("SKIP_HOURS must be a whole number")?) * 3600);
    let client =
        setting("CLIENT").map_or(Ok(Client::Ideal), |name| Client::from_str(&name.to_string_lossy(), true));
    let client = client.ok().context("CLIENT must be java, librdkafka, sarama or ideal")?;
    let traces = match setting("TRACES") {
        Some(folder) => contest::read_folder(Path::new(&folder))?,
        None => SHAPES.iter().map(|shape| shape.trace(1.0, 0)).collect(),
    };
    let mut runs = Vec::new();
    for trace in traces {
        match trace.window(skip, suite::LENGTH) {
            window if window.messages() > 0.0 => runs.extend(suite::runs(&window, client)),
            _ => println!("{} is left out: it has no traffic in the hours that are run", trace.name()),
        }
    }
    ensure!(!runs.is_empty(), "there is no trace to run");

    let outcomes = contest::run_all(&runs, |run: &Run| {
        let (tuning, tuned) = run.best_of(suite::settings());
        let [cgscaler, shipped] =
            [Scaler::default(), Scaler::Keda(Keda::default())].map(|scaler| run.start(scaler).run(|_| {}));
        Outcome { label: run.label.clone(), cgscaler, shipped: Some(shipped), tuned, tuning }
    });
    let runs = || outcomes.iter();
    let summary = json!({
        "worst_late_percent": runs().map(|run| run.cgscaler.late_percent).fold(0.0, f64::max),
        "pods_vs_keda_default": mean(runs().filter_map(|run| Some(run.cgscaler.pod_hours / run.shipped.as_ref()?.pod_hours))),
        "pods_vs_keda_tuned": mean(runs().map(Outcome::pods_ratio)),
        "rescales_vs_keda_tuned": mean(runs().map(Outcome::rescales_ratio)),
        "pods_vs_floor": mean(runs().map(|run| run.cgscaler.pod_hours / run.cgscaler.floor_pod_hours)),
    });
    contest::write("traces", summary, &outcomes)
}
