//! Asks a target's pods why they are not ready, once they have stayed so.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, PodStatus};
use kube::api::{ApiResource, ListParams};
use serde::de::IgnoredAny;

use super::workload::Workload;
use crate::controller::api_server::{ApiServer, Lane, Retry};
use crate::scaling::Time;

/// `None` while every pod is ready.
#[derive(Default)]
pub struct Unready(Option<Box<Episode>>);

struct Episode {
    template: u64,
    /// When to list the pods next.
    looks: Retry,
    cause: Option<String>,
}

impl Unready {
    pub async fn cause(
        &mut self,
        api: &ApiServer,
        namespace: &str,
        workload: &Workload,
        now: Time,
    ) -> Option<String> {
        let all_ready = workload.ready.unwrap_or(workload.pods) >= workload.replicas;
        self.0.take_if(|episode| all_ready || episode.template != workload.template);
        if all_ready {
            return None;
        }
        let episode = self.0.get_or_insert_with(|| {
            let mut looks = Retry::new(Duration::from_secs(10), Duration::from_secs(600));
            looks.fail(now);
            Box::new(Episode { template: workload.template, looks, cause: None })
        });
        if workload.failure.is_some() {
            return workload.failure.clone();
        }
        let is_due = workload.pods > 0 && episode.looks.remaining(now).is_none();
        if let Some(selector) = workload.pod_selector.as_ref().filter(|_| is_due) {
            episode.looks.fail(now);
            let pods = api.objects::<IgnoredAny, PodStatus>(&ApiResource::erase::<Pod>(&()), Some(namespace));
            let params = ListParams::default().labels(selector).match_any();
            if let Ok(pods) = Box::pin(api.read(Lane::Reporting, pods.list(&params))).await {
                let staying = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
                episode.cause = staying.filter_map(|pod| pod.status.as_ref()).find_map(obstacle);
            }
        }
        episode.cause.clone()
    }
}

/// What keeps a pod from running. One that is merely slow to start has no obstacle.
fn obstacle(pod: &PodStatus) -> Option<String> {
    let mut conditions = pod.conditions.iter().flatten();
    if let Some(unplaced) = conditions.find(|it| it.type_ == "PodScheduled" && it.status == "False") {
        let parts = [unplaced.reason.as_deref().or(Some("Unschedulable")), unplaced.message.as_deref()];
        return Some(parts.into_iter().flatten().collect::<Vec<_>>().join(": "));
    }
    let containers = pod.init_container_statuses.iter().chain(&pod.container_statuses).flatten();
    containers.filter(|container| !container.ready).find_map(|container| {
        let state = container.state.as_ref()?;
        let waiting = state.waiting.as_ref().and_then(|waiting| waiting.reason.as_deref());
        let failed = [Some(state), container.last_state.as_ref()]
            .into_iter()
            .find_map(|state| state?.terminated.as_ref().filter(|end| end.exit_code != 0));
        let ending = failed.map(|end| {
            format!("ended with {} (exit code {})", end.reason.as_deref().unwrap_or("Error"), end.exit_code)
        });
        let name = &container.name;
        match (waiting.filter(|reason| !matches!(*reason, "ContainerCreating" | "PodInitializing")), ending) {
            (Some(reason), Some(ending)) => Some(format!("{reason}: container {name} {ending}")),
            (Some(reason), None) => Some(format!("{reason}: container {name}")),
            (None, Some(ending)) if state.running.is_none() => Some(format!("container {name} {ending}")),
            (None, _) => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn of_container(state: Value, last: Value) -> Option<String> {
        let container = json!({"name": "app", "ready": false, "state": state, "lastState": last});
        obstacle(&serde_json::from_value(json!({"containerStatuses": [container]})).unwrap())
    }

    #[test]
    fn a_crash_is_an_obstacle_and_a_slow_start_is_not() {
        let killed = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}});
        assert_eq!(
            of_container(json!({"waiting": {"reason": "CrashLoopBackOff"}}), killed).unwrap(),
            "CrashLoopBackOff: container app ended with OOMKilled (exit code 137)"
        );
        assert_eq!(of_container(json!({"waiting": {"reason": "ContainerCreating"}}), json!({})), None);
        assert_eq!(of_container(json!({"running": {}}), json!({})), None);
    }
}
