use std::fs;

use anyhow::Result;

use crate::{SCALER, cgscaler};

#[tokio::test]
async fn it_runs_the_given_scaler_beside_a_threshold_and_a_fixed_size() -> Result<()> {
    let scaler = format!("{SCALER}  mode: Observe\n  maxReplicas: 5\n  goal: {{onePerPartition: true}}\n");
    let arguments =
        "simulate -f - --shape steady --peak 150 --duration 1h --fixed 3 --lag-threshold 7 -o json";
    let summary = cgscaler(arguments, scaler).await?.ok().json()?;
    let results = summary["results"].as_array().unwrap();
    let found: Vec<_> = results
        .iter()
        .map(|run| (run["scaler"].as_str(), run["podHours"].as_f64().map(f64::round)))
        .collect();
    assert_eq!(
        found,
        [("cgscaler", 5.0), ("lag threshold 7", 5.0), ("fixed at 3", 3.0)].map(|(a, b)| (Some(a), Some(b)))
    );
    assert_eq!(summary["rescales"][0]["reason"], "MaxReplicas");
    Ok(())
}

#[tokio::test]
async fn a_grafana_export_gives_what_a_plain_csv_does() -> Result<()> {
    let plain = "time,rate\n0,100\n600,700\n1200,100\n";
    let grafana = "\u{feff}sep=;\r\n\"Time\";\"orders\"\r\n2025-03-01 10:00:00;100\r\n2025-03-01 10:10:00;700\r\n\
                   2025-03-01 10:20:00;100\r\n";
    let expected = cgscaler("simulate --traffic -", plain).await?.ok();
    expected.says("30m, 540,000 messages, 700/s in the busiest minute").says("fixed at 8 4.0");
    assert_eq!(cgscaler("simulate --traffic -", grafana).await?, expected);
    Ok(())
}

#[tokio::test]
async fn the_plot_draws_every_run_and_keeps_a_name_as_text() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (csv, svg) = (folder.path().join("<b>&.csv"), folder.path().join("plot.svg"));
    fs::write(&csv, "0,100\n600,700\n")?;
    cgscaler(&format!("simulate --traffic {} --plot {}", csv.display(), svg.display()), "").await?.ok();
    let picture = fs::read_to_string(svg)?;
    assert!(
        picture.contains("&lt;b&gt;&amp; traffic") && !picture.contains("<b>") && !picture.contains("NaN")
    );
    assert_eq!(picture.matches("fill=\"none\"").count(), 6, "three runs in two panels");
    Ok(())
}

#[tokio::test]
async fn what_cannot_be_simulated_is_named() -> Result<()> {
    let two = format!("{SCALER}---\n{}", SCALER.replace("name: billing\n", "name: other\n"));
    cgscaler("simulate -f -", &two).await?.failed().says("choose one with --name: billing, other");
    cgscaler("simulate -f - --name other --duration 1m", &two).await?.ok();
    cgscaler("simulate -f -", format!("{SCALER}  minReplicas: -1")).await?.failed().says("spec.minReplicas");
    cgscaler("simulate --partitions 0", "").await?.failed().says("partitions must be from 1");
    cgscaler("simulate --plot scaler.yaml", "").await?.failed().says("end the name with .svg");
    cgscaler("simulate --traffic -", "0,9000\n60,9000").await?.ok().says("warning: no number of such pods");
    Ok(())
}

#[tokio::test]
async fn the_lag_threshold_may_use_as_many_pods_as_the_scaler() -> Result<()> {
    let arguments = "simulate --traffic - --partitions 200 --lag-threshold 10 -o json";
    let summary = cgscaler(arguments, "0,15000\n180,15000").await?.ok().json()?;
    let mean_pods = summary["results"][1]["podHours"].as_f64().unwrap() * 10.0;
    assert!(mean_pods > 150.0, "{summary}");
    Ok(())
}

#[tokio::test]
async fn a_schedule_follows_the_start_of_the_traffic() -> Result<()> {
    let scaler = format!(
        "{SCALER}  schedules: [{{start: 10 8 * * *, end: 0 9 * * *, timeZone: Asia/Tokyo, minReplicas: 7}}]\n"
    );
    let arguments =
        "simulate -f - --shape steady --peak 50 --duration 20m --rescales --start 2027-03-01T08:00+09:00";
    let ran = cgscaler(arguments, scaler).await?.ok();
    ran.says("Schedules: at least 7 pods from \"10 8 * * *\"").says("\n10m").says(" 1 7 Schedule");
    Ok(())
}
