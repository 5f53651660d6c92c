//! The API server's verdict on a manifest, reached offline from the same CRD.

mod metadata;
mod schema;

use kube::Resource;
use kube::core::{ObjectMeta, cel};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::yaml::Manifest;
use super::{ConsumerGroupScaler, Kafka, Spec, crd};

/// What is wrong with one field, and how to mend it. It quotes no value, which could be a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct Fault {
    pub field: String,
    pub problem: String,
}

impl Fault {
    fn new(field: &str, problem: impl Into<String>) -> Self {
        Self { field: field.to_owned(), problem: problem.into() }
    }
}

/// One CRD's schema with its rules compiled.
struct Kind {
    name: String,
    schema: Value,
    rules: cel::CompiledSchema,
}

pub struct Validator {
    /// The scaler's first.
    kinds: [Kind; 3],
    evaluator: cel::Validator,
}

impl Default for Validator {
    fn default() -> Self {
        let kinds = crd::crds().map(|crd| {
            let schema = crd::schema_of(&crd);
            Kind { name: crd.spec.names.kind, rules: cel::compile_schema(&schema), schema }
        });
        Self { kinds, evaluator: cel::Validator::new() }
    }
}

impl Validator {
    /// Whether this is meant as one of our kinds, or is so broken that it could be one. Other projects
    /// have a `KafkaConnection` too.
    pub fn concerns(manifest: &Manifest) -> bool {
        manifest.kind().eq_ignore_ascii_case(&ConsumerGroupScaler::kind(&()))
            || manifest.group() == ConsumerGroupScaler::group(&())
            || manifest.kind().is_empty()
    }

    /// Whether this is meant as a connection of either kind. Whatever else concerns us is taken for a scaler.
    pub fn is_connection(&self, object: &Value) -> bool {
        self.connection_kind(object).is_some()
    }

    fn connection_kind(&self, object: &Value) -> Option<&Kind> {
        let name = object["kind"].as_str()?;
        self.kinds[1..].iter().find(|kind| kind.name.eq_ignore_ascii_case(name))
    }

    /// All that the API server or the operator would refuse in a scaler or a connection.
    pub fn faults(&self, object: &Value) -> Vec<Fault> {
        let (kafka, sasl_field) = match self.connection_kind(object) {
            Some(kind) => (self.admit::<Kafka>(kind, object).map(|(_, kafka)| kafka), "spec.sasl"),
            None => (self.validate(object).map(|scaler| scaler.spec.kafka), "spec.kafka.sasl"),
        };
        match kafka {
            Ok(kafka) => Vec::from_iter(
                kafka.check_encryption().err().map(|error| Fault::new(sasl_field, error.problem)),
            ),
            Err(faults) => faults,
        }
    }

    /// The scaler as the API server would store it, or all that it would refuse. A spec that gives no
    /// policy is refused too.
    pub fn validate(&self, object: &Value) -> Result<ConsumerGroupScaler, Vec<Fault>> {
        let (metadata, spec) = self.admit::<Spec>(&self.kinds[0], object)?;
        spec.policy().map_err(|error| vec![Fault::new(error.field, error.problem)])?;
        Ok(ConsumerGroupScaler { metadata, spec, status: None })
    }

    fn admit<S: DeserializeOwned>(&self, kind: &Kind, object: &Value) -> Result<(ObjectMeta, S), Vec<Fault>> {
        let mut object = object.clone();
        let Some(fields) = object.as_object_mut() else {
            return Err(vec![Fault::new("kind", "missing: this is not a Kubernetes object")]);
        };
        let mut faults = Vec::new();
        for (field, wanted) in [("apiVersion", &*ConsumerGroupScaler::api_version(&())), ("kind", &kind.name)]
        {
            if fields.remove(field).is_none_or(|found| found != *wanted) {
                faults.push(Fault::new(field, format!("must be {wanted}")));
            }
        }
        let metadata = metadata::check(fields.remove("metadata").unwrap_or_default(), &mut faults);
        // Applying a manifest never writes the status.
        fields.remove("status");
        schema::check(&kind.schema, &mut object, &mut faults);

        let well_formed = faults.is_empty();
        let broken_rules = self.evaluator.validate_compiled(&kind.rules, &object, None).err();
        for broken in broken_rules.into_iter().flatten() {
            // A rule cannot be evaluated on a field that is missing or of the wrong type.
            let is_real = broken.kind == cel::ErrorKind::ValidationFailure || well_formed;
            if is_real && faults.iter().all(|fault| fault.field != broken.field_path || well_formed) {
                faults.push(Fault::new(&broken.field_path, broken.message));
            }
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        let spec = serde_json::from_value(object["spec"].take());
        Ok((metadata, spec.map_err(|error| vec![Fault::new("spec", error.to_string())])?))
    }
}
