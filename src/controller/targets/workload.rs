//! The few facts that are kept of a workload.

use std::time::Duration;

use k8s_openapi::api::autoscaling::v1::Scale;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::Object;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

use super::scale::{is_marked_asleep, manager_of_replicas};
use crate::controller::text::fingerprint;
use crate::scaling::{Replicas, Target};

/// `kubectl rollout restart` changes this annotation of the pod template, and nothing else.
const RESTART_STAMP: &str = "kubectl.kubernetes.io/restartedAt";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    pub uid: String,
    /// The resource version that these facts are of.
    pub version: String,
    /// Only `/scale` knows where this kind keeps its counts, and it has not been asked about this version.
    pub needs_scale: bool,
    pub is_built_in: bool,
    pub replicas: Replicas,
    pub pods: Replicas,
    /// `None` for a kind that does not report readiness.
    pub ready: Option<Replicas>,
    pub rolling: bool,
    /// A hash of the pod template.
    pub template: u64,
    /// The same without the stamp of a restart.
    pub revision: u64,
    pub grace_period: Option<Duration>,
    pub pod_selector: Option<String>,
    /// The field manager that set `replicas`, unless we did.
    pub set_by: Option<String>,
    /// Its zero is the operator's.
    pub is_marked_asleep: bool,
    /// Why its controller cannot create pods, such as a quota.
    pub failure: Option<String>,
}

impl Workload {
    /// `built_in` kinds keep their counts in the usual fields, and leave a zero out.
    pub fn new(object: &Object<Option<Value>, Value>, built_in: bool) -> Self {
        let spec = object.spec.as_ref().unwrap_or(&Value::Null);
        let status = object.status.as_ref().unwrap_or(&Value::Null);
        let counted = |field: &str| number(&status[field]).or(built_in.then_some(0));
        let (pods, rolling) = pods_and_rollout(spec, status);
        // An Argo Rollout with `workloadRef` keeps its template in another object, and shows only its hash.
        let template =
            if spec["workloadRef"].is_null() { &spec["template"] } else { &status["currentPodHash"] };
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        Self {
            uid: object.metadata.uid.clone().unwrap_or_default(),
            version: object.metadata.resource_version.clone().unwrap_or_default(),
            needs_scale: !built_in,
            is_built_in: built_in,
            replicas: number(&spec["replicas"]).unwrap_or(0),
            pods,
            ready: counted("readyReplicas").map(|ready| if built_in { ready.min(pods) } else { ready }),
            rolling,
            template: fingerprint(&template.to_string()).into(),
            revision: fingerprint(&unstamped(template).to_string()).into(),
            grace_period: template["spec"]["terminationGracePeriodSeconds"].as_u64().map(Duration::from_secs),
            pod_selector: LabelSelector::deserialize(&spec["selector"])
                .ok()
                .and_then(|selector| Selector::try_from(selector).ok())
                .filter(|selector| !selector.selects_all())
                .map(|selector| selector.to_string()),
            set_by: manager_of_replicas(&object.metadata),
            is_marked_asleep: is_marked_asleep(&object.metadata),
            failure: conditions
                .find(|condition| condition["type"] == "ReplicaFailure" && condition["status"] == "True")
                .and_then(|condition| condition["message"].as_str())
                .map(|message| format!("FailedCreate: {message}")),
        }
    }

    pub fn with_scale(&self, scale: Scale) -> Self {
        let status = scale.status.unwrap_or_default();
        let count = |count: i32| Replicas::try_from(count).unwrap_or(0);
        Self {
            version: scale.metadata.resource_version.unwrap_or_default(),
            needs_scale: false,
            replicas: count(scale.spec.and_then(|spec| spec.replicas).unwrap_or(0)),
            // A built-in kind's own status knows which pods are being deleted.
            pods: if self.is_built_in { self.pods } else { count(status.replicas) },
            pod_selector: status.selector.or_else(|| self.pod_selector.clone()),
            ..self.clone()
        }
    }

    /// Versions that are not numbers cannot be ordered, and then the later arrival counts.
    pub fn is_older_than(&self, other: &Self) -> bool {
        matches!((self.version.parse::<u128>(), other.version.parse()), (Ok(this), Ok(other)) if this < other)
    }

    pub fn target(&self) -> Target {
        Target {
            replicas: self.replicas,
            pods: self.pods,
            ready: self.ready.unwrap_or(self.pods),
            rolling: self.rolling,
            uid: fingerprint(&self.uid).into(),
            template: self.template,
            revision: self.revision,
            grace_period: self.grace_period,
            set_by: self.set_by.clone(),
            ..Target::default()
        }
    }
}

fn number(value: &Value) -> Option<Replicas> {
    value.as_u64()?.try_into().ok()
}

/// The pods that are not being deleted, and whether a controller is replacing some of an older template.
fn pods_and_rollout(spec: &Value, status: &Value) -> (Replicas, bool) {
    let (pods, updated) = (number(&status["replicas"]).unwrap_or(0), number(&status["updatedReplicas"]));
    let strategy = &spec["updateStrategy"];
    // A StatefulSet that is updated by hand, or only in part, has old pods for as long as its owner likes.
    let is_held = strategy["type"] == "OnDelete" || number(&strategy["rollingUpdate"]["partition"]) > Some(0);
    if is_held || spec["paused"] == true || (spec["template"].is_null() && spec["workloadRef"].is_null()) {
        return (pods, false);
    }
    // A StatefulSet counts a pod that is being deleted in `replicas`, but not in `updatedReplicas`.
    if !status["updateRevision"].is_null() && status["currentRevision"] == status["updateRevision"] {
        return (updated.unwrap_or(0).min(pods), false);
    }
    // These kinds leave a count of zero out. Others may have no such count at all.
    let counts_updates = !(spec["strategy"].is_null()
        && status["updateRevision"].is_null()
        && status["currentPodHash"].is_null());
    (pods, updated.or(counts_updates.then_some(0)).is_some_and(|updated| updated < pods))
}

/// The template as it would be had it never been restarted.
fn unstamped(template: &Value) -> Value {
    let mut template = template.clone();
    if let Some(Value::Object(metadata)) = template.get_mut("metadata")
        && let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
        && annotations.contains_key(RESTART_STAMP)
    {
        annotations.retain(|key, _| key != RESTART_STAMP);
        let are_left = !annotations.is_empty();
        metadata.retain(|key, _| are_left || key != "annotations");
    }
    template
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn workload(spec: Value, status: Value) -> Workload {
        let object = json!({"metadata": {"resourceVersion": "9"}, "spec": spec, "status": status});
        Workload::new(&serde_json::from_value(object).unwrap(), true)
    }

    #[test]
    fn a_workload_rolls_while_its_controller_is_replacing_old_pods() {
        let deployment = json!({"replicas": 3, "template": {}, "strategy": {}});
        assert!(workload(deployment.clone(), json!({"replicas": 3})).rolling);
        assert!(workload(deployment.clone(), json!({"replicas": 4, "updatedReplicas": 3})).rolling);
        assert!(!workload(deployment, json!({"replicas": 3, "updatedReplicas": 3})).rolling);

        let outdated = json!({"replicas": 3, "currentRevision": "a", "updateRevision": "b"});
        let set = |strategy| json!({"replicas": 3, "template": {}, "updateStrategy": {"type": strategy}});
        assert!(workload(set("RollingUpdate"), outdated.clone()).rolling);
        assert!(!workload(set("OnDelete"), outdated).rolling);
    }

    #[test]
    fn the_revision_follows_the_pod_template_and_not_the_count() {
        let revision = |replicas, image| {
            workload(json!({"replicas": replicas, "template": {"image": image}}), json!({})).revision
        };
        assert_eq!(revision(1, "a"), revision(5, "a"));
        assert_ne!(revision(1, "a"), revision(1, "b"));
    }

    #[test]
    fn a_stateful_set_whose_pod_is_terminating_does_not_roll() {
        let status = json!({
            "replicas": 3, "readyReplicas": 3, "updatedReplicas": 2, "currentRevision": "a", "updateRevision": "a",
        });
        assert!(workload(json!({"replicas": 2, "template": {}}), status).target().is_settled());
    }

    #[test]
    fn a_rollout_with_a_workload_ref_shows_its_template_and_its_rollout_in_its_status() {
        let rollout = |status| workload(json!({"replicas": 3, "workloadRef": {"name": "worker"}}), status);
        let before = rollout(json!({"replicas": 3, "updatedReplicas": 3, "currentPodHash": "a"}));
        let after = rollout(json!({"replicas": 3, "currentPodHash": "b"}));
        assert!(!before.rolling && after.rolling);
        assert!(before.template != after.template && before.revision != after.revision);
    }

    #[test]
    fn a_restart_changes_the_template_but_not_the_revision_that_release_0_1_stored() {
        for metadata in
            [json!({"labels": {"a": "b"}}), json!({"annotations": {"z": "1"}, "labels": {"a": "b"}})]
        {
            let mut template = json!({"metadata": metadata, "spec": {"terminationGracePeriodSeconds": 45}});
            let before = workload(json!({"template": template}), json!({}));
            assert_eq!(before.revision, u64::from(fingerprint(&template.to_string())));
            assert_eq!(before.grace_period, Some(Duration::from_secs(45)));
            template["metadata"]["annotations"][RESTART_STAMP] = json!("2027-01-04T12:00:00Z");
            let after = workload(json!({"template": template}), json!({}));
            assert!(after.revision == before.revision && after.template != before.template);
        }
    }

    #[test]
    fn versions_are_ordered_as_numbers() {
        let at = |version: &str| Workload { version: version.into(), ..Workload::default() };
        assert!(at("9").is_older_than(&at("10")));
        assert!(!at("10").is_older_than(&at("10")));
        assert!(!at("a").is_older_than(&at("b")));
    }
}
