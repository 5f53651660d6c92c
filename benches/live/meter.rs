//! What processes cost over a stretch of time.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use harness::kafka::readers::with_children;
use serde_json::{Value, json};

use crate::brokers::Brokers;
use crate::cluster::api_writes;
use crate::round;

/// `USER_HZ`, which Linux fixes for all programs.
const TICKS_A_SECOND: f64 = 100.0;
const SAMPLES: u32 = 30;

/// Processes that are counted together, with their children. Their name is also that of their listener, if they have one.
pub struct Subject {
    pub name: &'static str,
    pub pids: Vec<u32>,
    pub reads_kafka: bool,
}

impl Subject {
    pub fn scaler(name: &'static str, pids: Vec<u32>) -> Self {
        Self { name, pids, reads_kafka: true }
    }

    /// The sum of the most that each process has had resident.
    pub fn peak_mib(&self) -> Result<f64> {
        Ok(round(self.status("VmHWM")? / 1024.0))
    }

    fn sum(&self, file: &str, parse: impl Fn(&str) -> Option<f64>) -> Result<f64> {
        let of = |pid| parse(&fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?);
        let all = self.pids.iter().flat_map(|&pid| with_children(pid));
        all.map(of).sum::<Option<f64>>().with_context(|| format!("{} has ended", self.name))
    }

    fn status(&self, field: &str) -> Result<f64> {
        self.sum("status", |text| {
            text.lines().find(|line| line.starts_with(field))?.split_whitespace().nth(1)?.parse().ok()
        })
    }

    fn cpu_seconds(&self) -> Result<f64> {
        self.sum("stat", |text| {
            // Its own, then those of its children that have ended.
            let user_and_system = text.rsplit_once(')')?.1.split_whitespace().skip(11).take(4);
            user_and_system.map(|ticks| Some(ticks.parse::<f64>().ok()? / TICKS_A_SECOND)).sum()
        })
    }

    /// CPU seconds, requests and bytes so far.
    fn totals(&self, brokers: &Brokers) -> Result<[f64; 3]> {
        let counts = self.reads_kafka.then(|| brokers.counts(self.name)).transpose()?;
        Ok([self.cpu_seconds()?, counts.map_or(0.0, |c| c.requests), counts.map_or(0.0, |c| c.bytes)])
    }
}

/// Measures all the subjects over the same `window`. Memory is the mean of samples.
pub async fn measure(subjects: &[Subject], brokers: &Brokers, window: Duration) -> Result<Value> {
    let totals = || subjects.iter().map(|subject| subject.totals(brokers)).collect::<Result<Vec<_>>>();
    let (writes_before, before, start) = (api_writes().await?, totals()?, Instant::now());
    let mut resident = vec![0.0; subjects.len()];
    for sample in 1..=SAMPLES {
        tokio::time::sleep_until((start + window * sample / SAMPLES).into()).await;
        for (sum, subject) in resident.iter_mut().zip(subjects) {
            *sum += subject.status("VmRSS")?;
        }
    }
    let (after, minutes) = (totals()?, start.elapsed().as_secs_f64() / 60.0);

    let mut figures = json!({"load_average": load_average()?});
    for (index, subject) in subjects.iter().enumerate() {
        let [cpu, requests, bytes] = [0, 1, 2].map(|of| (after[index][of] - before[index][of]) / minutes);
        let own = &mut figures[subject.name];
        own["memory_mib"] = json!(round(resident[index] / f64::from(SAMPLES) / 1024.0));
        own["peak_memory_mib"] = json!(subject.peak_mib()?);
        own["cpu_millicores"] = json!(round(cpu / 60.0 * 1000.0));
        own["threads"] = json!(subject.status("Threads")?);
        if subject.reads_kafka {
            own["connections"] = json!(brokers.counts(subject.name)?.connections);
            own["requests_a_minute"] = json!(requests.round());
            own["kib_a_minute"] = json!(round(bytes / 1024.0));
        }
    }
    let writes = api_writes().await?;
    let minutes = start.elapsed().as_secs_f64() / 60.0;
    for (resource, total) in writes {
        let count = total - writes_before.get(&resource).unwrap_or(&0.0);
        if count > 0.0 {
            figures["api_writes_a_minute"][resource] = json!(round(count / minutes));
        }
    }
    Ok(figures)
}

/// Of the whole machine, over the last minute.
pub fn load_average() -> Result<f64> {
    Ok(fs::read_to_string("/proc/loadavg")?.split(' ').next().unwrap_or_default().parse()?)
}
