//! The cluster's pods, by the workload that owns them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::core::v1::{self as core, ConfigMap, PodSpec, PodStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, ListParams};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::autoscalers::{self, Autoscaler};
use super::hints::Hints;
use super::requests::Requests;
use crate::cli::cluster::{Cluster, ReadError};
use crate::matching::PodIdentity;

const CONFIG_MAPS_AT_ONCE: usize = 8;

/// The kinds that own their pods through a ReplicaSet, which is named after them and the value of this label.
const REPLICA_SET_OWNERS: [(&str, &str, &str); 2] = [
    ("pod-template-hash", "apps/v1", "Deployment"),
    ("rollouts-pod-template-hash", "argoproj.io/v1alpha1", "Rollout"),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadName {
    pub namespace: String,
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

impl WorkloadName {
    /// As kubectl writes it.
    pub fn in_namespace(&self) -> String {
        format!("{}/{}", self.kind.to_lowercase(), self.name)
    }

    /// Whether it is known to have `/scale`.
    pub fn can_scale(&self) -> bool {
        ["Deployment", "StatefulSet", "ReplicaSet", "Rollout"]
            .iter()
            .any(|kind| kind.eq_ignore_ascii_case(&self.kind))
    }
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} in {}", self.in_namespace(), self.namespace)
    }
}

pub struct Workload {
    pub name: WorkloadName,
    /// Indices of [`Inventory::pods`], without those that are being deleted.
    pub pods: Vec<usize>,
    /// From one of its pods.
    pub hints: Hints,
    pub autoscalers: Vec<Autoscaler>,
}

pub struct Pod {
    pub identity: PodIdentity,
    pub workload: usize,
    pub requests: Requests,
}

#[derive(Default)]
pub struct Inventory {
    pub pods: Vec<Pod>,
    pub workloads: Vec<Workload>,
    /// What could not be read.
    pub warnings: Vec<String>,
    /// Every kind of autoscaler could be listed.
    pub sees_autoscalers: bool,
    numbers: HashMap<String, usize>,
}

/// A pod without its `managedFields`, which are most of its size.
#[derive(Deserialize)]
pub struct ListedPod {
    metadata: Metadata,
    spec: PodSpec,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    namespace: String,
    labels: BTreeMap<String, String>,
    owner_references: Vec<OwnerReference>,
    deletion_timestamp: Option<IgnoredAny>,
}

impl Metadata {
    fn workload(&self) -> WorkloadName {
        let owner = self.owner_references.iter().find(|owner| owner.controller == Some(true));
        let direct =
            owner.map_or(("v1", "Pod", &*self.name), |owner| (&owner.api_version, &owner.kind, &owner.name));
        let indirect = REPLICA_SET_OWNERS.into_iter().find_map(|(label, api_version, kind)| {
            let name = direct.2.strip_suffix(self.labels.get(label)?)?.strip_suffix('-')?;
            (direct.1 == "ReplicaSet").then_some((api_version, kind, name))
        });
        let (api_version, kind, name) = indirect.unwrap_or(direct);
        WorkloadName {
            namespace: self.namespace.clone(),
            api_version: api_version.into(),
            kind: kind.into(),
            name: name.into(),
        }
    }
}

impl Inventory {
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        let mut inventory = Self::default();
        let running = ListParams::default().fields("status.phase!=Succeeded,status.phase!=Failed");
        let kind = ApiResource::erase::<core::Pod>(&());
        let (pods, (autoscalers, warnings)) = tokio::join!(
            cluster.list(&kind, running, |pod| inventory.add_pod(pod)),
            autoscalers::read(cluster)
        );
        pods.context("cannot list pods")?;
        autoscalers.into_iter().for_each(|autoscaler| inventory.add_autoscaler(autoscaler));
        Ok(Self { sees_autoscalers: warnings.is_empty(), warnings, ..inventory })
    }

    pub fn add_pod(&mut self, ListedPod { metadata, spec, status }: ListedPod) {
        let workload = self.number(metadata.workload());
        if metadata.deletion_timestamp.is_none() {
            let Workload { pods, hints, .. } = &mut self.workloads[workload];
            if pods.is_empty() {
                *hints = Hints::of(&spec);
            }
            pods.push(self.pods.len());
        }
        self.pods.push(Pod {
            identity: PodIdentity::new(metadata.name, &status),
            workload,
            requests: Requests::of(&spec),
        });
    }

    /// Its target may have no pod.
    pub fn add_autoscaler(&mut self, autoscaler: Autoscaler) {
        let part = |key: &str, default: &str| autoscaler.target[key].as_str().unwrap_or(default).to_owned();
        let workload = self.number(WorkloadName {
            namespace: autoscaler.namespace.clone(),
            api_version: part("apiVersion", "apps/v1"),
            kind: part("kind", "Deployment"),
            name: part("name", ""),
        });
        self.workloads[workload].autoscalers.push(autoscaler);
    }

    fn number(&mut self, name: WorkloadName) -> usize {
        *self.numbers.entry(name.to_string()).or_insert_with(|| {
            self.workloads.push(Workload {
                name,
                pods: Vec::new(),
                hints: Hints::default(),
                autoscalers: Vec::new(),
            });
            self.workloads.len() - 1
        })
    }

    /// Adds to the hints of `workloads` what their ConfigMaps say.
    pub async fn read_config_maps(&mut self, cluster: &Cluster, workloads: impl Iterator<Item = usize>) {
        let mut users = BTreeMap::<_, BTreeSet<usize>>::new();
        for number in workloads {
            let Workload { name, hints, .. } = &self.workloads[number];
            for (map, _) in &hints.config_maps {
                users.entry((name.namespace.clone(), map.clone())).or_default().insert(number);
            }
        }
        let kind = ApiResource::erase::<ConfigMap>(&());
        let get = async |((namespace, name), users): ((String, String), _)| {
            (cluster.get::<ConfigMap>(&kind, &namespace, &name).await, name, users)
        };
        let mut answers = futures::stream::iter(users).map(get).buffer_unordered(CONFIG_MAPS_AT_ONCE);
        let mut failure = None;
        while let Some((answer, name, users)) = answers.next().await {
            match answer {
                Ok(map) => {
                    users.into_iter().for_each(|user| self.workloads[user].hints.read_config_map(&name, &map))
                }
                Err(ReadError::NotFound(_)) => {}
                Err(ReadError::Failed(cause)) => failure = Some(cause),
            }
        }
        self.warnings
            .extend(failure.map(|cause| format!("not every ConfigMap was searched for groups: {cause}")));
    }
}
