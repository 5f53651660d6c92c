//! The API server: making many objects, and following every Deployment's replicas.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use kube::core::ApiResource;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, from_value, json};
use tokio::process::Command;

use crate::PATIENCE;
use crate::sandbox::run;

const AT_ONCE: usize = 16;

/// Each count that a Deployment was seen with, and when it was first seen.
pub type Timeline = Vec<(Instant, i32)>;

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    /// By namespace and name.
    timelines: Arc<Mutex<HashMap<(String, String), Timeline>>>,
}

impl Cluster {
    pub async fn connect() -> Result<Self> {
        let cluster = Self { client: Client::try_default().await?, timelines: Arc::default() };
        let (timelines, deployments) = (cluster.timelines.clone(), cluster.deployments());
        tokio::spawn(deployments.for_each(move |deployment| {
            let key = (deployment.namespace().unwrap_or_default(), deployment.name_any());
            let (mut timelines, replicas) = (timelines.lock().unwrap(), replicas(&deployment));
            let timeline = timelines.entry(key).or_default();
            if timeline.last().is_none_or(|&(_, last)| last != replicas) {
                timeline.push((Instant::now(), replicas));
            }
            std::future::ready(())
        }));
        Ok(cluster)
    }

    /// From now on each Deployment's status says that all the pods that it asks for are ready.
    pub fn pretend_pods(&self) {
        let client = self.client.clone();
        tokio::spawn(self.deployments().for_each_concurrent(AT_ONCE, move |deployment| {
            let api =
                Api::<Deployment>::namespaced(client.clone(), &deployment.namespace().unwrap_or_default());
            async move {
                let (count, generation) = (replicas(&deployment), deployment.metadata.generation);
                if deployment.status.as_ref().and_then(|status| status.observed_generation) == generation {
                    return;
                }
                let status = json!({"status": {
                    "observedGeneration": generation, "replicas": count, "updatedReplicas": count,
                    "readyReplicas": count, "availableReplicas": count,
                }});
                let (name, params) = (deployment.name_any(), PatchParams::default());
                if let Err(error) = api.patch_status(&name, &params, &Patch::Merge(status)).await {
                    eprintln!("could not make the pods of {name} ready: {error}");
                }
            }
        }));
    }

    pub fn timeline(&self, namespace: &str, name: &str) -> Timeline {
        self.timelines.lock().unwrap().get(&(namespace.into(), name.into())).cloned().unwrap_or_default()
    }

    /// How often any Deployment in the namespace has changed its count.
    pub fn rescales(&self, namespace: &str) -> usize {
        let timelines = self.timelines.lock().unwrap();
        timelines.iter().filter(|((of, _), _)| of == namespace).map(|(_, timeline)| timeline.len() - 1).sum()
    }

    pub async fn create_namespace(&self, name: &str) -> Result<()> {
        let namespace: Namespace = from_value(json!({"metadata": {"name": name}}))?;
        Api::all(self.client.clone()).create(&PostParams::default(), &namespace).await?;
        Ok(())
    }

    /// Creates each object, or changes it to this if it exists.
    pub async fn apply(&self, namespace: &str, kind: &ApiResource, objects: Vec<Value>) -> Result<()> {
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, kind);
        let params = PatchParams::apply("benchmark");
        let apply = async |object: Value| {
            let name = object["metadata"]["name"].as_str().context("an object without a name")?;
            api.patch_metadata(name, &params, &Patch::Apply(&object)).await?;
            Ok(())
        };
        stream::iter(objects).map(Ok).try_for_each_concurrent(AT_ONCE, apply).await
    }

    /// Waits until `count` objects have had a true condition of this type.
    pub async fn until_true(
        &self,
        namespace: &str,
        kind: &ApiResource,
        condition: &str,
        count: usize,
    ) -> Result<()> {
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, kind);
        let mut objects = pin!(watcher(api, watcher::Config::default()).default_backoff().applied_objects());
        let mut done = HashSet::new();
        while done.len() < count {
            let next = tokio::time::timeout(PATIENCE, objects.next()).await;
            let stuck = || format!("only {} of {count} in {namespace} became {condition}", done.len());
            let Some(Ok(object)) = next.with_context(stuck)? else { continue };
            let mut conditions = object.data["status"]["conditions"].as_array().into_iter().flatten();
            if conditions.any(|each| each["type"] == condition && each["status"] == "True") {
                done.insert(object.name_any());
            }
        }
        Ok(())
    }

    fn deployments(&self) -> impl futures::Stream<Item = Deployment> + Send + use<> {
        let events = watcher(Api::all(self.client.clone()), watcher::Config::default()).default_backoff();
        events.applied_objects().filter_map(|event| std::future::ready(event.ok()))
    }
}

/// Pods count from the moment that they are asked for.
pub fn pod_seconds(timeline: &Timeline, start: Instant, end: Instant) -> f64 {
    let ends = timeline.iter().skip(1).map(|&(at, _)| at).chain([end]);
    let seconds = |from: Instant, to: Instant| (to.clamp(start, end) - from.clamp(start, end)).as_secs_f64();
    timeline.iter().zip(ends).map(|(&(from, pods), to)| f64::from(pods) * seconds(from, to)).sum()
}

fn replicas(deployment: &Deployment) -> i32 {
    deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or_default()
}

/// The writes that the API server has served, by resource.
pub async fn api_writes() -> Result<BTreeMap<String, f64>> {
    let metrics = run(Command::new("kubectl").args(["get", "--raw", "/metrics"])).await?;
    let mut writes = BTreeMap::new();
    for line in metrics.lines().filter(|line| line.starts_with("apiserver_request_total{")) {
        let label = |name: &str| line.split(&format!(",{name}=\"")).nth(1)?.split('"').next();
        if let (Some("POST" | "PUT" | "PATCH" | "APPLY" | "DELETE"), Some(resource), Some((_, count))) =
            (label("verb"), label("resource"), line.rsplit_once(' '))
        {
            *writes.entry(resource.to_owned()).or_default() += count.parse::<f64>()?;
        }
    }
    Ok(writes)
}
