//! The resource's reference page, made from the CRD.

use serde_json::Value;

use super::crd;
use super::yaml::join;

const INTRODUCTION: &str = "\
# The ConsumerGroupScaler resource

<!-- `make crds` writes this page from the CRD. Edit the doc comments in src/api. -->

`apiVersion: cgscaler.io/v1alpha1`, `kind: ConsumerGroupScaler`, short name `cgs`. `kubectl explain cgs.spec` \
shows the same text, and `cgscaler check` applies the same rules with no cluster.

A duration is written in whole hours, minutes and seconds: `30s`, `5m`, `1h30m`. A Secret key is \
`{name: SECRET, key: KEY}`. The Secret is in the scaler's namespace, and `key` may be left out where it is the \
usual one.
";

const CONNECTIONS: &str = "
# KafkaConnection and ClusterKafkaConnection

The `spec` of each has the fields of a scaler's [`spec.kafka`](#speckafka), except `connectionRef`. The status \
has one condition, `Ready`, which says whether the operator can log in. A ClusterKafkaConnection has these \
fields too.
";

pub fn reference() -> String {
    let mut page = INTRODUCTION.to_owned();
    let schema = crd::schema();
    for part in ["spec", "status"] {
        section(&mut page, &schema["properties"][part], part);
    }
    page += CONNECTIONS;
    let [.., cluster_wide] = crd::crds().map(|crd| crd::schema_of(&crd));
    let mut spec = cluster_wide["properties"]["spec"].clone();
    let common = &schema["properties"]["spec"]["properties"]["kafka"]["properties"];
    spec["properties"]
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|name, _| common[name].is_null()));
    spec["x-kubernetes-validations"].take();
    section(&mut page, &spec, "spec");
    page
}

fn section(page: &mut String, schema: &Value, path: &str) {
    *page += &format!("\n## `{path}`\n\n");
    if let Some(description) = schema["description"].as_str() {
        *page += &format!("{description}\n\n");
    }
    *page += "| field | type | default | meaning |\n| --- | --- | --- | --- |\n";
    let required = |name: &str| list(&schema["required"]).any(|field| field == name);
    let mut fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(name, _)| !required(name));
    for (name, field) in &fields {
        let default = match field.get("default") {
            Some(default) => format!("`{}`", default.to_string().trim_matches('"')),
            None if required(name) && path.starts_with("spec") => "required".into(),
            None => String::new(),
        };
        let meaning = field["description"].as_str().unwrap_or_default().replace('|', "\\|");
        *page += &format!("| `{name}` | {} | {default} | {meaning} |\n", kind(field));
    }
    let rules: Vec<_> =
        list(&schema["x-kubernetes-validations"]).filter_map(|rule| rule["message"].as_str()).collect();
    if !rules.is_empty() {
        *page += &format!("\nThe API server refuses with these messages:\n\n- {}\n", rules.join("\n- "));
    }
    for (name, field) in fields {
        match field.get("items") {
            Some(item) if has_section(item) && name != "conditions" => {
                section(page, item, &format!("{path}.{name}[]"))
            }
            None if has_section(field) => section(page, field, &join(path, name)),
            _ => {}
        }
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn is_secret_key(schema: &Value) -> bool {
    schema["properties"].as_object().is_some_and(|fields| fields.keys().eq(["key", "name"]))
}

fn has_section(schema: &Value) -> bool {
    schema["properties"].is_object() && !is_secret_key(schema)
}

fn kind(schema: &Value) -> String {
    let bound = |key: &str| schema[key].as_f64();
    let rule = schema["x-kubernetes-validations"][0]["message"].as_str().unwrap_or_default();
    match schema["type"].as_str().unwrap_or_default() {
        _ if schema["enum"].is_array() => {
            let words = list(&schema["enum"]).filter_map(Value::as_str).map(|word| format!("`{word}`"));
            words.collect::<Vec<_>>().join(", ")
        }
        _ if is_secret_key(schema) => "Secret key".into(),
        _ if rule.contains("a duration") => "duration".into(),
        _ if schema["format"] == "date-time" => "time".into(),
        "array" => match bound("maxItems") {
            Some(most) => format!("list of {}, at most {most}", kind(&schema["items"])),
            None => format!("list of {}", kind(&schema["items"])),
        },
        "object" if schema["additionalProperties"].is_object() => {
            format!("map of {}", kind(&schema["additionalProperties"]))
        }
        "integer" => match (bound("minimum"), bound("maximum")) {
            (Some(least), Some(most)) => format!("integer, {least} to {most}"),
            (Some(least), None) if least > 0.0 => format!("integer, from {least}"),
            _ => "integer".into(),
        },
        other => other.into(),
    }
}
