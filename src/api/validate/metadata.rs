//! The rules that the API server has for every object's `metadata`.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use regex::Regex;
use serde_json::Value;

use super::{Fault, schema};

const LABEL: &str = "[a-z0-9]([a-z0-9-]*[a-z0-9])?";
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(ObjectMeta).to_value());
static SUBDOMAIN: LazyLock<Regex> = LazyLock::new(|| whole(&format!(r"{LABEL}(\.{LABEL})*")));
static WORD: LazyLock<Regex> = LazyLock::new(|| whole("[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"));

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^{pattern}$")).expect("the patterns are fixed")
}

fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && SUBDOMAIN.is_match(name)
}

fn is_key(key: &str) -> bool {
    key.split_once('/')
        .map_or(WORD.is_match(key), |(prefix, name)| is_subdomain(prefix) && WORD.is_match(name))
}

pub fn check(mut value: Value, faults: &mut Vec<Fault>) -> ObjectMeta {
    let mut found = Vec::new();
    if !value.is_null() {
        schema::check(&SCHEMA, &mut value, &mut found);
    }
    let mut metadata = ObjectMeta::default();
    if found.is_empty() {
        match serde_json::from_value::<Option<ObjectMeta>>(value) {
            Ok(parsed) => {
                metadata = parsed.unwrap_or_default();
                names(&metadata, &mut found);
            }
            Err(error) => found.push(Fault::new("", error.to_string())),
        }
    }
    let path = |field: &str| format!("metadata.{field}").trim_end_matches('.').to_owned();
    faults.extend(found.into_iter().map(|fault| Fault { field: path(&fault.field), ..fault }));
    metadata
}

fn names(metadata: &ObjectMeta, faults: &mut Vec<Fault>) {
    let mut require = |holds: bool, field: &str, problem: &str| {
        faults.extend((!holds).then(|| Fault::new(field, problem)));
    };
    let generated = metadata.generate_name.as_ref().map(|prefix| format!("{prefix}x"));
    let name = metadata.name.clone().filter(|name| !name.is_empty()).or(generated);
    require(name.is_some(), "name", "missing; give it a name");
    require(
        name.as_deref().is_none_or(is_subdomain),
        "name",
        "write at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end",
    );
    let namespace = metadata.namespace.as_deref().unwrap_or_default();
    require(
        namespace.is_empty()
            || (is_subdomain(namespace) && namespace.len() <= 63 && !namespace.contains('.')),
        "namespace",
        "write at most 63 lower-case letters, digits and '-', with a letter or digit at each end",
    );

    let word = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
    let bad_key = format!("write the key as {word}, after an optional prefix such as example.com/");
    for (key, value) in metadata.labels.iter().flatten() {
        let field = format!("labels.{key}");
        require(is_key(key), &field, &bad_key);
        require(value.is_empty() || WORD.is_match(value), &field, &format!("write the value as {word}"));
    }
    let mut bytes = 0;
    for (key, value) in metadata.annotations.iter().flatten() {
        require(is_key(&key.to_lowercase()), &format!("annotations.{key}"), &bad_key);
        bytes += key.len() + value.len();
    }
    require(bytes <= MAX_ANNOTATION_BYTES, "annotations", "must be at most 256 KiB in all");
}
