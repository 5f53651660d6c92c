//! Follows a ScaledObject's references to the other objects of the input.

use std::collections::HashMap;

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::Value;

use super::ledger::{list, text};
use crate::api::yaml::Manifest;

/// Where KEDA keeps what a ClusterTriggerAuthentication names, unless it was installed elsewhere.
pub const KEDA_NAMESPACE: &str = "keda";

/// Where a parameter's value is kept. Not `Debug`: it may hold a credential.
#[derive(Clone)]
pub enum Source {
    Text(String),
    Secret {
        name: String,
        key: String,
        /// It is in KEDA's namespace, where a scaler cannot read it.
        cluster: bool,
        /// Known if the Secret is in the input.
        value: Option<String>,
    },
    /// Somewhere that the input does not show, as a phrase.
    Elsewhere(String),
}

pub struct Objects<'a>(HashMap<(&'a str, &'a str), Vec<&'a Manifest>>);

pub fn title(manifest: &Manifest) -> String {
    let namespace = manifest.namespace().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{} {namespace}{}", manifest.kind(), manifest.name())
}

/// KEDA takes a kind in lower case too.
pub fn target_kind(written: &str) -> &str {
    let usual = ["Deployment", "StatefulSet", "ReplicaSet", "Rollout", "DeploymentConfig"];
    usual.into_iter().find(|kind| kind.eq_ignore_ascii_case(written)).unwrap_or(written)
}

impl<'a> Objects<'a> {
    pub fn new(manifests: &'a [Manifest]) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for manifest in manifests {
            index.entry((manifest.kind(), manifest.name())).or_default().push(manifest);
        }
        Self(index)
    }

    /// The object in that namespace. Where either side names none, the only one of that name.
    pub fn find(&self, kind: &str, name: &str, namespace: Option<&str>) -> Option<&'a Value> {
        let named = self.0.get(&(kind, name))?.as_slice();
        let exact = named.iter().rfind(|manifest| manifest.namespace() == namespace);
        let only = named.first().filter(|only| named.len() == 1 && namespace.and(only.namespace()).is_none());
        exact.or(only).map(|manifest| &manifest.object)
    }

    /// `reference` has a name and a key.
    pub fn secret(&self, reference: &Value, namespace: Option<&str>, cluster: bool) -> Source {
        let [name, key] = ["name", "key"].map(|field| text(&reference[field]).unwrap_or_default());
        let value = self.find("Secret", &name, if cluster { Some(KEDA_NAMESPACE) } else { namespace }).map(
            |secret| {
                let encoded = &secret["data"][&key];
                let decoded =
                    ByteString::deserialize(encoded).ok().and_then(|bytes| String::from_utf8(bytes.0).ok());
                // KEDA's own examples leave `data` unencoded.
                let value = text(&secret["stringData"][&key]).or(decoded).or(text(encoded));
                value.unwrap_or_default().trim().to_owned()
            },
        );
        Source::Secret { name, key, cluster, value }
    }

    pub fn config_map(&self, reference: &Value, namespace: Option<&str>) -> Source {
        let [name, key] = ["name", "key"].map(|field| text(&reference[field]).unwrap_or_default());
        match self.find("ConfigMap", &name, namespace) {
            Some(found) => Source::Text(text(&found["data"][&key]).unwrap_or_default()),
            None => Source::Elsewhere(format!("ConfigMap {name}, which is not in the input")),
        }
    }

    /// A variable of the target's container: the named one, else the first.
    pub fn variable(&self, scaled: &Manifest, container: &Value, variable: &str) -> Source {
        let (target, namespace) = (&scaled.object["spec"]["scaleTargetRef"], scaled.namespace());
        let kind = target_kind(target["kind"].as_str().unwrap_or("Deployment"));
        let name = target["name"].as_str().unwrap_or_default();
        let Some(workload) = self.find(kind, name, namespace) else {
            return Source::Elsewhere(format!("the environment of {kind} {name}, which is not in the input"));
        };
        let mut containers = list(&workload["spec"]["template"]["spec"]["containers"]).iter();
        let found = containers.find(|found| container.is_null() || found["name"] == *container);
        found.and_then(|container| self.in_container(container, variable, namespace)).unwrap_or_else(|| {
            Source::Elsewhere(format!("a variable of {kind} {name} whose value the input does not show"))
        })
    }

    fn in_container(&self, container: &Value, variable: &str, namespace: Option<&str>) -> Option<Source> {
        if let Some(entry) = list(&container["env"]).iter().rfind(|entry| entry["name"] == variable) {
            let from = &entry["valueFrom"];
            let literal = text(&entry["value"]).filter(|value| !value.contains("$(")).map(Source::Text);
            let secret = from.get("secretKeyRef").map(|reference| self.secret(reference, namespace, false));
            let setting = from.get("configMapKeyRef").map(|reference| self.config_map(reference, namespace));
            return literal.or(secret).or(setting);
        }
        list(&container["envFrom"]).iter().rev().find_map(|from| {
            let key = variable.strip_prefix(from["prefix"].as_str().unwrap_or_default())?;
            let reference = |field: &str| serde_json::json!({"name": from[field]["name"], "key": key});
            let source = match from.get("secretRef") {
                Some(_) => self.secret(&reference("secretRef"), namespace, false),
                None => self.config_map(&reference("configMapRef"), namespace),
            };
            let (Source::Text(value) | Source::Secret { value: Some(value), .. }) = &source else {
                return None;
            };
            (!value.is_empty()).then_some(source)
        })
    }
}
