//! Runs all scenarios at once. Each topic is read by one group for each scaler, so both meet the same records.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, slice};

use anyhow::Result;
use futures::future::{select_all, try_join_all};
use harness::kafka::Kafka;
use harness::kubernetes::{Kubelet, Namespace, Workload};
use k8s_openapi::jiff::Timestamp;
use rdkafka::util::current_time_millis;
use serde_json::json;

use crate::cluster::Cluster;
use crate::contender::{Contender, Group, Rule, Settings};
use crate::hosts::{Host, Pod};
use crate::record::{Record, Start};
use crate::samples::Samples;
use crate::sandbox::Sandbox;
use crate::scenarios::{GOAL, Incident, SCORED, STARTUP, Scenario};
use crate::traffic;
use crate::waits::Waits;
use crate::{round, say, until, write};

struct Bench<'a> {
    sandbox: &'a Sandbox,
    cluster: Cluster,
    kafka: Kafka,
    samples: Samples,
    /// By client.
    hosts: BTreeMap<&'static str, Host>,
    contenders: Vec<(Contender, Namespace)>,
}

/// One scenario's consumers under one scaler.
struct Consumers<'a> {
    contender: &'a Contender,
    group: Group,
    deployment: Workload,
    _kubelet: Kubelet<Pod>,
}

/// Leaves each scenario's figures and dumps in a folder of its name under `out`.
pub async fn run(sandbox: &Sandbox, scenarios: &[Scenario], out: &Path) -> Result<()> {
    let (cluster, kafka) = (Cluster::connect().await?, Kafka::sandbox()?);
    let mut rules = vec![("cgscaler", Rule::Cgscaler)];
    rules.extend(sandbox.start_keda().await?.map(|_| ("keda-default", Rule::Keda)));
    let (mut contenders, mut hosts, mut failures) = (Vec::new(), BTreeMap::new(), Vec::new());
    for (name, rule) in rules {
        cluster.create_namespace(name).await?;
        let namespace = Namespace { name: name.into(), client: cluster.client.clone() };
        contenders.push((Contender { name, rule, brokers: vec![kafka.bootstrap().into()] }, namespace));
    }
    for client in scenarios.iter().map(|scenario| scenario.client).collect::<BTreeSet<_>>() {
        let (host, failure) = Host::start(sandbox, client).await?;
        hosts.insert(client, host);
        failures.push(failure);
    }
    let samples = Samples::start(cluster.client.clone(), &kafka)?;
    let bench = Bench { sandbox, cluster, kafka, samples, hosts, contenders };
    tokio::select! {
        done = bench.run(scenarios, out) => done,
        (failure, ..) = select_all(failures) => failure?,
    }
}

impl Bench<'_> {
    async fn run(&self, scenarios: &[Scenario], out: &Path) -> Result<()> {
        let deployed = try_join_all(scenarios.iter().map(|scenario| self.deploy(scenario))).await?;
        self.sandbox.start_operator("cgscaler", 8000)?;
        for Consumers { contender, group, deployment, .. } in deployed.iter().flatten() {
            let joined = || {
                let membership = self.samples.memberships.of(&group.name);
                let now = membership.at(current_time_millis());
                now.is_some_and(|it| it.state == "Stable" && it.members == deployment.replicas() as usize)
            };
            until(&format!("the members of {} to join", group.name), joined).await?;
            contender.scale(&self.cluster, slice::from_ref(group), Settings::default()).await?;
        }
        for (contender, _) in &self.contenders {
            contender.until_reading(&self.cluster, scenarios.len()).await?;
        }

        say(&format!("traffic flows for {} minutes", (SCORED + GOAL).as_secs() / 60));
        let start = Start { instant: Instant::now(), unix_milliseconds: current_time_millis() };
        let runs = scenarios.iter().zip(&deployed);
        try_join_all(runs.map(|(scenario, sides)| self.play(scenario, sides, start, out))).await.map(drop)
    }

    async fn deploy(&self, scenario: &Scenario) -> Result<Vec<Consumers<'_>>> {
        let topics = scenario.topics();
        for (topic, partitions) in &topics {
            self.kafka.create_topic(topic, *partitions).await?;
        }
        let mut sides = Vec::new();
        for (contender, namespace) in &self.contenders {
            let name = format!("{}-{}", scenario.name(), contender.name);
            // As a service that has run before, so that the clients' defaults for a new group play no part.
            for (topic, partitions) in &topics {
                self.kafka.set_commits(&name, topic, &vec![0; *partitions as usize]).await?;
            }
            self.samples.follow_commits(&name, &topics)?;
            let spec = json!({"spec": {
                "replicas": scenario.first_replicas,
                // A pod is Ready at once, and a rollout should wait until it consumes.
                "minReadySeconds": STARTUP.as_secs(),
                "template": {"spec": {"terminationGracePeriodSeconds": scenario.grace_period_seconds()}},
            }});
            let deployment = namespace.workload(&name, spec).await?;
            let names: Vec<_> = topics.iter().map(|(topic, _)| topic.as_str()).collect();
            let (host, group, list) = (self.hosts[scenario.client].clone(), name.clone(), names.join(","));
            let kubelet = namespace.run_pods(&deployment, move |pod| Ok(host.pod(pod, &group, &list)));
            // Given no topic, KEDA reads all that the group has commits on.
            let topic = if let [only] = names[..] { only.into() } else { String::new() };
            sides.push(Consumers { contender, group: Group { name, topic }, deployment, _kubelet: kubelet });
        }
        Ok(sides)
    }

    async fn play(
        &self,
        scenario: &Scenario,
        sides: &[Consumers<'_>],
        start: Start,
        out: &Path,
    ) -> Result<()> {
        let (sent, ()) = tokio::try_join!(
            traffic::send(scenario, &self.kafka, start.instant),
            self.cause_incidents(scenario, sides, start.instant),
        )?;
        let folder = out.join(scenario.name());
        fs::create_dir_all(&folder)?;
        let mut figures = json!({
            "start": Timestamp::from_millisecond(start.unix_milliseconds)?.to_string(),
            "longest_stall_seconds": round(sent.longest_stall.as_secs_f64()),
        });
        for Consumers { contender, group: Group { name, .. }, .. } in sides {
            let began = self.hosts[scenario.client].began(name);
            let record = Record {
                start,
                sent: &sent,
                waits: Waits::new(&sent, &began, scenario.hold)?,
                began,
                replicas: self.cluster.timeline(contender.name, name),
                statuses: self.samples.statuses.of(name),
                memberships: self.samples.memberships.of(name),
                commits: self.samples.commits.of(name),
            };
            record.dump(&folder, contender.name)?;
            figures[contender.name] = record.figures();
        }
        let log = fs::read_to_string(self.sandbox.log("operator-cgscaler"))?;
        let scaler = format!("/{}-cgscaler", scenario.name());
        let lines: String = log.split_inclusive('\n').filter(|line| line.contains(&scaler)).collect();
        fs::write(folder.join("operator.log"), lines)?;
        write(&folder.join("figures.json"), &figures)
    }

    async fn cause_incidents(
        &self,
        scenario: &Scenario,
        sides: &[Consumers<'_>],
        start: Instant,
    ) -> Result<()> {
        for &(second, incident) in scenario.incidents {
            tokio::time::sleep_until((start + Duration::from_secs(second)).into()).await;
            for Consumers { group, deployment, .. } in sides {
                match incident {
                    // It is part of the traffic.
                    Incident::Backlog(_) => {}
                    Incident::Slowdown(factor) => self.hosts[scenario.client].slow_down(&group.name, factor),
                    Incident::Rollout => {
                        let annotations = json!({"kubectl.kubernetes.io/restartedAt": Timestamp::now()});
                        let template = json!({"metadata": {"annotations": annotations}});
                        deployment
                            .patch_as("kubectl-rollout", json!({"spec": {"template": template}}))
                            .await?;
                    }
                }
            }
        }
        Ok(())
    }
}
