//! The groups and brokers that a workload's configuration names. It never reads a Secret.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{ConfigMap, PodSpec};
use regex::Regex;

/// Such as `KAFKA_GROUP_ID=billing`, `--group billing` and `"group.id": "billing"`.
static GROUP: LazyLock<Regex> = LazyLock::new(|| setting(r"group|application[._-]?id", r"[\w.:/-]+"));
static BROKERS: LazyLock<Regex> = LazyLock::new(|| {
    setting("bootstrap|broker", r"[a-zA-Z0-9._-]+:[0-9]{1,5}(?:, ?[a-zA-Z0-9._-]+:[0-9]{1,5})*")
});

fn setting(name: &str, value: &str) -> Regex {
    let pattern = format!(r#"(?i-u)(?:{name})[\w.-]*["']?[ \t]*[=: ][ \t]*["']?(?:\w+://)?({value})"#);
    Regex::new(&pattern).expect("the patterns are fixed")
}

#[derive(Clone, Default)]
pub struct Hints {
    /// Words that may be a group's id. Only those that the brokers know are ever shown.
    pub groups: BTreeSet<String>,
    /// The first list of brokers.
    pub brokers: Option<String>,
    /// Those that the pods use, each with the one key that they take, if they take only one.
    pub config_maps: BTreeSet<(String, Option<(String, String)>)>,
}

impl Hints {
    pub fn of(spec: &PodSpec) -> Self {
        let mut hints = Self::default();
        for container in &spec.containers {
            let words: Vec<&str> =
                container.command.iter().chain(&container.args).flatten().map(String::as_str).collect();
            hints.read(&words.join(" "));
            for variable in container.env.iter().flatten() {
                hints.read(&format!("{}={}", variable.name, variable.value.as_deref().unwrap_or_default()));
                let source = variable.value_from.as_ref().and_then(|from| from.config_map_key_ref.as_ref());
                hints.config_maps.extend(
                    source.map(|it| (it.name.clone(), Some((it.key.clone(), variable.name.clone())))),
                );
            }
            let sources = container.env_from.iter().flatten().filter_map(|from| from.config_map_ref.as_ref());
            hints.config_maps.extend(sources.map(|it| (it.name.clone(), None)));
        }
        let volumes = spec.volumes.iter().flatten().filter_map(|volume| volume.config_map.as_ref());
        hints.config_maps.extend(volumes.map(|it| (it.name.clone(), None)));
        hints
    }

    /// Reads the parts of `map` that the pods use.
    pub fn read_config_map(&mut self, name: &str, map: &ConfigMap) {
        for (_, only) in self.config_maps.clone().into_iter().filter(|(used, _)| used == name) {
            for (key, value) in map.data.iter().flatten() {
                match &only {
                    None => self.read(&format!("{key}={value}")),
                    Some((taken, variable)) if taken == key => self.read(&format!("{variable}={value}")),
                    Some(_) => {}
                }
            }
        }
    }

    fn read(&mut self, text: &str) {
        self.groups.extend(GROUP.captures_iter(text).map(|found| found[1].to_owned()));
        if self.brokers.is_none() {
            self.brokers = BROKERS.captures(text).map(|found| found[1].to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_group_is_found_in_flags_variables_and_files() {
        let from_map =
            json!({"name": "GROUP", "valueFrom": {"configMapKeyRef": {"name": "all", "key": "mine"}}});
        let spec = json!({
            "containers": [{
                "name": "app",
                "args": ["--group", "a", "--topic=orders", "--bootstrap-servers=SSL://k1:9093,k2:9093"],
                "env": [{"name": "JAVA_OPTS", "value": "-Xmx1g -Dspring.kafka.consumer.group-id=b.v2"}, from_map],
            }],
            "volumes": [{"name": "files", "configMap": {"name": "files"}}],
        });
        let mut hints = Hints::of(&serde_json::from_value(spec).unwrap());
        let map = |data| serde_json::from_value(json!({"data": data})).unwrap();
        hints.read_config_map("all", &map(json!({"mine": "c", "other-group": "not-mine"})));
        hints.read_config_map("files", &map(json!({"app.yaml": "streams:\n  application-id: \"d\"\n"})));
        assert_eq!(Vec::from_iter(&hints.groups), ["a", "b.v2", "c", "d"]);
        assert_eq!(hints.brokers.unwrap(), "k1:9093,k2:9093");
    }
}
