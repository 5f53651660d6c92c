//! What the suites in the simulator share: reading traces, tuning KEDA, and writing the results.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use cgscaler::simulate::{Keda, Report, Scaler, Simulation, Trace, Workload};
use serde_json::{Value, json};

/// In the busiest minute, the hottest partition needs this share of a pod.
pub const PEAK_LOAD: f64 = 0.8;
/// KEDA is tuned to leave no more than this late.
pub const ALLOWED_LATE_PERCENT: f64 = 1.0;

#[derive(Clone)]
pub struct Run {
    pub label: String,
    pub trace: Trace,
    pub workload: Workload,
}

pub struct Outcome {
    pub label: String,
    pub cgscaler: Report,
    pub shipped: Option<Report>,
    pub tuned: Report,
    pub tuning: Keda,
}

/// `cargo test --all-targets` starts benchmarks too, unoptimised and without this flag.
pub fn is_asked_for() -> bool {
    std::env::args().any(|arg| arg == "--bench")
}

pub fn setting(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub fn read_folder(folder: &Path) -> Result<Vec<Trace>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths: Vec<PathBuf> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")));
    paths.sort();
    ensure!(!paths.is_empty(), "{} has no .csv file", folder.display());
    paths.iter().map(|path| Ok(Trace::read(path)?)).collect()
}

impl Run {
    pub fn start(&self, scaler: Scaler) -> Simulation<'_> {
        Simulation::new(&self.trace, &self.workload, scaler).expect("the suite's workloads are valid")
    }

    /// The cheapest setting that leaves few enough late, or else the least late.
    pub fn best_of(&self, settings: impl Iterator<Item = Keda>) -> (Keda, Report) {
        let rank = |report: &Report| (report.late_percent.max(ALLOWED_LATE_PERCENT), report.pod_hours);
        let (length, messages) = (self.trace.duration().as_secs_f64(), self.trace.messages());
        let mut best: Option<(Keda, Report)> = None;
        for keda in settings {
            let to_beat = best.as_ref().map_or((100.0, f64::INFINITY), |(_, report)| rank(report));
            let (mut simulation, mut done) = (self.start(Scaler::Keda(keda)), 0.0);
            // Both counts only grow, and the rest takes pods too, so most settings are seen to lose early.
            let has_lost = |simulation: &Simulation, done: f64| {
                let unhandled = self.trace.rate(done, length) * (length - done) - messages / 100.0;
                let least = (unhandled / self.workload.pod_capacity)
                    .max(f64::from(keda.min_replicas) * (length - done));
                100.0 * simulation.late_messages() / messages > to_beat.0
                    || (to_beat.0 <= ALLOWED_LATE_PERCENT
                        && simulation.pod_hours() + least / 3600.0 >= to_beat.1)
            };
            while !simulation.is_over() && !has_lost(&simulation, done) {
                simulation.advance(Duration::from_secs(600));
                done += 600.0;
            }
            let report = simulation.is_over().then(|| simulation.report());
            best = report.filter(|report| rank(report) < to_beat).map(|report| (keda, report)).or(best);
        }
        best.expect("the first setting has nothing to beat")
    }
}

/// Uses every core, and prints each outcome as it comes.
pub fn run_all(runs: &[Run], judge: impl Fn(&Run) -> Outcome + Sync) -> Vec<Outcome> {
    println!("{:<36} {:<28} pod-hours  × floor   late %  median s  p99 s  rescales", "run", "scaler");
    let (queue, done) = (Mutex::new(runs.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(run) = next() {
                    let outcome = judge(run);
                    print!("{}", outcome.lines());
                    done.lock().unwrap().push(outcome);
                }
            });
        }
    });
    let mut outcomes = done.into_inner().unwrap();
    outcomes.sort_by(|a, b| a.label.cmp(&b.label));
    outcomes
}

/// The geometric mean; `None` of nothing.
pub fn mean(ratios: impl Iterator<Item = f64>) -> Option<f64> {
    let logs: Vec<f64> = ratios.map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

/// Prints the summary, and writes it with every run into `target/bench`.
pub fn write(name: &str, mut summary: Value, outcomes: &[Outcome]) -> Result<()> {
    println!("{summary:#}");
    summary["runs"] = outcomes.iter().map(Outcome::json).collect();
    let path = format!("target/bench/{name}.json");
    fs::create_dir_all("target/bench")?;
    fs::write(&path, format!("{summary:#}\n")).with_context(|| path.clone())?;
    println!("wrote {path}");
    Ok(())
}

impl Outcome {
    pub fn pods_ratio(&self) -> f64 {
        self.cgscaler.pod_hours / self.tuned.pod_hours
    }

    /// A run without a rescale counts as one, or it would make the whole mean zero.
    pub fn rescales_ratio(&self) -> f64 {
        self.cgscaler.rescales.len().max(1) as f64 / self.tuned.rescales.len().max(1) as f64
    }

    fn lines(&self) -> String {
        let Keda { lag_threshold, even_distribution, window, min_replicas, .. } = self.tuning;
        let even = if even_distribution { " even" } else { "" };
        let tuned = format!("KEDA {lag_threshold} {}s min {min_replicas}{even}", window.as_secs());
        let line = |(scaler, report): (&str, Option<&Report>)| {
            report.map(|report| {
                format!(
                    "{:<36} {scaler:<28} {:>9.1} {:>8.2} {:>8.3} {:>9} {:>6} {:>9}\n",
                    self.label,
                    report.pod_hours,
                    report.pod_hours / report.floor_pod_hours,
                    report.late_percent,
                    report.median_delay.as_secs(),
                    report.p99_delay.as_secs(),
                    report.rescales.len(),
                )
            })
        };
        let rows = [
            ("cgscaler", Some(&self.cgscaler)),
            ("KEDA as shipped", self.shipped.as_ref()),
            (&tuned, Some(&self.tuned)),
        ];
        rows.into_iter().filter_map(line).collect()
    }

    fn json(&self) -> Value {
        let figures = |report: &Report| {
            json!({
                "pod_hours": report.pod_hours,
                "late_percent": report.late_percent,
                "median_delay_seconds": report.median_delay.as_secs(),
                "p99_delay_seconds": report.p99_delay.as_secs(),
                "rescales": report.rescales.len(),
            })
        };
        json!({
            "run": self.label,
            "floor_pod_hours": self.cgscaler.floor_pod_hours,
            "cgscaler": figures(&self.cgscaler),
            "keda_default": self.shipped.as_ref().map(figures),
            "keda_tuned": figures(&self.tuned),
            "keda_tuned_settings": {
                "lag_threshold": self.tuning.lag_threshold,
                "even_distribution": self.tuning.even_distribution,
                "window_seconds": self.tuning.window.as_secs(),
                "min_replicas": self.tuning.min_replicas,
            },
        })
    }
}
