//! Java's properties syntax, and JAAS options. No error quotes a value.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use regex::{Captures, Regex};

/// A file's properties, or the options of a JAAS login module.
#[derive(Default)]
pub struct Properties(BTreeMap<String, String>);

impl Properties {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // Java reads Latin-1. A byte order mark, which it would trip over, says otherwise.
        let (text, ..) = encoding_rs::WINDOWS_1252.decode(bytes);
        let mut properties = BTreeMap::new();
        java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
            .read_into(|key, value| _ = properties.insert(key, value.trim().to_owned()))
            .map_err(|error| {
                anyhow!("line {} is not in Java's properties syntax", error.line_number().unwrap_or(1))
            })?;
        Ok(Self(properties))
    }

    /// The options of `Module required key="value" ...;`.
    pub fn jaas(line: &str) -> Result<Self> {
        let option = Regex::new(r#"([\w.$-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))"#)?;
        let escape = Regex::new(r"\\(.)")?;
        let pair = |found: Captures| {
            let value = (2..=4).find_map(|group| found.get(group)).map_or("", |value| value.as_str());
            (found[1].to_owned(), escape.replace_all(value, "$1").into_owned())
        };
        Ok(Self(option.captures_iter(line).map(pair).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// With those that are empty.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}
