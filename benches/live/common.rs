//! Waiting and reporting, for each benchmark that runs on real servers.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The longest wait for anything that should come.
pub const PATIENCE: Duration = Duration::from_secs(600);

pub fn write(path: &Path, figures: &Value) -> Result<()> {
    fs::write(path, format!("{figures:#}\n")).with_context(|| format!("could not write {}", path.display()))
}

pub fn say(news: &str) {
    eprintln!("{} {news}", k8s_openapi::jiff::Timestamp::now().strftime("%T"));
}

pub async fn until(what: &str, mut done: impl FnMut() -> bool) -> Result<()> {
    let start = Instant::now();
    while !done() {
        ensure!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    Ok(())
}

/// To four significant digits.
pub fn round(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}
