//! Who else scales a target: HorizontalPodAutoscalers, KEDA's among them, and older scalers.

use std::collections::HashMap;
use std::sync::Mutex;

use k8s_openapi::api::autoscaling::v2::CrossVersionObjectReference;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::Object;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::watch;

use super::key::TargetKey;
use crate::controller::api_server::{Change, Name, Notifiers};
use crate::lock::lock;

/// Of two claims on a target the lesser wins: any HPA, then the older scaler, then the first by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Hpa { name: String, scaled_object: Option<String> },
    Scaler { created: Option<Timestamp>, name: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claimant {
    Hpa,
    Scaler,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HpaSpec {
    scale_target_ref: CrossVersionObjectReference,
}

pub fn claim_of_hpa(hpa: &Object<HpaSpec, IgnoredAny>) -> (TargetKey, Claim) {
    let target = &hpa.spec.scale_target_ref;
    let name = (hpa.namespace().unwrap_or_default(), target.name.clone());
    let owner = hpa.owner_references().iter().find(|owner| owner.kind == "ScaledObject");
    (
        TargetKey::new(name, target.api_version.as_deref().unwrap_or("apps/v1"), &target.kind),
        Claim::Hpa { name: hpa.name_any(), scaled_object: owner.map(|owner| owner.name.clone()) },
    )
}

pub struct Rivals {
    notifiers: Notifiers<TargetKey>,
    claims: Mutex<Claims>,
    /// Which claimants have been listed in full.
    listed: watch::Sender<[bool; 2]>,
}

#[derive(Default)]
struct Claims {
    by_claimant: HashMap<(Claimant, Name), (TargetKey, Claim)>,
    by_target: HashMap<TargetKey, Vec<Claim>>,
}

impl Rivals {
    pub fn new(notifiers: Notifiers<TargetKey>) -> Self {
        Self { notifiers, claims: Mutex::default(), listed: watch::Sender::default() }
    }

    pub async fn all_known(&self) {
        let _ = self.listed.subscribe().wait_for(|listed| *listed == [true; 2]).await;
    }

    /// Follows a watch of one kind of claimant.
    pub fn note<K>(
        &self,
        claimant: Claimant,
        change: &Change<K>,
        claim: impl Fn(&K) -> Option<(TargetKey, Claim)>,
    ) {
        match change {
            Change::Listed(name, it) | Change::Changed(name, it) => {
                self.set(claimant, name.clone(), claim(it))
            }
            Change::Gone(name) => self.set(claimant, name.clone(), None),
            Change::Synced => self.listed.send_modify(|listed| listed[claimant as usize] = true),
            Change::Failed(_) => {}
        }
    }

    /// The name of the scaler that writes to this target, in any release of the operator.
    pub fn scaler_in_charge(&self, target: &TargetKey) -> Option<String> {
        match lock(&self.claims).by_target.get(target)?.iter().min()? {
            Claim::Scaler { name, .. } => Some(name.clone()),
            Claim::Hpa { .. } => None,
        }
    }

    /// Records what an autoscaler now scales, if anything.
    fn set(&self, claimant: Claimant, name: Name, claim: Option<(TargetKey, Claim)>) {
        let claimant = (claimant, name);
        let mut claims = lock(&self.claims);
        if claims.by_claimant.get(&claimant) == claim.as_ref() {
            return;
        }
        if let Some((target, withdrawn)) = claims.by_claimant.remove(&claimant) {
            let mut others = claims.by_target.remove(&target).unwrap_or_default();
            others.retain(|other| *other != withdrawn);
            self.notifiers.notify(&target);
            if !others.is_empty() {
                claims.by_target.insert(target, others);
            }
        }
        if let Some((target, claim)) = claim {
            claims.by_target.entry(target.clone()).or_default().push(claim.clone());
            self.notifiers.notify(&target);
            claims.by_claimant.insert(claimant, (target, claim));
        }
    }

    /// The autoscaler that this scaler must yield to.
    pub fn ahead_of(&self, scaler: &str, created: Option<Timestamp>, target: &TargetKey) -> Option<String> {
        match lock(&self.claims).by_target.get(target)?.iter().min()? {
            Claim::Hpa { name, scaled_object: None } => Some(format!("HorizontalPodAutoscaler {name}")),
            Claim::Hpa { name, scaled_object: Some(owner) } => {
                Some(format!("HorizontalPodAutoscaler {name} of KEDA's ScaledObject {owner}"))
            }
            Claim::Scaler { created: theirs, name } => (name != scaler
                && (*theirs, name.as_str()) < (created, scaler))
                .then(|| format!("ConsumerGroupScaler {name}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn kedas_hpa_is_named_with_its_scaled_object_until_it_points_elsewhere() {
        let rivals = Rivals::new(Notifiers::default());
        let point_at = |target: &str| {
            let owner =
                json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "so", "uid": "1"});
            let hpa = json!({
                "metadata": {"namespace": "shop", "name": "keda-hpa-so", "ownerReferences": [owner]},
                "spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}},
            });
            let claim = claim_of_hpa(&serde_json::from_value(hpa).unwrap());
            rivals.set(Claimant::Hpa, ("shop".into(), "keda-hpa-so".into()), Some(claim));
        };
        let rival = |namespace: &str, kind| {
            rivals.ahead_of(
                "ours",
                None,
                &TargetKey::new((namespace.into(), "worker".into()), "apps/v1", kind),
            )
        };
        point_at("worker");
        assert_eq!(
            rival("shop", "Deployment").unwrap(),
            "HorizontalPodAutoscaler keda-hpa-so of KEDA's ScaledObject so"
        );
        assert_eq!([rival("other", "Deployment"), rival("shop", "StatefulSet")], [None, None]);
        point_at("another");
        assert_eq!(rival("shop", "Deployment"), None);
    }
}
