//! Parses YAML into JSON values with the line of each field, within limits of size.

use std::fmt;

use serde::de::{self, Deserialize, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::ExternalMessageSource::Parser;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{DuplicateKeyPolicy, Error, NonFiniteFloatPolicy, Spanned, UserMessageFormatter};

use crate::scaling::grouped;

/// Keys, scalars, lists and maps in one file. A Deployment as the API server prints it has about 300.
const MAX_VALUES: usize = 2_000_000;
/// Of those, the ones that aliases repeat.
const MAX_REPEATED_VALUES: usize = 200_000;
const MAX_TEXT_MIB: usize = 64;
const MAX_DEPTH: usize = 100;
const MAX_KEY_BYTES: usize = 1024;

/// It gives a line and a column, and quotes no value.
#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    TooLarge(String),
}

/// Where a value starts, and where its parts do. A field starts at its key.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    pub line: usize,
    /// Sorted by key.
    fields: Box<[(Box<str>, Lines)]>,
    pub items: Box<[Lines]>,
}

impl Lines {
    pub fn field(&self, key: &str) -> Option<&Lines> {
        let found = self.fields.binary_search_by_key(&key, |(key, _)| key).ok()?;
        Some(&self.fields[found].1)
    }

    /// The line at a path such as `spec.topics[1]`, else of its nearest parent. A key may have dots.
    pub fn at(&self, path: &str) -> usize {
        let item = || {
            let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
            Some((self.items.get(index.parse::<usize>().ok()?)?, rest))
        };
        let field = || {
            let path = path.strip_prefix('.').unwrap_or(path);
            let ends = path.rmatch_indices(['.', '[']).map(|(end, _)| end);
            std::iter::once(path.len())
                .chain(ends)
                .find_map(|end| Some((self.field(&path[..end])?, &path[end..])))
        };
        item().or_else(field).map_or(self.line, |(part, rest)| part.at(rest))
    }
}

pub struct Node {
    pub value: Value,
    pub lines: Lines,
}

/// The documents that are not empty.
pub fn documents(text: &str) -> Result<Vec<Node>, ParseError> {
    let options = serde_saphyr::options! {
        // kubectl reads YAML 1.1, and takes the last of a repeated key.
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        null_as_string: true,
        emit_comments: false,
        // A snippet could show a secret.
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_REPEATED_VALUES },
        budget: serde_saphyr::budget! {
            max_nodes: MAX_VALUES,
            max_total_scalar_bytes: MAX_TEXT_MIB << 20,
            max_depth: MAX_DEPTH,
            // These follow from the limits above.
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| explain(&error))
}

fn explain(error: &Error) -> ParseError {
    let mut cause = error;
    while let Error::AliasError { error, .. } = cause {
        cause = error;
    }
    let values = |most| grouped(most as u64);
    let too_deep = format!("it nests more than {MAX_DEPTH} levels deep");
    let excess = match cause {
        Error::ExternalMessage { source, .. } if matches!(&**source, Parser(error) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded)) => {
            too_deep
        }
        Error::AliasReplayLimitExceeded { .. } => {
            format!("its aliases repeat more than {} values", values(MAX_REPEATED_VALUES))
        }
        Error::Budget { breach, .. } => match breach {
            BudgetBreach::Nodes { .. } => format!("it has more than {} values", values(MAX_VALUES)),
            BudgetBreach::Depth { .. } => too_deep,
            BudgetBreach::ScalarBytes { .. } => format!("it expands to more than {MAX_TEXT_MIB} MiB"),
            _ => "its anchors hold too much".into(),
        },
        _ => return ParseError::Invalid(cause.render_with_formatter(&UserMessageFormatter)),
    };
    let line = error.location().map(|place| format!(", at line {}", place.line())).unwrap_or_default();
    ParseError::TooLarge(excess + &line)
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value: Unplaced(mut node), referenced, .. } = Spanned::deserialize(deserializer)?;
        node.lines.line = referenced.line() as usize;
        Ok(node)
    }
}

/// A node before its own line is known.
struct Unplaced(Node);

impl<'de> Deserialize<'de> for Unplaced {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor).map(Self)
    }
}

struct NodeVisitor;

fn scalar<E>(value: impl Into<Value>) -> Result<Node, E> {
    Ok(Node { value: value.into(), lines: Lines::default() })
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        scalar(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        scalar(value)
    }

    fn visit_i128<E>(self, value: i128) -> Result<Node, E> {
        scalar(value as f64)
    }

    fn visit_u128<E>(self, value: u128) -> Result<Node, E> {
        scalar(value as f64)
    }

    /// `2.0` reaches the API server as `2`.
    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        if value.fract() == 0.0 && value.abs() < 1e18 { scalar(value as i64) } else { scalar(value) }
    }

    fn visit_str<E>(self, text: &str) -> Result<Node, E> {
        scalar(text)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let (mut values, mut items) = (Vec::new(), Vec::new());
        while let Some(Node { value, lines }) = access.next_element()? {
            values.push(value);
            items.push(lines);
        }
        Ok(Node { value: values.into(), lines: Lines { items: items.into(), ..Lines::default() } })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let (mut values, mut fields) = (Map::new(), std::collections::BTreeMap::new());
        while let Some(Spanned::<String> { value: key, referenced, .. }) = access.next_key()? {
            if key.len() > MAX_KEY_BYTES {
                return Err(de::Error::custom(format!(
                    "a key is longer than {MAX_KEY_BYTES} bytes, at line {}",
                    referenced.line()
                )));
            }
            let Unplaced(Node { value, lines }) = access.next_value()?;
            fields.insert(key.as_str().into(), Lines { line: referenced.line() as usize, ..lines });
            values.insert(key, value);
        }
        Ok(Node {
            value: values.into(),
            lines: Lines { fields: fields.into_iter().collect(), ..Lines::default() },
        })
    }
}
