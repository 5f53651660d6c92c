//! Keeps count of parameters, so that none is dropped silently: what no rule takes is reported as unsupported.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::api::yaml::join;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Carried,
    Unneeded,
    Unsupported,
    /// The scaler works only once the user has done something.
    ToDo,
}

impl Fate {
    pub fn word(self) -> &'static str {
        match self {
            Self::Carried => "carried",
            Self::Unneeded => "unneeded",
            Self::Unsupported => "unsupported",
            Self::ToDo => "to do",
        }
    }
}

/// It names a parameter and never quotes its value, which could be a secret.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub fate: Fate,
    pub parameter: String,
    pub detail: String,
}

#[derive(Default)]
pub struct Ledger {
    /// The ScaledObject's fields that no rule has taken yet, by path.
    open: BTreeMap<String, Value>,
    entries: Vec<Entry>,
    /// The settings that were read from Secrets.
    hidden: Vec<String>,
}

impl Ledger {
    pub fn open(&mut self, path: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(fields) => {
                fields.iter().for_each(|(key, value)| self.open(&join(path, key), value))
            }
            _ => _ = self.open.insert(path.to_owned(), value.clone()),
        }
    }

    pub fn note(&mut self, fate: Fate, parameter: impl Into<String>, detail: impl Into<String>) {
        self.entries.push(Entry { fate, parameter: parameter.into(), detail: detail.into() });
    }

    pub fn get(&self, path: &str) -> Option<&Value> {
        self.open.get(path)
    }

    pub fn number(&self, path: &str) -> Result<Option<u32>> {
        let parse = |value| text(value)?.parse().ok();
        let problem = |value| format!("{path} must be a whole number from 0, not {value}");
        self.get(path).map(|value| parse(value).with_context(|| problem(value))).transpose()
    }

    /// Takes over the account of a trigger.
    pub fn absorb(&mut self, other: Ledger) {
        self.entries.extend(other.entries);
        self.hidden.extend(other.hidden);
    }

    pub fn hide(&mut self, value: &str) {
        self.hidden.extend(value.split(',').map(str::trim).filter(|part| !part.is_empty()).map(Into::into));
    }

    /// A rejected setting as an error may show it.
    pub fn quote(&self, value: &str) -> String {
        if self.hidden.iter().any(|hidden| value.contains(hidden)) {
            "the value in its Secret".into()
        } else if value.contains('@') {
            "a value that may hold a password".into()
        } else {
            format!("{:?}", value.chars().take(200).collect::<String>())
        }
    }

    /// Records the fate of the field at `path`, or of all below it, if there is any.
    pub fn settle(&mut self, path: &str, fate: Fate, detail: &str) {
        let before = self.open.len();
        self.open.retain(|key, _| {
            !key.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        });
        if self.open.len() < before {
            self.note(fate, path, detail);
        }
    }

    pub fn close(mut self) -> Vec<Entry> {
        for path in std::mem::take(&mut self.open).into_keys() {
            self.note(Fate::Unsupported, path, "has no equivalent");
        }
        self.entries.sort();
        self.entries.dedup();
        self.entries
    }
}

/// A scalar as KEDA reads it: trimmed, and absent when empty.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
