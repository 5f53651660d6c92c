//! One Kafka trigger's parameters, from its metadata and its TriggerAuthentication, in KEDA's order.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::ledger::{Fate, Ledger, list, text};
use super::leftovers;
use super::objects::{KEDA_NAMESPACE, Objects, Source};
use crate::api::SecretKey;
use crate::api::yaml::Manifest;

struct Parameter {
    name: String,
    /// What the account calls it.
    label: String,
    source: Source,
}

pub struct Trigger<'a> {
    /// Those not yet taken, the one that wins first.
    parameters: Vec<Parameter>,
    settings: &'a [(String, String)],
    scaler: &'a str,
    /// The ClusterTriggerAuthentication that gives all the credentials, if one does.
    pub shared: Option<String>,
    /// Whether any credential was taken.
    pub has_credentials: bool,
    pub ledger: &'a mut Ledger,
}

impl<'a> Trigger<'a> {
    pub fn new(
        scaled: &'a Manifest,
        index: usize,
        objects: &Objects,
        settings: &'a [(String, String)],
        ledger: &'a mut Ledger,
    ) -> Result<Self> {
        let spec = &scaled.object["spec"];
        let trigger = &spec["triggers"][index];
        let prefix =
            if list(&spec["triggers"]).len() > 1 { format!("triggers[{index}].") } else { String::new() };
        let mut this = Self {
            parameters: Vec::new(),
            settings,
            scaler: scaled.name(),
            shared: None,
            has_credentials: false,
            ledger,
        };

        let mut metadata: Vec<_> = trigger["metadata"].as_object().into_iter().flatten().collect();
        metadata.sort_by_key(|(key, _)| key.ends_with("FromEnv"));
        for (key, value) in metadata {
            let label = format!("{prefix}{key}");
            match (text(value), key.strip_suffix("FromEnv")) {
                (None, _) if value.is_array() || value.is_object() => bail!("{label} must be text"),
                (None, _) => this.ledger.note(Fate::Unneeded, label, "is empty"),
                (Some(value), None) => this.add(key, label, Source::Text(value)),
                (Some(variable), Some(name)) => {
                    let container = &spec["scaleTargetRef"]["envSourceContainerName"];
                    this.add(name, label, objects.variable(scaled, container, &variable));
                }
            }
        }
        for (key, value) in trigger.as_object().into_iter().flatten() {
            let label = format!("{prefix}{key}");
            match key.as_str() {
                "type" | "metadata" => {}
                "authenticationRef" if value.is_null() => {}
                "authenticationRef" => this.authentication(scaled, value, objects, &prefix)?,
                "name" | "useCachedMetrics" | "metricType" => {
                    this.ledger.note(Fate::Unneeded, label, "there is no HPA")
                }
                _ => this.ledger.note(Fate::Unsupported, label, "has no equivalent"),
            }
        }
        Ok(this)
    }

    fn add(&mut self, name: &str, label: String, source: Source) {
        self.parameters.push(Parameter { name: name.to_owned(), label, source });
    }

    fn authentication(
        &mut self,
        scaled: &Manifest,
        reference: &Value,
        objects: &Objects,
        prefix: &str,
    ) -> Result<()> {
        let kind = reference["kind"].as_str().unwrap_or("TriggerAuthentication");
        let name = reference["name"].as_str().unwrap_or_default();
        let (cluster, namespace) = (kind == "ClusterTriggerAuthentication", scaled.namespace());
        let found = objects.find(kind, name, namespace);
        let spec = &found
            .with_context(|| format!("{kind} {name} is not in the input: add it with another -f"))?["spec"];

        let mut fields: Vec<_> = spec.as_object().into_iter().flatten().collect();
        fields.sort_by_key(|(field, _)| {
            ["secretTargetRef", "configMapTargetRef", "env"].iter().position(|known| known == field)
        });
        for (field, value) in fields {
            let entries = list(value.get("secrets").unwrap_or(value));
            for entry in entries.iter().rev() {
                let source = match field.as_str() {
                    "secretTargetRef" => objects.secret(entry, namespace, cluster),
                    "configMapTargetRef" => {
                        objects.config_map(entry, if cluster { Some(KEDA_NAMESPACE) } else { namespace })
                    }
                    "env" => objects.variable(
                        scaled,
                        &entry["containerName"],
                        entry["name"].as_str().unwrap_or_default(),
                    ),
                    store => Source::Elsewhere(store.to_owned()),
                };
                let parameter = entry["parameter"].as_str().unwrap_or_default();
                self.add(parameter, format!("{prefix}authenticationRef.{parameter}"), source);
            }
            let label = format!("{prefix}authenticationRef.{field}");
            match field.as_str() {
                "filePath" => {
                    bail!("{kind} {name} reads a file of KEDA's pod: move its parameters to a Secret")
                }
                "podIdentity" if value["provider"] == "none" => {
                    self.ledger.note(Fate::Unneeded, label, "is none")
                }
                "podIdentity" => self.add(field, label, Source::Elsewhere(field.clone())),
                "secretTargetRef" | "configMapTargetRef" | "env" => {}
                _ => {
                    self.ledger.note(Fate::Unsupported, label, "a scaler reads only Secrets of its namespace")
                }
            }
        }
        let is_shared = |it: &Parameter| matches!(it.source, Source::Secret { cluster: true, .. });
        let mut credentials = self.parameters.iter().filter(|it| leftovers::is_credential(&it.name));
        self.shared = (cluster && credentials.all(is_shared)).then(|| name.to_owned());
        Ok(())
    }

    /// The parameter that wins. KEDA passes over an empty one.
    fn take(&mut self, name: &str) -> Option<Parameter> {
        let mut winner = None;
        for parameter in self.parameters.extract_if(.., |parameter| parameter.name == name) {
            let empty = matches!(&parameter.source, Source::Text(value) | Source::Secret { value: Some(value), .. } if value.is_empty());
            match winner {
                Some(_) => {
                    self.ledger.note(Fate::Unneeded, parameter.label, "is given twice, and the other wins")
                }
                None if empty => self.ledger.note(Fate::Unneeded, parameter.label, "is empty"),
                None => winner = Some(parameter),
            }
        }
        winner
    }

    /// Records a parameter's fate, and returns whether it was given.
    pub fn settle(&mut self, name: &str, fate: Fate, detail: &str) -> bool {
        self.take(name).map(|parameter| self.ledger.note(fate, parameter.label, detail)).is_some()
    }

    /// Whether a number is given, and above its default of 0. Its fate is then the caller's to record.
    pub fn is_raised(&mut self, name: &str) -> bool {
        match self.take(name) {
            Some(Parameter { label, source: Source::Text(value), .. }) if value == "0" => {
                self.ledger.note(Fate::Unneeded, label, "is at its default");
                false
            }
            given => given.is_some(),
        }
    }

    /// Whether the user gave it on the command line.
    pub fn is_set(&self, name: &str) -> bool {
        self.settings.iter().any(|(key, _)| key == name)
    }

    /// The value of a parameter that is no credential, and that the scaler spells out in `field`.
    pub fn setting(&mut self, name: &str, field: &str) -> Result<Option<String>> {
        if let Some((_, value)) = self.settings.iter().rfind(|(key, _)| key == name) {
            self.settle(name, Fate::Carried, &format!("{field}, as --set gives it"));
            return Ok(Some(value.clone()));
        }
        let Some(Parameter { label, source, .. }) = self.take(name) else { return Ok(None) };
        let (value, detail) = match source {
            Source::Text(value) => (value, field.to_owned()),
            Source::Secret { name, value: Some(value), .. } => {
                self.ledger.hide(&value);
                (value, format!("{field}, read from Secret {name}"))
            }
            Source::Secret { name: secret, .. } => bail!(
                "{name} is in Secret {secret}, which is not in the input: add it, or pass --set {name}=VALUE"
            ),
            Source::Elsewhere(place) => bail!("{name} is in {place}: pass --set {name}=VALUE"),
        };
        self.ledger.note(Fate::Carried, label, detail);
        Ok(Some(value))
    }

    /// A setting that must be one of `choices`.
    pub fn choice<T: Copy>(&mut self, name: &str, field: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.setting(name, field)? else { return Ok(None) };
        let chosen = choices.iter().find(|(word, _)| *word == value).with_context(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            format!("{name} must be one of {}, not {}", words.join(", "), self.ledger.quote(&value))
        })?;
        Ok(Some(chosen.1))
    }

    /// A reference to a credential, if the trigger has it.
    pub fn credential(&mut self, name: &str, field: &str) -> Option<SecretKey> {
        let Parameter { label, source, .. } = self.take(name)?;
        self.has_credentials = true;
        let Source::Secret { name: secret, key, cluster, .. } = source else {
            return Some(self.wanted(label, name, field));
        };
        if cluster && self.shared.is_none() {
            let detail = format!("copy Secret {secret} from KEDA's namespace to the scaler's, for {field}");
            self.ledger.note(Fate::ToDo, label, detail);
        } else {
            self.ledger.note(Fate::Carried, label, field);
        }
        Some(SecretKey { name: secret, key: Some(key) })
    }

    pub fn required_credential(&mut self, name: &str, field: &str) -> SecretKey {
        self.credential(name, field).unwrap_or_else(|| self.wanted(format!("{name} (missing)"), name, field))
    }

    /// For a credential that is in no Secret: one that the user must make.
    fn wanted(&mut self, label: String, name: &str, field: &str) -> SecretKey {
        let secret = format!("{}-kafka", self.scaler);
        let place = if self.shared.is_some() { format!("{KEDA_NAMESPACE}/") } else { String::new() };
        self.ledger.note(
            Fate::ToDo,
            label,
            format!("put it in Secret {place}{secret} under the key {name}, for {field}"),
        );
        SecretKey { name: secret, key: Some(name.to_owned()) }
    }

    /// Accounts for all that no rule has taken.
    pub fn finish(self) {
        for Parameter { name, label, source } in self.parameters {
            let value = if let Source::Text(value) = &source { Some(value.as_str()) } else { None };
            let (fate, detail) = leftovers::fate(&name, value);
            self.ledger.note(fate, label, detail);
        }
    }
}
