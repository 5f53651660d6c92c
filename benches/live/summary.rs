//! Gathers the parts' figures, and sets the ratios beside their targets.

use serde_json::{Value, json};

use crate::round;

/// A key, the most that it may be, and where cgscaler's and KEDA's figures are: `*` stands for the scaler.
/// A key with two rows takes the worse.
const RATIOS: [(&str, f64, &str, &str); 11] = [
    ("wake_vs_keda", 0.06, "/reaction/wake/*/median_seconds", "keda-default"),
    ("full_size_vs_keda", 1.0 / 20.0, "/reaction/full_size/*/median_seconds", "keda-default"),
    ("memory_vs_keda", 0.033, "/fleet/busy/*/memory_mib", "keda"),
    ("cpu_vs_keda", 0.33, "/fleet/busy/*/cpu_millicores", "keda"),
    ("asleep_cpu_vs_keda", 0.7, "/fleet/asleep/*/cpu_millicores", "keda"),
    ("bytes_vs_keda", 1.0, "/fleet/busy/*/kib_a_minute", "keda"),
    ("bytes_vs_keda", 1.0, "/fleet/idle/*/kib_a_minute", "keda"),
    ("connections_vs_keda", 1.0 / 100.0, "/fleet/busy/*/connections", "keda"),
    ("requests_vs_keda", 1.0 / 2.0, "/fleet/busy/*/requests_a_minute", "keda"),
    ("idle_requests_vs_keda", 1.0 / 8.0, "/fleet/idle/*/requests_a_minute", "keda"),
    ("pods_vs_keda_default", 1.0 / 2.0, "/traffic/total/*/pod_hours", "keda-default"),
];

/// Figures that need no KEDA: what each is, the most that it may be, and where it is.
const LIMITS: [(&str, f64, &str); 5] = [
    // Beyond this the machine was too busy for the traffic to count.
    ("traffic_stall_seconds", 10.0, "/traffic/longest_stall_seconds"),
    ("late_percent", 1.0, "/traffic/total/cgscaler/late_percent"),
    ("wake_seconds_at_1000", 3.0, "/fleet/wake/cgscaler/median_seconds"),
    ("wake_seconds_beside_dead_cluster", 3.0, "/reaction/wake_beside_dead_cluster/cgscaler/median_seconds"),
    ("status_writes_a_minute_at_1000", 1000.0, "/fleet/busy/api_writes_a_minute/consumergroupscalers"),
];

/// Adds the headline figures to the parts' own, and prints them.
pub fn summarize(mut figures: Value) -> Value {
    let at = |path: &str| figures.pointer(path).and_then(Value::as_f64);
    let ratio = |&(_, _, path, keda): &(&str, f64, &str, &str)| {
        Some(round(at(&path.replace('*', "cgscaler"))? / at(&path.replace('*', keda))?))
    };
    let worst = |rows: &[(&'static str, f64, &str, &str)]| {
        (rows[0].0, rows[0].1, rows.iter().filter_map(ratio).reduce(f64::max))
    };
    let ratios: Vec<_> = RATIOS.chunk_by(|a, b| a.0 == b.0).map(worst).collect();
    let limits = LIMITS.map(|(key, most, path)| (key, most, at(path)));
    for (key, most, value) in ratios.into_iter().chain(limits) {
        let Some(value) = value else { continue };
        let verdict = if value <= most { "met" } else { "MISSED" };
        println!("{key:<34} {value:>8}   at most {:<8} {verdict}", round(most));
        figures[key] = json!(value);
    }
    figures
}
