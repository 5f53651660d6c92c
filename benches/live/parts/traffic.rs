//! Real consumers under changing traffic. Each topic is read by one group for each scaler, so all scalers
//! meet the very same records.

use std::slice;
use std::time::{Duration, Instant};

use anyhow::Result;
use cgscaler::simulate::{Keda, Scaler};
use futures::future::try_join_all;
use harness::kafka::Kafka;
use harness::kubernetes::Namespace;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, sleep_until};

use crate::cluster::{Cluster, Timeline, pod_seconds};
use crate::contender::{Contender, Group, Rule, Settings};
use crate::meter::load_average;
use crate::pods::Pods;
use crate::workloads::{LATE_AFTER, MINUTES, WORKLOADS, Workload};
use crate::{Sandbox, flow, round, say, until};

const MINUTE: Duration = Duration::from_secs(60);

/// One workload under one scaler.
struct Run<'a> {
    contender: &'a Contender,
    /// The index of its workload.
    workload: usize,
    group: Group,
    scaler: Scaler,
    pods: Pods,
}

#[derive(Default)]
struct Outcome {
    pod_hours: f64,
    predicted_pod_hours: f64,
    messages: usize,
    late: usize,
    rescales: usize,
}

pub async fn run(sandbox: &Sandbox) -> Result<Value> {
    let (cluster, kafka) = (Cluster::connect().await?, Kafka::sandbox()?);
    let mut rules = vec![("cgscaler", Rule::Cgscaler)];
    if sandbox.start_keda().await?.is_some() {
        rules.extend([("keda-default", Rule::Keda), ("keda-tuned", Rule::Keda)]);
    }
    let contender = |(name, rule)| Contender { name, rule, brokers: vec![kafka.bootstrap().into()] };
    let contenders: Vec<_> = rules.into_iter().map(contender).collect();
    for workload in &WORKLOADS {
        kafka.create_topic(workload.name, workload.partitions).await?;
    }
    let (mut runs, mut namespaces) = (Vec::new(), Vec::new());
    for contender in &contenders {
        cluster.create_namespace(contender.name).await?;
        let namespace = Namespace { name: contender.name.into(), client: cluster.client.clone() };
        for workload in 0..WORKLOADS.len() {
            runs.push(Run::start(contender, workload, &namespace, &kafka).await?);
        }
        namespaces.push(namespace);
    }
    sandbox.start_operator("cgscaler", 8000)?;
    let joined = |run: &Run| run.pods.partitions_held() == WORKLOADS[run.workload].partitions as usize;
    until("the consumers to join", || runs.iter().all(joined)).await?;
    for run in &runs {
        run.contender.scale(&cluster, slice::from_ref(&run.group), run.settings()).await?;
    }
    for contender in &contenders {
        contender.until_reading(&cluster, WORKLOADS.len()).await?;
    }

    say(&format!("traffic flows for {MINUTES} minutes"));
    let start = Instant::now();
    let end = start + MINUTE * MINUTES as u32;
    let flows = WORKLOADS.each_ref().map(|workload| {
        let broker = kafka.bootstrap().to_owned();
        spawn_blocking(move || flow::send(workload, broker, start))
    });
    let mut load = 0.0;
    for minute in 1..=MINUTES as u32 {
        sleep_until((start + MINUTE * minute).into()).await;
        load += load_average()? / MINUTES as f64;
    }
    let sent: Vec<_> = try_join_all(flows).await?.into_iter().collect::<Result<_>>()?;
    let stall = sent.iter().map(|sent| sent.longest_stall).max().unwrap_or_default();
    // What is still waiting after this is late, whenever it is handled.
    sleep(LATE_AFTER).await;

    let mut figures = json!({"minutes": MINUTES, "load_average": round(load), "longest_stall_seconds": round(stall.as_secs_f64())});
    for contender in &contenders {
        let mut total = Outcome::default();
        for run in runs.iter().filter(|run| run.contender.name == contender.name) {
            let timeline = cluster.timeline(contender.name, &run.group.name);
            let (outcome, details) = run.outcome(&timeline, start, end, sent[run.workload].records)?;
            figures[WORKLOADS[run.workload].name][contender.name] = details;
            total.add(&outcome);
        }
        figures["total"][contender.name] = total.figures();
    }
    Ok(figures)
}

impl<'a> Run<'a> {
    async fn start(
        contender: &'a Contender,
        index: usize,
        namespace: &Namespace,
        kafka: &Kafka,
    ) -> Result<Self> {
        let workload @ Workload { name, partitions, .. } = &WORKLOADS[index];
        let group = Group { name: format!("{name}-{}", contender.name), topic: (*name).into() };
        kafka.set_commits(&group.name, name, &vec![0; *partitions as usize]).await?;
        let scaler = match contender.name {
            "cgscaler" => Scaler::default(),
            "keda-tuned" => Scaler::Keda(workload.tuned_keda()?),
            _ => Scaler::Keda(Keda::default()),
        };
        let pods =
            Pods::run(namespace, kafka, workload.consumer(&group.name), workload.first_replicas()?).await?;
        Ok(Self { contender, workload: index, group, scaler, pods })
    }

    fn settings(&self) -> Settings {
        let Scaler::Keda(Keda { lag_threshold, even_distribution, .. }) = self.scaler else {
            return Settings::default();
        };
        Settings { lag_threshold: Some(lag_threshold), even_distribution, sleep_after: None }
    }

    fn outcome(
        &self,
        timeline: &Timeline,
        start: Instant,
        end: Instant,
        sent: usize,
    ) -> Result<(Outcome, Value)> {
        let second = |at: Instant| (at.clamp(start, end) - start).as_secs_f64();
        let counts: Vec<_> = timeline.iter().filter(|(at, _)| *at < end).collect();
        let (delays, predicted) =
            (self.pods.delays(), WORKLOADS[self.workload].predict(self.scaler.clone())?);
        let outcome = Outcome {
            pod_hours: pod_seconds(timeline, start, end) / 3600.0,
            predicted_pod_hours: predicted.pod_hours,
            messages: sent,
            late: sent.saturating_sub(delays.partition_point(|&delay| delay <= LATE_AFTER)),
            rescales: counts.len() - 1,
        };

        let mut details = outcome.figures();
        let delay = |share: f64| delays.get((sent as f64 * share) as usize).map(|it| round(it.as_secs_f64()));
        details["median_delay_seconds"] = json!(delay(0.5));
        details["p99_delay_seconds"] = json!(delay(0.99));
        details["floor_pod_hours"] = json!(round(predicted.floor_pod_hours));
        details["predicted_late_percent"] = json!(round(predicted.late_percent));
        details["predicted_rescales"] = json!(predicted.rescales.len());
        let steps: Vec<_> = counts.iter().map(|(at, pods)| format!("{:.0}s {pods}", second(*at))).collect();
        details["replicas"] = json!(steps.join(", "));
        let steps: Vec<_> =
            predicted.rescales.iter().map(|it| format!("{}s {}", it.at.as_secs(), it.to)).collect();
        details["predicted_replicas"] = json!(steps.join(", "));
        if let Settings { lag_threshold: Some(threshold), even_distribution, .. } = self.settings() {
            details["lag_threshold"] = json!(threshold);
            details["even_distribution"] = json!(even_distribution);
        }
        Ok((outcome, details))
    }
}

impl Outcome {
    fn add(&mut self, other: &Self) {
        self.pod_hours += other.pod_hours;
        self.predicted_pod_hours += other.predicted_pod_hours;
        self.messages += other.messages;
        self.late += other.late;
        self.rescales += other.rescales;
    }

    fn figures(&self) -> Value {
        json!({
            "pod_hours": round(self.pod_hours),
            "predicted_pod_hours": round(self.predicted_pod_hours),
            "messages": self.messages,
            "late_percent": round(100.0 * self.late as f64 / self.messages as f64),
            "rescales": self.rescales,
        })
    }
}
