//! Sets the runs side by side, and the headline figures beside their limits.

use serde_json::{Map, Value, json};

use crate::round;

/// Prints a table, and returns all of clients.json. A headline figure is null unless every run has its parts.
pub fn summarize(runs: Map<String, Value>) -> Value {
    let columns = ["late_percent", "pod_hours", "rescales", "repeated_messages"];
    let heads = ["late %", "pod-hours", "rescales", "repeated"].map(|head| format!("{head:>18}")).concat();
    println!("{:<26}{heads}  unseen", "cgscaler / KEDA");
    for (name, run) in &runs {
        let cells = columns
            .map(|key| format!("{:>18}", format!("{} / {}", run["cgscaler"][key], run["keda-default"][key])));
        println!("{name:<26}{}  {}", cells.concat(), run["cgscaler"]["unseen_late_seconds"]);
    }

    let each = |path: &str| runs.values().map(|run| run.pointer(path)?.as_f64()).collect::<Option<Vec<_>>>();
    let worst = |values: Vec<f64>| values.into_iter().reduce(f64::max);
    let total = |path| each(path).map(|values| values.iter().sum::<f64>());
    let excess = each("/cgscaler/late_percent").zip(each("/keda-default/late_percent"));
    let excess =
        excess.map(|(ours, theirs)| ours.iter().zip(theirs).map(|(ours, theirs)| ours - theirs).collect());
    let pods = total("/cgscaler/pod_hours").zip(total("/keda-default/pod_hours"));
    let headlines = [
        ("worst_late_excess", 5.0, excess.and_then(worst)),
        ("pods_vs_keda_default", 0.7, pods.map(|(ours, theirs)| ours / theirs)),
        ("unseen_late_seconds", 15.0, each("/cgscaler/unseen_late_seconds").and_then(worst)),
        // Beyond this the machine was too busy for the traffic to count.
        ("traffic_stall_seconds", 10.0, each("/longest_stall_seconds").and_then(worst)),
    ];
    let mut figures = json!({"runs": runs});
    for (key, most, value) in headlines {
        figures[key] = json!(value.map(round));
        let verdict = value.map_or("not measured", |value| if value <= most { "met" } else { "MISSED" });
        println!("{key:<26}{:>8}   at most {most:<5} {verdict}", figures[key].to_string());
    }
    figures
}
