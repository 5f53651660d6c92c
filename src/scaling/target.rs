//! What Kubernetes shows of the workload that runs the consumers.

use std::time::Duration;

use super::Replicas;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    /// The count that the workload is asked to run.
    pub replicas: Replicas,
    /// Pods that exist and are not being deleted, old and new.
    pub pods: Replicas,
    pub ready: Replicas,
    /// Pods of an older template remain.
    pub rolling: bool,
    /// A hash of the workload's UID, which changes when it is made anew.
    pub uid: u64,
    /// A hash of the whole pod template. After any change the pods may read other topics.
    pub template: u64,
    /// The same without the stamp of a restart, so it changes only when the speed of a pod may.
    pub revision: u64,
    /// How long a pod is given to stop.
    pub grace_period: Option<Duration>,
    /// The field manager that set `replicas`, unless the operator did.
    pub set_by: Option<String>,
    /// The targets of other scalers of the same main group.
    pub sharers: Vec<Sharer>,
    /// Why pods are not ready, when that is known: `Unschedulable: ...`, `CrashLoopBackOff`.
    pub not_ready_cause: Option<String>,
    /// Another autoscaler of this target, such as `HorizontalPodAutoscaler billing`.
    pub rival: Option<String>,
}

/// Another workload that runs members of the same group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sharer {
    /// Such as `Deployment orders-green`.
    pub name: String,
    pub replicas: Replicas,
    /// The most that its scaler may raise it to: `maxReplicas`, or `replicas` when it scales nothing.
    pub most: Option<Replicas>,
    /// Its scaler is older, so it gets the pod that an even split leaves over.
    pub is_older: bool,
}

impl Target {
    /// A target whose pods are all there and ready.
    pub fn settled(replicas: Replicas) -> Self {
        Self { replicas, pods: replicas, ready: replicas, ..Self::default() }
    }

    /// How many of a group's pods belong to the other scalers' workloads.
    pub fn sharing_pods(&self, pods_in_group: Replicas) -> Replicas {
        let claimed =
            self.sharers.iter().fold(0, |sum: Replicas, sharer| sum.saturating_add(sharer.replicas));
        claimed.min(pods_in_group.saturating_sub(self.ready))
    }

    pub fn is_settled(&self) -> bool {
        !self.rolling && self.pods == self.replicas && self.ready == self.replicas
    }
}
