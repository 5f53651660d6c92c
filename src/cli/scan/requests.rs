//! The CPU and memory that a pod reserves.

use std::iter::Sum;

use k8s_openapi::api::core::v1::{PodSpec, ResourceRequirements};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Requests {
    pub cpu_millis: u64,
    pub memory_bytes: u64,
}

impl Requests {
    /// Of its containers and sidecars, unless the pod has requests of its own.
    pub fn of(spec: &PodSpec) -> Self {
        let amount = |resources: &Option<ResourceRequirements>, name: &str| {
            quantity(&resources.as_ref()?.requests.as_ref()?.get(name)?.0)
        };
        let total = |name: &str| {
            let sidecars = spec
                .init_containers
                .iter()
                .flatten()
                .filter(|it| it.restart_policy.as_deref() == Some("Always"));
            let parts = spec.containers.iter().chain(sidecars).filter_map(|it| amount(&it.resources, name));
            amount(&spec.resources, name).unwrap_or_else(|| parts.sum())
        };
        Self {
            cpu_millis: (total("cpu") * 1000.0).round() as u64,
            memory_bytes: total("memory").round() as u64,
        }
    }

    /// In cores: `0.25`, `12`.
    pub fn cpu(self) -> String {
        (self.cpu_millis as f64 / 1000.0).to_string()
    }

    pub fn memory(self) -> String {
        match self.memory_bytes as f64 / f64::from(1 << 20) {
            0.0 => "0".into(),
            mebibytes @ ..1024.0 => format!("{}Mi", mebibytes.round()),
            mebibytes => format!("{}Gi", (mebibytes / 102.4).round() / 10.0),
        }
    }
}

impl Sum for Requests {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            cpu_millis: sum.cpu_millis.saturating_add(part.cpu_millis),
            memory_bytes: sum.memory_bytes.saturating_add(part.memory_bytes),
        })
    }
}

fn quantity(text: &str) -> Option<f64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let power =
        |letter: &str| ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|it| *it == letter);
    let factor = match &text[number.len()..] {
        "Ki" => 1024.0,
        unit => match unit.strip_suffix('i') {
            Some(letter) => 1024f64.powi(power(letter)? as i32 - 3),
            None => 1000f64.powi(power(unit)? as i32 - 3),
        },
    };
    Some(number.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sidecars_count_and_other_init_containers_do_not() {
        let container = |cpu, memory, restart| json!({"name": "a", "restartPolicy": restart, "resources": {"requests": {"cpu": cpu, "memory": memory}}});
        let spec = json!({
            "containers": [container("1", "1Gi", None), container("250m", "524288Ki", None), {"name": "bare"}],
            "initContainers": [container("5e-2", "1M", Some("Always")), container("8", "8Gi", None)],
        });
        let requests = Requests::of(&serde_json::from_value(spec).unwrap());
        assert_eq!(requests, Requests { cpu_millis: 1300, memory_bytes: (3 << 29) + 1_000_000 });
        assert_eq!([requests.cpu(), requests.memory()], ["1.3", "1.5Gi"]);
    }
}
