//! The part of OpenAPI that the CRD uses: types, bounds, patterns, defaults and unknown fields.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::Fault;
use crate::api::yaml::join;
use crate::scaling::count;

/// Checks `value`, and leaves it as the API server would: nulls dropped, defaults filled in.
pub fn check(schema: &Value, value: &mut Value, faults: &mut Vec<Fault>) {
    Walk { root: schema, faults }.value(schema, value, "");
}

struct Walk<'a> {
    root: &'a Value,
    faults: &'a mut Vec<Fault>,
}

impl Walk<'_> {
    fn fault(&mut self, path: &str, problem: impl Into<String>) {
        self.faults.push(Fault::new(path, problem));
    }

    fn value(&mut self, schema: &Value, value: &mut Value, path: &str) {
        match (schema["type"].as_str(), &mut *value) {
            (Some("object"), Value::Object(fields)) => self.object(schema, fields, path),
            (Some("array"), Value::Array(items)) => self.array(schema, items, path),
            (Some("string"), Value::String(text)) => self.string(schema, text, path),
            (Some(type_ @ ("integer" | "number")), Value::Number(number))
                if number.is_i64() || type_ == "number" =>
            {
                self.bounds(schema, ["minimum", "maximum"], number.as_f64().unwrap_or(0.0), None, path);
            }
            (Some("boolean"), Value::Bool(_)) | (None, _) => {}
            _ => self.fault(path, wrong_type(schema, value)),
        }
    }

    fn object(&mut self, schema: &Value, fields: &mut Map<String, Value>, path: &str) {
        let of = |key: &str| schema["properties"].get(key).or(schema.get("additionalProperties"));
        fields.retain(|key, value| !value.is_null() || of(key).is_none());
        for (key, property) in properties(schema) {
            if let Some(default) = property.get("default") {
                fields.entry(key).or_insert_with(|| default.clone());
            }
        }
        for (key, value) in fields.iter_mut() {
            match of(key) {
                Some(property) => self.value(property, value, &join(path, key)),
                None => self.fault(&join(path, key), format!("unknown field; {}", self.suggest(schema, key))),
            }
        }
        for key in words(&schema["required"]).filter(|&key| !fields.contains_key(key)) {
            let description = schema["properties"][key]["description"].as_str().unwrap_or_default();
            self.fault(&join(path, key), format!("missing; add it. {description}").trim_end());
        }
    }

    fn array(&mut self, schema: &Value, items: &mut [Value], path: &str) {
        self.bounds(schema, ["minItems", "maxItems"], items.len() as f64, Some("item"), path);
        let mut seen = HashSet::new();
        for (index, item) in items.iter_mut().enumerate() {
            let path = format!("{path}[{index}]");
            self.value(&schema["items"], item, &path);
            if schema["x-kubernetes-list-type"] == "set" && !seen.insert(item.to_string()) {
                self.fault(&path, "repeats an earlier item; remove it");
            }
        }
    }

    fn string(&mut self, schema: &Value, text: &str, path: &str) {
        self.bounds(schema, ["minLength", "maxLength"], text.chars().count() as f64, Some("character"), path);
        if schema["enum"].is_array() && !words(&schema["enum"]).any(|word| word == text) {
            self.fault(path, one_of(schema));
        }
        let pattern = schema["pattern"].as_str().and_then(|pattern| regex::Regex::new(pattern).ok());
        if let Some(pattern) = pattern.filter(|pattern| !pattern.is_match(text)) {
            let advice = match pattern.is_match(&text.to_lowercase()) {
                true => "write it in lower case",
                false => schema["description"].as_str().unwrap_or("mend it"),
            };
            self.fault(path, format!("does not match {pattern}: {advice}"));
        }
    }

    fn bounds(&mut self, schema: &Value, keys: [&str; 2], found: f64, unit: Option<&str>, path: &str) {
        let [least, most] = keys.map(|key| schema[key].as_f64());
        let below = least.filter(|&least| found < least).map(|least| ("at least", least));
        let above = most.filter(|&most| found > most).map(|most| ("at most", most));
        match (below.or(above), unit) {
            (Some((side, bound)), None) => self.fault(path, format!("must be {side} {bound}")),
            (Some((side, bound)), Some(unit)) => {
                self.fault(path, format!("must have {side} {}", count(bound as u64, unit)));
            }
            (None, _) => {}
        }
    }

    /// A field of that name elsewhere, else a like name here, else the choices.
    fn suggest(&self, schema: &Value, key: &str) -> String {
        let likeness = |name: &str| strsim::jaro_winkler(&name.to_lowercase(), &key.to_lowercase());
        let names: Vec<_> = properties(schema).map(|(name, _)| name.as_str()).collect();
        let like = names.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let like = like.filter(|name| likeness(name) > 0.85).map(|name| name.to_string());
        match like.or_else(|| find(&self.root["properties"]["spec"], key, "spec")) {
            Some(name) => format!("did you mean {name}?"),
            None => format!("remove it. The fields here are {}", names.join(", ")),
        }
    }
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn words(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn find(schema: &Value, key: &str, path: &str) -> Option<String> {
    let here = schema["properties"].get(key).map(|_| join(path, key));
    here.or_else(|| properties(schema).find_map(|(name, property)| find(property, key, &join(path, name))))
}

fn one_of(schema: &Value) -> String {
    format!("must be one of {}", words(&schema["enum"]).collect::<Vec<_>>().join(", "))
}

fn wrong_type(schema: &Value, found: &Value) -> String {
    let rule = schema["x-kubernetes-validations"][0]["message"].as_str();
    match (schema["type"].as_str(), found) {
        (Some("string"), _) if schema["enum"].is_array() => one_of(schema),
        (Some("string"), Value::Number(_) | Value::Bool(_)) => {
            format!("must be text: {}", rule.unwrap_or("put it in quotes"))
        }
        (Some("string"), _) => "must be one piece of text".into(),
        (Some("integer"), Value::String(_)) => "must be a whole number, without quotes".into(),
        (Some("integer"), _) => "must be a whole number".into(),
        (Some("number"), _) => "must be a number, without quotes or a % sign".into(),
        (Some("boolean"), _) => "must be true or false, without quotes".into(),
        (Some("array"), _) => "must be a list: write [first, second]".into(),
        _ => match properties(schema).map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => "must be a map of keys to values".into(),
            names => format!("must be an object, whose fields are {names}"),
        },
    }
}
