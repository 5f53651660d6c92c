//! One ScaledObject to one scaler.

use anyhow::{Result, anyhow, ensure};
use kube::Resource;
use serde_json::{Value, json};

use super::floor::{self, Floor, is_kafka};
use super::ledger::Fate::{Carried, Unneeded, Unsupported};
use super::ledger::{Entry, Ledger, list, text};
use super::objects::{KEDA_NAMESPACE, Objects, target_kind};
use super::trigger::Trigger;
use super::watch::{Options, Watch, merge, watch};
use super::{connection, limits};
use crate::api::yaml::Manifest;
use crate::api::{ConnectionKind, ConnectionRef, ConsumerGroupScaler, Fault, Goal, Kafka, Spec, Validator};

/// Labels that say who owns an object. On a copy they would get it pruned.
const OWNER_LABELS: &[&str] = &[
    "keda.sh/",
    "helm.sh/",
    "fluxcd.io/",
    "argoproj.io/",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
];

pub struct Converted {
    pub scaler: ConsumerGroupScaler,
    /// The connection that it uses, and the autoscaler that sets its floor, where it needs them.
    pub companions: Vec<Value>,
    pub entries: Vec<Entry>,
}

/// `None` without a Kafka trigger.
pub fn convert(
    scaled: &Manifest,
    objects: &Objects,
    options: &Options,
    validator: &Validator,
) -> Result<Option<Converted>> {
    let source = &scaled.object["spec"];
    let triggers = list(&source["triggers"]);
    if !triggers.iter().any(is_kafka) {
        return Ok(None);
    }
    ensure!(
        scaled.kind() != "ScaledJob",
        "ScaledJobs are unsupported: a scaler needs a workload with /scale"
    );
    ensure!(scaled.kind() == "ScaledObject", "its kind must be ScaledObject, not {:?}", scaled.kind());
    ensure!(
        scaled.group() != "keda.k8s.io",
        "it is for KEDA 1, whose parameters differ: write its scaler by hand"
    );

    let mut ledger = Ledger::default();
    for (key, value) in source.as_object().into_iter().flatten().filter(|(key, _)| *key != "triggers") {
        ledger.open(key, value);
    }
    let most = ledger.number("maxReplicaCount")?.unwrap_or(limits::KEDA_MAX_REPLICAS);
    let (mut watches, mut schedules) = (Vec::<Watch>::new(), Vec::new());
    let mut floor = Floor { scaled, objects, triggers: Vec::new() };
    for (index, trigger) in triggers.iter().enumerate() {
        if is_kafka(trigger) {
            let mut account = Ledger::default();
            let found = watch(
                Trigger::new(scaled, index, objects, &options.settings, &mut account)?,
                index,
                options,
            )?;
            // A scaler reads one cluster.
            if watches.first().is_none_or(|main| main.shares_brokers(&found)) {
                watches.push(found);
                ledger.absorb(account);
                continue;
            }
        }
        match trigger["type"].as_str() {
            Some("cron") => {
                schedules.push(floor::schedule(trigger, &format!("triggers[{index}]"), most, &mut ledger)?)
            }
            Some(_) => floor.triggers.push(index),
            None => anyhow::bail!("triggers[{index}] has no type"),
        }
    }

    let (main, others) = (&watches[0], &watches[1..]);
    let mut spec: Spec = serde_json::from_value(json!({
        "scaleTargetRef": target(&mut ledger)?,
        "kafka": main.kafka,
        "consumerGroup": main.group,
        "topics": main.topics,
        "offsetReset": main.offset_reset,
        "schedules": schedules,
        "mode": "Observe",
    }))?;
    for other in others {
        merge(&mut spec, other, &mut ledger)?;
    }
    let threshold = watches.iter().filter_map(|watch| watch.threshold).min();
    spec.goal = threshold.map(|lag| Goal { lag_per_replica: Some(lag), ..Goal::default() });
    limits::carry(&mut ledger, &mut spec, watches.iter().any(|watch| watch.lets_records_wait))?;

    let object = json!({
        "apiVersion": ConsumerGroupScaler::api_version(&()),
        "kind": ConsumerGroupScaler::kind(&()),
        "metadata": metadata(scaled, &mut ledger),
        "spec": spec,
    });
    let mut scaler = validator.validate(&object).map_err(|faults| refusal(&faults, &object, &ledger))?;
    let mut companions = Vec::from_iter(floor.autoscaler(&spec, &mut ledger)?);
    if let Some(authentication) = &main.shared {
        let shared = connection::shared(authentication, spec.kafka);
        let name = shared.metadata.name.clone().unwrap_or_default();
        let detail =
            format!("ClusterKafkaConnection {name}, whose Secrets stay in namespace {KEDA_NAMESPACE}");
        ledger.note(Carried, "authenticationRef", detail);
        let reference = ConnectionRef { kind: ConnectionKind::ClusterKafkaConnection, name };
        scaler.spec.kafka = Kafka { connection_ref: Some(reference), ..Kafka::default() };
        companions.insert(0, json!(shared));
    }
    Ok(Some(Converted { scaler, companions, entries: ledger.close() }))
}

/// Names each field of the scaler that is wrong, and its value.
fn refusal(faults: &[Fault], scaler: &Value, ledger: &Ledger) -> anyhow::Error {
    let faults = faults.iter().map(|fault| {
        let pointer = format!("/{}", fault.field.replace(['.', '['], "/").replace(']', ""));
        let value = scaler.pointer(&pointer).unwrap_or(&Value::Null);
        let texts: Vec<_> = std::iter::once(value).chain(list(value)).filter_map(text).collect();
        match texts.is_empty() {
            true => fault.to_string(),
            false => format!("{} is {}: {}", fault.field, ledger.quote(&texts.join(",")), fault.problem),
        }
    });
    anyhow!("its scaler would be refused: {}", faults.collect::<Vec<_>>().join("; "))
}

fn target(ledger: &mut Ledger) -> Result<Value> {
    let mut target = serde_json::Map::new();
    for key in ["apiVersion", "kind", "name"] {
        let path = format!("scaleTargetRef.{key}");
        let value = ledger.get(&path).and_then(text);
        let value = value.as_deref().map(|value| if key == "kind" { target_kind(value) } else { value });
        target.extend(value.map(|value| (key.to_owned(), value.into())));
        ledger.settle(&path, Carried, &path);
    }
    ledger.settle("scaleTargetRef.envSourceContainerName", Unneeded, "a scaler reads no environment");
    ensure!(target.contains_key("name"), "it has no scaleTargetRef.name");
    Ok(target.into())
}

fn metadata(scaled: &Manifest, ledger: &mut Ledger) -> Value {
    let of = |field: &str| scaled.object["metadata"][field].as_object().into_iter().flatten();
    let (owned, labels): (serde_json::Map<_, _>, _) = of("labels")
        .map(|(key, value)| (key.clone(), value.clone()))
        .partition(|(key, _)| OWNER_LABELS.iter().any(|owner| key.contains(owner)));
    for key in owned.keys() {
        ledger.note(Unneeded, format!("label {key}"), "says who owns the ScaledObject");
    }
    for (key, _) in of("annotations").filter(|(key, _)| !key.starts_with("kubectl.kubernetes.io/")) {
        let (fate, detail) = match key.strip_prefix("autoscaling.keda.sh/") {
            Some("paused" | "paused-replicas") => {
                (Unneeded, "the scaler starts in Observe; mode Suspend pauses it")
            }
            Some(_) => (Unsupported, "use minReplicas, maxReplicas or mode"),
            None => (Unneeded, "annotations are not copied"),
        };
        ledger.note(fate, format!("annotation {key}"), detail);
    }
    json!({"name": scaled.name(), "namespace": scaled.namespace(), "labels": (!labels.is_empty()).then_some(labels)})
}
