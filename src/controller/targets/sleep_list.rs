//! The list of sleeping workloads of custom kinds, which cannot carry the mark of a sleep themselves.
//!
//! It is kept in the annotations of a Lease beside the election's, so it outlives the scalers and their CRD.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, ObjectMeta, Patch, PatchParams, PostParams};
use serde_json::json;

use super::key::TargetKey;
use crate::api::TargetRef;
use crate::controller::api_server::{ApiServer, CallError, Lane};

const PREFIX: &str = "asleep.cgscaler.io/";

/// An operator that holds no election keeps none, and then each call succeeds and does nothing.
#[derive(Clone)]
pub struct SleepList {
    api: ApiServer,
    lease: Option<(Api<Lease>, String)>,
}

impl SleepList {
    /// `election` is the namespace and the name of the election's Lease.
    pub fn new(api: &ApiServer, election: Option<&(String, String)>) -> Self {
        let lease = election.map(|(namespace, name)| {
            (Api::namespaced(api.client.clone(), namespace), format!("{name}-asleep"))
        });
        Self { api: api.clone(), lease }
    }

    /// Each workload with its namespace.
    pub async fn read(&self) -> Result<Vec<(String, TargetRef)>, CallError> {
        let Some((leases, name)) = &self.lease else { return Ok(Vec::new()) };
        let lease = match self.api.read(Lane::Lookup, leases.get_opt(name)).await {
            // Without the right to it, no workload was listed or put to sleep.
            Err(error) if error.code() == Some(403) => None,
            other => other?,
        };
        let entries = lease.and_then(|lease| lease.metadata.annotations).unwrap_or_default();
        let ours = entries.iter().filter(|(key, _)| key.starts_with(PREFIX));
        Ok(ours.filter_map(|(_, entry)| serde_json::from_str(entry).ok()).collect())
    }

    pub async fn add(&self, namespace: &str, target: &TargetRef) -> Result<(), CallError> {
        let Some((leases, name)) = &self.lease else { return Ok(()) };
        let (key, entry) =
            (annotation(&TargetKey::of(namespace, target)), json!([namespace, target]).to_string());
        match self.set(&key, Some(&entry)).await {
            Err(error) if error.code() == Some(404) => {}
            other => return other,
        }
        let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
        let lease = Lease { metadata, spec: None };
        match self.api.write(Lane::Reporting, leases.create(&PostParams::default(), &lease)).await {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => self.set(&key, Some(&entry)).await,
        }
    }

    pub async fn remove(&self, target: &TargetKey) -> Result<(), CallError> {
        match self.set(&annotation(target), None).await {
            Err(error) if error.code() == Some(404) => Ok(()),
            other => other,
        }
    }

    async fn set(&self, key: &str, entry: Option<&str>) -> Result<(), CallError> {
        let Some((leases, name)) = &self.lease else { return Ok(()) };
        let patch = Patch::Merge(json!({"metadata": {"annotations": {key: entry}}}));
        self.api
            .write(Lane::Reporting, leases.patch_metadata(name, &PatchParams::default(), &patch))
            .await
            .map(drop)
    }
}

/// Names are too long for an annotation's key, and no tenant may choose another's.
fn annotation(TargetKey { name: (namespace, name), group, kind }: &TargetKey) -> String {
    let digest =
        ring::digest::digest(&ring::digest::SHA256, format!("{namespace}/{group}/{kind}/{name}").as_bytes());
    format!("{PREFIX}a{}z", BASE64_URL_SAFE_NO_PAD.encode(&digest.as_ref()[..15]))
}
