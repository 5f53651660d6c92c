//! Chooses the pods that a step down removes: idle ones first, and those in the middle of a job last.
//!
//! A ReplicaSet removes the pods with the lowest deletion cost. This is best effort: without the right to patch
//! pods, or where no member can be matched to a pod, Kubernetes chooses as ever.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use kube::ResourceExt;
use kube::api::{ApiResource, ListParams, Object, Patch, PatchParams};
use serde::de::IgnoredAny;
use serde_json::json;
use tracing::debug;

use super::handle::Seen;
use crate::controller::api_server::{ApiServer, CallError, Lane, MANAGER};
use crate::matching::{Candidates, PodIdentity, PodIndex, Role};
use crate::scaling::{GroupState, Observation, Partition, Reading, Replicas};

/// The chart's admission policy lets the operator change this, and nothing else, of a pod.
const COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// Any other value is a user's, and is left alone.
const GOES_FIRST: &str = "-9092";
/// The step down waits no longer than this.
const DEADLINE: Duration = Duration::from_secs(5);
/// The ReplicaSet's controller learns of pods and of counts through different watches.
const HEAD_START: Duration = Duration::from_millis(250);

/// What it costs to remove a pod, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Idle,
    CaughtUp,
    Unknown,
    HoldsRecords,
}

/// Marks the pods that should go, so that `keep` remain.
pub async fn choose_pods_to_remove(
    api: &ApiServer,
    namespace: &str,
    seen: &Seen,
    readings: &[Reading],
    keep: Replicas,
) {
    // A StatefulSet always removes its highest ordinals.
    let Some(selector) = seen.workload.pod_selector.as_ref().filter(|_| seen.resource.kind != "StatefulSet")
    else {
        return;
    };
    let marked =
        tokio::time::timeout(DEADLINE, mark(api, namespace, selector, readings, keep as usize)).await;
    if let Err(error) = marked.unwrap_or(Err(CallError::Timeout)) {
        debug!("Kubernetes chooses which pods of {selector} in {namespace} to remove: {error}");
    }
}

async fn mark(
    api: &ApiServer,
    namespace: &str,
    selector: &str,
    readings: &[Reading],
    keep: usize,
) -> Result<(), CallError> {
    let all = api.objects::<IgnoredAny, PodStatus>(&ApiResource::erase::<Pod>(&()), Some(namespace));
    let listed =
        api.read(Lane::Lookup, all.list(&ListParams::default().labels(selector).match_any())).await?;
    let identity =
        |pod: &Object<IgnoredAny, PodStatus>| Some(PodIdentity::new(pod.name_any(), pod.status.as_ref()?));
    let (pods, identities): (Vec<_>, Vec<_>) =
        (listed.iter()).filter_map(|pod| Some((pod, identity(pod).filter(|it| !it.has_ended)?))).unzip();
    // A pod that is being deleted may still be a member, but it is not among those to choose from.
    let activities = activities(identities, readings);
    let staying =
        pods.into_iter().zip(activities).filter(|(pod, _)| pod.metadata.deletion_timestamp.is_none());
    let (pods, activities): (Vec<_>, Vec<_>) = staying.unzip();

    let params = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
    let changes = pods.iter().zip(first_to_go(&activities, keep)).filter_map(|(pod, goes)| {
        match (pod.annotations().get(COST).map(String::as_str), goes) {
            (None, true) => Some((pod, Some(GOES_FIRST))),
            (Some(GOES_FIRST), false) => Some((pod, None)),
            _ => None,
        }
    });
    let mut writes = Vec::new();
    for (pod, cost) in changes {
        let (all, params, patch) =
            (&all, &params, Patch::Merge(json!({"metadata": {"annotations": {COST: cost}}})));
        writes.push(async move { api.write(Lane::Lookup, all.patch(&pod.name_any(), params, &patch)).await });
    }
    let written = futures::future::join_all(writes).await;
    if written.iter().any(Result::is_ok) {
        tokio::time::sleep(HEAD_START).await;
    }
    written.into_iter().try_for_each(|answer| answer.map(drop))
}

/// Each pod's, in the group where it is busiest.
fn activities(pods: Vec<PodIdentity>, readings: &[Reading]) -> Vec<Activity> {
    let mut activities = vec![Activity::Idle; pods.len()];
    let index = PodIndex::new(pods, Candidates::RunTheGroup);
    for reading in readings {
        let Some(group) = reading.as_ref().ok().filter(|it| it.state() == Some(GroupState::Stable)) else {
            activities.iter_mut().for_each(|activity| *activity = Activity::Unknown.max(*activity));
            continue;
        };
        let (matching, holds_records) = (index.match_members(&group.group, group.members()), holders(group));
        for (pod, activity) in activities.iter_mut().enumerate() {
            *activity = (*activity).max(match matching.role(pod) {
                Role::Idle | Role::Absent => Activity::Idle,
                Role::Unknown => Activity::Unknown,
                Role::Working if matching.members_of(pod).iter().any(|&it| holds_records[it]) => {
                    Activity::HoldsRecords
                }
                Role::Working => Activity::CaughtUp,
            });
        }
    }
    activities
}

/// For each member, whether one of its partitions has records that are not committed.
fn holders(group: &Observation) -> Vec<bool> {
    let is_behind = |it: &&Partition| it.log_end > it.commit.offset().or(it.log_start);
    let mut holds = vec![false; group.members().len()];
    for owner in group.partitions().filter(is_behind).filter_map(|partition| partition.owner) {
        holds.get_mut(owner as usize).into_iter().for_each(|holds| *holds = true);
    }
    holds
}

/// Among the busiest pods Kubernetes is left to choose, since it also spreads pods over nodes.
fn first_to_go(activities: &[Activity], keep: usize) -> Vec<bool> {
    let mut order: Vec<_> = (0..activities.len()).collect();
    order.sort_by_key(|&pod| activities[pod]);
    let (busiest, mut goes) = (activities.iter().max(), vec![false; activities.len()]);
    for &pod in &order[..activities.len().saturating_sub(keep)] {
        goes[pod] = Some(&activities[pod]) < busiest;
    }
    goes
}

#[cfg(test)]
mod tests {
    use super::Activity::*;
    use super::*;

    #[test]
    fn idle_pods_go_first_and_nothing_is_marked_among_equals() {
        let pods = [HoldsRecords, Idle, CaughtUp, HoldsRecords, Unknown];
        assert_eq!(first_to_go(&pods, 4), [false, true, false, false, false]);
        assert_eq!(first_to_go(&pods, 3), [false, true, true, false, false]);
        assert_eq!(first_to_go(&pods, 1), [false, true, true, false, true]);
        assert_eq!(first_to_go(&pods, 9), [false; 5]);
        assert_eq!(first_to_go(&[Unknown; 3], 1), [false; 3]);
    }
}
