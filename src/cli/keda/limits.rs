//! A ScaledObject's counts, periods, fallback and HPA behavior.

use std::time::Duration;

use anyhow::Result;

use super::ledger::Fate::{Carried, ToDo, Unneeded, Unsupported};
use super::ledger::{Ledger, list};
use crate::api::{Behavior, Fallback, Interval, Spec};

const HPA: &str = "advanced.horizontalPodAutoscalerConfig";
const KEDA_MAX_REPLICAS: u32 = 100;
const KEDA_POLLING_SECONDS: u32 = 30;
/// A scaler's steps are this far apart.
const STEP_SECONDS: u64 = 30;

fn seconds(amount: impl Into<u64>) -> Interval {
    Duration::from_secs(amount.into()).into()
}

/// `whole` is false if a trigger was left out, which could be what keeps the target awake.
pub fn carry(ledger: &mut Ledger, spec: &mut Spec, whole: bool) -> Result<()> {
    let [min, max] = [ledger.number("minReplicaCount")?, ledger.number("maxReplicaCount")?];
    spec.min_replicas = min.unwrap_or(0);
    spec.max_replicas = Some(max.unwrap_or(KEDA_MAX_REPLICAS));
    if !whole && spec.min_replicas == 0 {
        spec.min_replicas = 1;
        let detail =
            "minReplicas is 1, not 0: the group would sleep while a trigger that was left out has work";
        ledger.note(Unsupported, "minReplicaCount", detail);
    }
    for (given, path, field) in
        [(min, "minReplicaCount", "minReplicas"), (max, "maxReplicaCount", "maxReplicas")]
    {
        ledger.settle(path, Carried, field);
        if given.is_none() && (whole || field == "maxReplicas") {
            ledger.note(Carried, path, format!("{field}, from KEDA's default"));
        }
    }
    ledger.settle(
        "idleReplicaCount",
        Unsupported,
        "minReplicas holds at all times; set it to 0 to let the group sleep",
    );

    spec.fallback = fallback(ledger, spec.max_replicas)?;
    spec.behavior =
        Some(behavior(ledger, spec.min_replicas)?).filter(|behavior| *behavior != Behavior::default());

    ledger.settle("pollingInterval", Unneeded, "the operator sets its own pace");
    ledger.settle("initialCooldownPeriod", Unneeded, "a new scaler waits a whole idleTimeout before sleep");
    ledger.settle("advanced.scalingModifiers", Unsupported, "there are no formulas");
    ledger.settle(&format!("{HPA}.name"), Unneeded, "there is no HPA");
    let restore = "advanced.restoreToOriginalReplicaCount";
    match ledger.get(restore).is_some_and(|value| *value == true) {
        true => ledger.settle(
            restore,
            ToDo,
            "set it to false before you delete the ScaledObject, or KEDA resets the count",
        ),
        false => ledger.settle(restore, Unneeded, "deleting a scaler leaves the count"),
    }
    Ok(())
}

fn fallback(ledger: &mut Ledger, max: Option<u32>) -> Result<Option<Fallback>> {
    let replicas = ledger.number("fallback.replicas")?.unwrap_or(0);
    let failures = ledger.number("fallback.failureThreshold")?.unwrap_or(0);
    let polling = ledger.number("pollingInterval")?.unwrap_or(KEDA_POLLING_SECONDS);
    let (fate, detail) = match ledger.get("fallback.behavior").and_then(|value| value.as_str()) {
        Some("currentReplicas") => (Unneeded, "the count is held while Kafka cannot be read"),
        None | Some("static" | "currentReplicasIfHigher") if replicas > 0 => {
            (Carried, "fallback, as a floor within maxReplicas, after failureThreshold times pollingInterval")
        }
        _ => (Unsupported, "the count is held while Kafka cannot be read, and never lowered"),
    };
    ledger.settle("fallback", fate, detail);
    Ok((fate == Carried).then(|| Fallback {
        after: seconds(u64::from(failures) * u64::from(polling)),
        replicas: replicas.min(max.unwrap_or(replicas)),
    }))
}

fn behavior(ledger: &mut Ledger, min_replicas: u32) -> Result<Behavior> {
    let idle_timeout = ledger.number("cooldownPeriod")?.filter(|_| min_replicas == 0).map(seconds);
    match idle_timeout {
        Some(_) => ledger.settle("cooldownPeriod", Carried, "behavior.idleTimeout"),
        None => ledger.settle("cooldownPeriod", Unneeded, "the group never sleeps"),
    }
    let [up, down] = ["scaleUp", "scaleDown"].map(|direction| format!("{HPA}.behavior.{direction}"));
    let window = format!("{down}.stabilizationWindowSeconds");
    let scale_down_delay = ledger.number(&window)?.map(seconds);
    ledger.settle(&window, Carried, "behavior.scaleDownDelay");
    ledger.settle(
        &format!("{up}.stabilizationWindowSeconds"),
        Unneeded,
        "a burst that fits the goal adds no pods",
    );
    Ok(Behavior {
        scale_down_delay,
        idle_timeout,
        wake: None,
        max_step_up: step(ledger, &up, "behavior.maxStepUp"),
        max_step_down: step(ledger, &down, "behavior.maxStepDown"),
    })
}

/// Only a single policy that counts pods has an equivalent.
fn step(ledger: &mut Ledger, rules: &str, field: &str) -> Option<u32> {
    let [policies, select] = ["policies", "selectPolicy"].map(|key| format!("{rules}.{key}"));
    if ledger.get(&select).is_some_and(|value| *value == "Disabled") {
        ledger.settle(
            rules,
            Unsupported,
            "a direction cannot be switched off; use minReplicas or maxReplicas",
        );
        return None;
    }
    ledger.settle(&select, Unneeded, "there is one limit for each direction");
    let step = match ledger.get(&policies).map(list) {
        Some([only]) if only["type"] == "Pods" => only["value"].as_u64().zip(only["periodSeconds"].as_u64()),
        _ => None,
    };
    let step = step.and_then(|(pods, period)| {
        u32::try_from((pods.saturating_mul(STEP_SECONDS) / period.max(STEP_SECONDS)).max(1)).ok()
    });
    match step {
        Some(_) => ledger.settle(
            &policies,
            Carried,
            &format!("{field}, as pods in each {STEP_SECONDS}s and at least 1"),
        ),
        None => ledger.settle(&policies, Unsupported, &format!("set {field} to a number of pods")),
    }
    step
}
