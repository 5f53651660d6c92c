//! The CustomResourceDefinitions.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;

use super::{ClusterKafkaConnection, ConsumerGroupScaler, KafkaConnection};

/// The scaler's.
pub fn crd() -> CustomResourceDefinition {
    edited(ConsumerGroupScaler::crd(), tidy)
}

/// The scaler's, then those of the two kinds of connection.
pub fn crds() -> [CustomResourceDefinition; 3] {
    let connection = |crd| edited(edited(crd, tidy), require_brokers);
    [crd(), connection(KafkaConnection::crd()), connection(ClusterKafkaConnection::crd())]
}

/// [`crds`] as one YAML stream.
pub fn crds_yaml() -> anyhow::Result<String> {
    let documents: Result<Vec<_>, _> = crds().iter().map(super::yaml::to_string).collect();
    Ok(documents?.join("---\n"))
}

/// The scaler's OpenAPI schema.
pub(super) fn schema() -> serde_json::Value {
    schema_of(&crd())
}

pub(super) fn schema_of(crd: &CustomResourceDefinition) -> serde_json::Value {
    serde_json::json!(crd.spec.versions[0].schema.as_ref().map(|schema| &schema.open_api_v3_schema))
}

fn edited(mut crd: CustomResourceDefinition, edit: fn(&mut JSONSchemaProps)) -> CustomResourceDefinition {
    let versions = crd.spec.versions.iter_mut();
    versions.filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut()).for_each(edit);
    crd
}

/// A connection has the fields of a scaler's `kafka`, but cannot refer to another connection.
fn require_brokers(schema: &mut JSONSchemaProps) {
    if let Some(spec) = schema.properties.as_mut().and_then(|parts| parts.get_mut("spec")) {
        spec.properties.get_or_insert_default().remove("connectionRef");
        spec.required.get_or_insert_default().push("bootstrapServers".into());
    }
}

fn tidy(schema: &mut JSONSchemaProps) {
    // Kubernetes warns of the unsigned formats, which it does not know.
    if let Some(format) = &mut schema.format {
        *format = format.replace("uint", "int");
    }
    // Doc comments are wrapped for the source, not for `kubectl explain`.
    if let Some(description) = &mut schema.description {
        *description = description.replace('\n', " ");
    }
    // The API server then drops a key that was left empty, rather than storing a null.
    schema.nullable = None;
    schema.properties.iter_mut().flat_map(|properties| properties.values_mut()).for_each(tidy);
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        tidy(items);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(values)) = &mut schema.additional_properties {
        tidy(values);
    }
}
