//! A ScaledObject's counts, periods, fallback and HPA behavior.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::ledger::Fate::{Carried, ToDo, Unneeded, Unsupported};
use super::ledger::{Ledger, list};
use crate::api::{Behavior, Fallback, Interval, Spec, Wake};

const HPA: &str = "advanced.horizontalPodAutoscalerConfig";
pub const KEDA_MAX_REPLICAS: u32 = 100;
const KEDA_POLLING_SECONDS: u32 = 30;
/// A scaler's steps are this far apart.
const STEP_SECONDS: u64 = 30;

/// The longest that the resource can write in hours, and more than a year.
const NEVER: &str = "9999h";

fn seconds(amount: impl Into<u64>) -> Interval {
    Duration::from_secs(amount.into()).into()
}

/// `lets_records_wait` if a trigger has an `activationLagThreshold`.
pub fn carry(ledger: &mut Ledger, spec: &mut Spec, lets_records_wait: bool) -> Result<()> {
    let [min, max] = [ledger.number("minReplicaCount")?, ledger.number("maxReplicaCount")?];
    let most = max.unwrap_or(KEDA_MAX_REPLICAS);
    (spec.min_replicas, spec.max_replicas) = (min.unwrap_or(0), Some(most));
    match ledger.number("idleReplicaCount")? {
        Some(0) if spec.min_replicas > 0 => {
            spec.min_awake_replicas = Some(std::mem::take(&mut spec.min_replicas)).filter(|&awake| awake > 1);
            ledger.settle("idleReplicaCount", Carried, "minReplicas");
            let detail = spec
                .min_awake_replicas
                .map_or("a group that is awake has at least 1 pod", |_| "minAwakeReplicas");
            ledger.settle("minReplicaCount", Carried, detail);
        }
        Some(idle) if idle < spec.min_replicas => {
            ledger.settle("idleReplicaCount", Unsupported, "an idle group has either minReplicas or no pod");
        }
        _ => ledger.settle("idleReplicaCount", Unneeded, "is not below minReplicaCount"),
    }
    for (given, path, field) in
        [(min, "minReplicaCount", "minReplicas"), (max, "maxReplicaCount", "maxReplicas")]
    {
        ledger.settle(path, Carried, field);
        if given.is_none() {
            ledger.note(Carried, path, format!("{field}, from KEDA's default"));
        }
    }

    spec.fallback = fallback(ledger, spec.max_replicas)?;
    let mut behavior = behavior(ledger, spec.min_replicas, most)?;
    if lets_records_wait {
        behavior.wake = (spec.min_replicas == 0).then_some(Wake::WhenDue);
        let (fate, detail) = match behavior.wake {
            Some(_) => {
                (Carried, "behavior.wake: records wait until the oldest would be late, however few they are")
            }
            None => (Unneeded, "the group never sleeps"),
        };
        ledger.note(fate, "activationLagThreshold", detail);
    }
    spec.behavior = Some(behavior).filter(|behavior| *behavior != Behavior::default());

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

fn behavior(ledger: &mut Ledger, min_replicas: u32, most: u32) -> Result<Behavior> {
    let idle_timeout = ledger.number("cooldownPeriod")?.filter(|_| min_replicas == 0).map(seconds);
    match idle_timeout {
        Some(_) => ledger.settle("cooldownPeriod", Carried, "behavior.idleTimeout"),
        None => ledger.settle("cooldownPeriod", Unneeded, "the group never sleeps"),
    }
    let [up, down] = ["scaleUp", "scaleDown"].map(|direction| format!("{HPA}.behavior.{direction}"));
    let window = format!("{down}.stabilizationWindowSeconds");
    let mut scale_down_delay = ledger.number(&window)?.map(seconds);
    let is_disabled = |ledger: &Ledger, rules: &str| {
        ledger.get(&format!("{rules}.selectPolicy")).is_some_and(|value| *value == "Disabled")
    };
    if is_disabled(ledger, &down) {
        scale_down_delay = Some(Interval(NEVER.into()));
        ledger.settle(&down, Carried, &format!("behavior.scaleDownDelay, of {NEVER}"));
    }
    if is_disabled(ledger, &up) {
        ledger.settle(&up, Unsupported, "going up cannot be switched off; use maxReplicas");
    }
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
        max_step_up: step(ledger, &up, "behavior.maxStepUp", most),
        max_step_down: step(ledger, &down, "behavior.maxStepDown", most),
    })
}

/// The pods that a direction's policies allow in one step, unless that is all of them.
///
/// A percentage is taken of `most`, so the step is the largest that the policies ever allow.
fn step(ledger: &mut Ledger, rules: &str, field: &str, most: u32) -> Option<u32> {
    let [policies, select] = ["policies", "selectPolicy"].map(|key| format!("{rules}.{key}"));
    let takes_least = ledger.get(&select).is_some_and(|value| *value == "Min");
    ledger.settle(&select, Unneeded, "there is one limit for each direction");
    let pods = |policy: &Value| {
        let (value, period) = (policy["value"].as_u64()?, policy["periodSeconds"].as_u64()?);
        let pods = match policy["type"].as_str()? {
            "Pods" => value,
            "Percent" => value.saturating_mul(most.into()).div_ceil(100),
            _ => return None,
        };
        // What may all go at once is not spread over the period.
        let spread = pods.saturating_mul(STEP_SECONDS) / period.max(STEP_SECONDS);
        Some(if pods >= most.into() { most } else { spread.max(1) as u32 })
    };
    let Some(steps) = list(ledger.get(&policies)?).iter().map(pods).collect::<Option<Vec<_>>>() else {
        ledger.settle(
            &policies,
            Unsupported,
            &format!("a policy is not valid; set {field} to a number of pods"),
        );
        return None;
    };
    let step = if takes_least { steps.into_iter().min() } else { steps.into_iter().max() };
    let step = step.filter(|&step| step < most);
    let (fate, detail) = match step {
        Some(_) => {
            (Carried, format!("{field}, as pods in each {STEP_SECONDS}s; a percentage is of maxReplicaCount"))
        }
        None => (
            Unneeded,
            "at maxReplicaCount they allow any step, and a scaler goes to the right size at once".into(),
        ),
    };
    ledger.settle(&policies, fate, &detail);
    step
}
