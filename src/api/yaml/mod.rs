//! YAML in and out. Manifests are read as kubectl reads them, so both see the same objects.

mod parse;

use serde::Serialize;
use serde_json::Value;

pub use parse::ParseError;
use parse::{Lines, Node};

pub fn to_string(value: &impl Serialize) -> Result<String, serde_yaml::Error> {
    serde_yaml::to_string(value)
}

/// One object of a file: a document, or an item of a `List`.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub object: Value,
    /// Counted from 1, without the empty ones.
    pub document: usize,
    lines: Lines,
}

impl Manifest {
    pub fn kind(&self) -> &str {
        self.object["kind"].as_str().unwrap_or_default()
    }

    /// The API group, without its version.
    pub fn group(&self) -> &str {
        let api_version = self.object["apiVersion"].as_str().unwrap_or_default();
        api_version.split('/').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.object["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        self.object["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    /// The line of a field such as `spec.topics[1]`, else of its nearest parent, else of the object.
    pub fn line(&self, field: &str) -> usize {
        self.lines.at(field)
    }

    fn unpack(mut self, into: &mut Vec<Manifest>) {
        let is_list = self.kind().ends_with("List");
        let Some(items) = self.object.get_mut("items").and_then(Value::as_array_mut).filter(|_| is_list)
        else {
            return into.push(self);
        };
        let lines = self.lines.field("items").map_or(&[][..], |items| &items.items);
        for (mut object, lines) in std::mem::take(items).into_iter().zip(lines) {
            // The API server leaves these out of the items of a typed list.
            if let Some(fields) = object.as_object_mut().filter(|_| self.kind() != "List") {
                fields.entry("kind").or_insert(self.kind().trim_end_matches("List").into());
                fields.entry("apiVersion").or_insert(self.object["apiVersion"].clone());
            }
            Manifest { object, document: self.document, lines: lines.clone() }.unpack(into);
        }
    }
}

/// The objects of a YAML or JSON file.
pub fn manifests(bytes: &[u8]) -> Result<Vec<Manifest>, ParseError> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut manifests = Vec::new();
    for (Node { value, lines }, document) in parse::documents(&text)?.into_iter().zip(1..) {
        Manifest { object: value, document, lines }.unpack(&mut manifests);
    }
    Ok(manifests)
}

/// The path of `key` in the object at `parent`.
pub fn join(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Vec<Manifest> {
        manifests(text.as_bytes()).unwrap()
    }

    #[test]
    fn lists_are_unpacked_and_empty_documents_dropped() {
        let all = read(
            "---\n# none\n---\nkind: A\n---\nkind: List\nitems:\n- kind: B\n- kind: C\n  spec:\n    x: 1\n",
        );
        let found: Vec<_> = all.iter().map(|manifest| (manifest.kind(), manifest.document)).collect();
        assert_eq!(found, [("A", 1), ("B", 2), ("C", 2)]);
        assert_eq!([all[2].line("spec.x"), all[2].line("spec.y"), all[2].line("z")], [11, 10, 9]);
    }

    #[test]
    fn a_byte_order_mark_utf_16_and_crlf_change_nothing() {
        let saved = "\u{feff}kind: A\r\nname: \u{e9}\r\n";
        let utf_16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [saved.as_bytes(), &utf_16] {
            assert_eq!(manifests(bytes).unwrap()[0].object, json!({"kind": "A", "name": "\u{e9}"}));
        }
    }

    #[test]
    fn unquoted_words_mean_what_they_mean_to_kubectl() {
        let all =
            read("a: [yes, 'yes', \"off\", off, 010, 1_000, 2.0, 30s]\nb: &b {c: 1}\nd: {<<: *b, e: 2}");
        assert_eq!(all[0].object["a"], json!([true, "yes", "off", false, 8, 1000, 2, "30s"]));
        assert_eq!(all[0].object["d"], json!({"c": 1, "e": 2}));
    }

    #[test]
    fn a_line_is_found_past_list_items_and_keys_with_dots() {
        let all = read("labels:\n  a: 1\n  a.b/c: 2\nlist:\n- x\n- z: 1\n  w: 2\nlabels2: {}\n");
        assert_eq!(["labels.a.b/c", "list[1].w", "list[7]"].map(|path| all[0].line(path)), [3, 7, 4]);
    }

    #[test]
    fn what_would_exhaust_memory_or_time_is_refused_by_name() {
        let (many, long) = (|item: &str| vec![item; 4000].join(","), "k".repeat(400_000));
        for (text, cause) in [
            (
                format!("a: &a [{}]\nb: [{}]", many("1"), many("*a")),
                "aliases repeat more than 200,000 values",
            ),
            (format!("a: &a {long}\nb: [{}]", many("*a")), "expands to more than 64 MiB"),
            (format!("? {long}\n: [{}]", many("{a: 1}")), "a key is longer than 1024 bytes"),
            (format!("{{\"{long}\": 1}}"), "a key is longer than 1024 bytes"),
            (format!("a: {}", "[".repeat(1_000_000)), "nests more than 100 levels deep"),
            (format!("a: {}{}", "[".repeat(150), "]".repeat(150)), "nests more than 100 levels deep"),
            ("- ".repeat(100_000), "nests more than 100 levels deep"),
        ] {
            // The commands parse on the main thread, whose stack is larger than a test's.
            let parse = move || manifests(text.as_bytes()).map(|_| ()).unwrap_err().to_string();
            let error = std::thread::Builder::new().stack_size(8 << 20).spawn(parse).unwrap().join().unwrap();
            assert!(error.contains(cause) && error.contains("line ") && error.len() < 200, "{error}");
        }
    }
}
