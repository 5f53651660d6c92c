//! The triggers that a scaler does not read itself: cron becomes a schedule, and the rest set its floor
//! through `/scale`, from an HPA or from a ScaledObject that has only them.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use kube::Resource;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::ledger::Fate::{Carried, ToDo};
use super::ledger::{Ledger, list, text};
use super::objects::{Objects, Source};
use crate::api::yaml::Manifest;
use crate::api::{ConsumerGroupScaler, Schedule, Spec};

/// KEDA puts `keda-hpa-` before a name, and the whole may have 63 characters.
const LONGEST_NAME: usize = 54;
/// A `lagThreshold` at which a Kafka trigger asks for no more than one pod.
const NEVER_REACHED: &str = "1000000000000";
const LEFT_OUT: &str = "FILL-IN";

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        "(?i)password|secret|token$|(api|access|app|query)key|^key$|connection(string)?$|headers|credentials",
    )
    .expect("the pattern is fixed")
});
static SECRET_IN_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)://[^/\s]*@|://\S*[?&]\w*(key|token|secret|sig|password)\w*=")
        .expect("the pattern is fixed")
});

pub fn is_kafka(trigger: &Value) -> bool {
    matches!(trigger["type"].as_str(), Some("kafka" | "apache-kafka"))
}

fn is_resource(trigger: &Value) -> bool {
    matches!(trigger["type"].as_str(), Some("cpu" | "memory"))
}

pub fn schedule(trigger: &Value, label: &str, most: u32, ledger: &mut Ledger) -> Result<Schedule> {
    let part =
        |name: &str| text(&trigger["metadata"][name]).with_context(|| format!("{label} has no {name}"));
    let replicas = part("desiredReplicas")?;
    let replicas: u32 = replicas
        .parse()
        .ok()
        .with_context(|| format!("{label}.desiredReplicas must be a whole number, not {replicas:?}"))?;
    ledger.note(Carried, label, "schedules");
    Ok(Schedule {
        start: part("start")?,
        end: part("end")?,
        time_zone: part("timezone")?,
        min_replicas: replicas.min(most),
    })
}

pub struct Floor<'a> {
    pub scaled: &'a Manifest,
    pub objects: &'a Objects<'a>,
    /// The indices of the triggers that set the floor.
    pub triggers: Vec<usize>,
}

impl Floor<'_> {
    /// The object that sets the floor of the scaler with this spec, if any trigger needs one.
    pub fn autoscaler(&self, spec: &Spec, ledger: &mut Ledger) -> Result<Option<Value>> {
        if self.triggers.is_empty() {
            return Ok(None);
        }
        let name: String = self.scaled.name().chars().take(LONGEST_NAME - "-floor".len()).collect();
        let name = format!("{}-floor", name.trim_end_matches(['-', '.']));
        let is_hpa = spec.min_replicas > 0 && self.chosen().all(|(_, trigger)| is_resource(trigger));
        let (api_version, kind, mut fields) = match is_hpa {
            true => ("autoscaling/v2", "HorizontalPodAutoscaler", self.hpa(spec)?),
            false => ("keda.sh/v1alpha1", "ScaledObject", self.scaled_object(spec, ledger)),
        };
        for (index, trigger) in self.chosen() {
            let type_ = trigger["type"].as_str().unwrap_or_default();
            ledger.note(
                Carried,
                format!("triggers[{index}]"),
                format!("{type_} sets minReplicas, through {kind} {name}"),
            );
        }
        fields["scaleTargetRef"] = json!({
            "apiVersion": ConsumerGroupScaler::api_version(&()),
            "kind": ConsumerGroupScaler::kind(&()),
            "name": self.scaled.name(),
        });
        let metadata = json!({"name": name, "namespace": self.scaled.namespace()});
        Ok(Some(without_nulls(
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": fields}),
        )))
    }

    fn source(&self) -> &Value {
        &self.scaled.object["spec"]
    }

    fn all(&self) -> impl Iterator<Item = (usize, &Value)> {
        list(&self.source()["triggers"]).iter().enumerate()
    }

    fn chosen(&self) -> impl Iterator<Item = (usize, &Value)> {
        self.all().filter(|(index, _)| self.triggers.contains(index))
    }

    fn behavior(&self) -> &Value {
        &self.source()["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]
    }

    fn hpa(&self, spec: &Spec) -> Result<Value> {
        let metrics = self.chosen().map(|(index, trigger)| metric(trigger, &format!("triggers[{index}]")));
        Ok(json!({
            "minReplicas": spec.min_replicas,
            "maxReplicas": spec.max_replicas,
            "metrics": metrics.collect::<Result<Vec<_>>>()?,
            "behavior": self.behavior(),
        }))
    }

    fn scaled_object(&self, spec: &Spec, ledger: &mut Ledger) -> Value {
        // CPU and memory cannot take a floor to 0 and back, so for them the Kafka triggers go on doing that.
        let needs_switch = spec.min_replicas == 0 && self.chosen().any(|(_, trigger)| is_resource(trigger));
        let mut triggers = Vec::new();
        for (index, trigger) in self.all() {
            if self.triggers.contains(&index) {
                triggers.push(self.copy(index, trigger, ledger));
            } else if needs_switch && is_kafka(trigger) {
                let mut switch = self.copy(index, trigger, ledger);
                switch["metadata"]["lagThreshold"] = NEVER_REACHED.into();
                switch["metricType"] = Value::Null;
                triggers.push(switch);
                let detail = "stays in the ScaledObject too, only to take the floor to 0 and back; \
                              with minReplicaCount 1 and no idleReplicaCount, CPU and memory need no KEDA";
                ledger.note(Carried, format!("triggers[{index}]"), detail);
            }
        }
        let kept = [
            "pollingInterval",
            "cooldownPeriod",
            "idleReplicaCount",
            "minReplicaCount",
            "maxReplicaCount",
            "fallback",
        ];
        let number = |value: &Value| text(value).and_then(|text| text.parse::<u32>().ok()).map(Value::from);
        let copied = |key| number(&self.source()[key]).unwrap_or_else(|| self.source()[key].clone());
        let mut fields: Value = kept.into_iter().map(|key| (key, copied(key))).collect();
        if !self.behavior().is_null() {
            fields["advanced"] = json!({"horizontalPodAutoscalerConfig": {"behavior": self.behavior()}});
        }
        fields["triggers"] = triggers.into();
        fields
    }

    /// Without credentials, and without the workload's environment, which KEDA cannot see through a scaler.
    fn copy(&self, index: usize, trigger: &Value, ledger: &mut Ledger) -> Value {
        let mut metadata = Map::new();
        for (key, value) in trigger["metadata"].as_object().into_iter().flatten() {
            let value = text(value).unwrap_or_default();
            let (name, source) = match key.strip_suffix("FromEnv") {
                None => (key.as_str(), Source::Text(value)),
                Some(name) if value.is_empty() || text(&trigger["metadata"][name]).is_some() => continue,
                Some(name) => {
                    let container = &self.source()["scaleTargetRef"]["envSourceContainerName"];
                    (name, self.objects.variable(self.scaled, container, &value))
                }
            };
            let value = match source {
                Source::Text(value) if value.is_empty() => continue,
                Source::Text(value) if !SECRET_NAME.is_match(name) && !SECRET_IN_URL.is_match(&value) => {
                    value
                }
                _ => {
                    let detail = format!(
                        "fill in {name} in the new ScaledObject, or move it to a TriggerAuthentication"
                    );
                    ledger.note(ToDo, format!("triggers[{index}].{key}"), detail);
                    LEFT_OUT.into()
                }
            };
            metadata.insert(name.into(), value.into());
        }
        let kept = ["type", "name", "metricType", "useCachedMetrics", "authenticationRef"];
        let mut copy: Value = kept.into_iter().map(|key| (key, trigger[key].clone())).collect();
        copy["metadata"] = metadata.into();
        copy
    }
}

/// A `cpu` or `memory` trigger as an HPA's metric.
fn metric(trigger: &Value, label: &str) -> Result<Value> {
    let metadata = &trigger["metadata"];
    let value = text(&metadata["value"]).with_context(|| format!("{label} has no value"))?;
    // Before KEDA 2.18 the type could be in the metadata.
    let target = match text(&trigger["metricType"]).or(text(&metadata["type"])).as_deref() {
        Some("AverageValue") => json!({"type": "AverageValue", "averageValue": value}),
        Some("Utilization") | None => {
            let percent: u32 = (value.parse().ok())
                .with_context(|| format!("{label}.value must be a whole percentage, not {value:?}"))?;
            json!({"type": "Utilization", "averageUtilization": percent})
        }
        Some(other) => anyhow::bail!("{label}.metricType must be Utilization or AverageValue, not {other:?}"),
    };
    Ok(match text(&metadata["containerName"]) {
        Some(container) => json!({
            "type": "ContainerResource",
            "containerResource": {"name": trigger["type"], "container": container, "target": target},
        }),
        None => json!({"type": "Resource", "resource": {"name": trigger["type"], "target": target}}),
    })
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
