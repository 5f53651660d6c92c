//! A workload's `/scale`, and the mark that a zero is the operator's.
//!
//! A zero is written under a field manager of its own. The API server stores that name in the workload's
//! `managedFields`, in the same write, and drops it when anyone changes the count. So the record of a sleep
//! outlives the scaler and its CRD, and needs neither a finalizer nor the right to patch the workload.
//!
//! That takes a server-side apply, which the API server cannot do on a custom resource's `/scale`. Such a
//! workload's sleep is recorded in the [`SleepList`](super::sleep_list::SleepList).

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::autoscaling::v1::Scale;
use kube::api::{Api, ApiResource, Object, ObjectMeta, Patch, PatchParams};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::controller::api_server::{ApiServer, CallError, Lane, MANAGER, Name};
use crate::scaling::Replicas;

const SLEEP_MANAGER: &str = "cgscaler-asleep";

/// They keep their counts in the usual fields, and can be marked asleep.
pub fn built_in_kinds() -> [ApiResource; 2] {
    [ApiResource::erase::<Deployment>(&()), ApiResource::erase::<StatefulSet>(&())]
}

pub fn is_built_in(api_version: &str, kind: &str) -> bool {
    built_in_kinds().iter().any(|built_in| built_in.api_version == api_version && built_in.kind == kind)
}

/// Whether the operator scaled this workload to zero, and nobody has changed the count since.
pub fn is_marked_asleep(metadata: &ObjectMeta) -> bool {
    metadata.managed_fields.iter().flatten().any(|entry| entry.manager.as_deref() == Some(SLEEP_MANAGER))
}

/// The field manager that last set `spec.replicas`, unless the operator did.
pub fn manager_of_replicas(metadata: &ObjectMeta) -> Option<String> {
    let owners = metadata.managed_fields.iter().flatten().filter(|entry| {
        entry.fields_v1.as_ref().is_some_and(|fields| fields.0["f:spec"].get("f:replicas").is_some())
    });
    let latest = owners.max_by_key(|entry| entry.time.as_ref().map(|time| time.0))?;
    latest.manager.clone().filter(|manager| manager != MANAGER && manager != SLEEP_MANAGER)
}

pub async fn read_scale(api: &ApiServer, resource: &ApiResource, name: &Name) -> Result<Scale, CallError> {
    api.read(Lane::Scaling, workloads(api, resource, name).get_scale(&name.1)).await
}

/// Fails with a conflict unless the workload is still at `version`.
pub async fn write_scale(
    api: &ApiServer,
    lane: Lane,
    resource: &ApiResource,
    name: &Name,
    version: &str,
    replicas: Replicas,
) -> Result<Scale, CallError> {
    let scale = json!({
        "apiVersion": "autoscaling/v1", "kind": "Scale",
        "metadata": {"name": name.1, "resourceVersion": version}, "spec": {"replicas": replicas},
    });
    let (params, patch) = match replicas {
        // Only an apply gives a zero an owner. Any other patch leaves the field out.
        0 if built_in_kinds().contains(resource) => {
            (PatchParams::apply(SLEEP_MANAGER).force(), Patch::Apply(scale))
        }
        _ => (
            PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() },
            Patch::Merge(scale),
        ),
    };
    api.write(lane, workloads(api, resource, name).patch_scale(&name.1, &params, &patch)).await
}

fn workloads(api: &ApiServer, resource: &ApiResource, name: &Name) -> Api<Object<IgnoredAny, IgnoredAny>> {
    api.objects(resource, Some(&name.0))
}
