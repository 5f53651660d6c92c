//! A scaler as the API server holds it. Another release may have written it, so any part may fail to decode.

use kube::api::Object;
use serde::Deserialize;
use serde_json::Value;

use crate::api::{Mode, Spec, Status, TargetRef};
use crate::controller::targets::{Claim, TargetKey};

/// Decoded no further than JSON, so that no object can stall the watch or lose its status to a bad spec.
pub type RawScaler = Object<Option<Value>, Value>;

/// One generation of a spec.
pub struct Declared {
    pub generation: i64,
    /// Known even if the rest cannot be read, so that a sleeping target can be woken.
    pub target: Option<TargetRef>,
    pub spec: Result<Box<Spec>, String>,
}

impl Declared {
    pub fn of(raw: &RawScaler) -> Self {
        let decode = |spec| {
            Box::deserialize(spec)
                .map_err(|error| format!("this release of the operator cannot read the spec: {error}"))
        };
        Self {
            generation: raw.metadata.generation.unwrap_or(0),
            target: target_of(raw),
            spec: raw.spec.as_ref().ok_or_else(|| "there is no spec".to_owned()).and_then(decode),
        }
    }
}

fn target_of(raw: &RawScaler) -> Option<TargetRef> {
    TargetRef::deserialize(&raw.spec.as_ref()?["scaleTargetRef"]).ok()
}

/// What was learned, and the record of a sleep, survive a fault in any other field.
pub fn stored_status(raw: &RawScaler) -> Status {
    let Some(status) = &raw.status else { return Status::default() };
    Status::deserialize(status).unwrap_or_else(|_| Status {
        subject: Deserialize::deserialize(&status["subject"]).ok(),
        learned: Deserialize::deserialize(&status["learned"]).ok(),
        ..Status::default()
    })
}

/// Only a scaler that would write claims its target.
pub fn claim_of_scaler(raw: &RawScaler) -> Option<(TargetKey, Claim)> {
    let (target, metadata) = (target_of(raw)?, &raw.metadata);
    let mode = Option::<Mode>::deserialize(&raw.spec.as_ref()?["mode"]).ok()?.unwrap_or_default();
    let created = metadata.creation_timestamp.as_ref().map(|time| time.0);
    let claim = Claim::Scaler { created, name: metadata.name.clone()? };
    (mode == Mode::Auto).then_some((TargetKey::of(metadata.namespace.as_ref()?, &target), claim))
}

#[cfg(test)]
mod tests {
    use kube::core::ObjectList;
    use serde_json::json;

    use super::*;

    /// Only another release's CRD lets such objects in, so no test can put them on the shared API server.
    #[test]
    fn an_object_that_does_not_decode_spoils_neither_its_list_nor_its_record_of_a_sleep() {
        let spec = |mode| {
            let kafka = json!({"bootstrapServers": ["kafka:9092"]});
            json!({"scaleTargetRef": {"name": "worker"}, "kafka": kafka, "consumerGroup": "a", "mode": mode})
        };
        let status = json!({"lag": "much", "learned": {"asleepSince": "2026-01-01T00:00:00Z"}});
        let list = json!({"metadata": {}, "items": [
            {"metadata": {"name": "odd"}, "spec": spec("Turbo"), "status": status},
            {"metadata": {"name": "bare"}},
            {"metadata": {"name": "fine"}, "spec": spec("Auto")},
        ]});
        let list: ObjectList<RawScaler> = serde_json::from_str(&list.to_string()).unwrap();
        let [odd, bare, fine] = &list.items[..] else { panic!("three objects") };

        assert!(Declared::of(odd).spec.unwrap_err().contains("unknown variant `Turbo`"));
        assert_eq!(Declared::of(odd).target.unwrap().name, "worker");
        assert!(stored_status(odd).memory().asleep_since.is_some());
        assert!(Declared::of(bare).spec.is_err());
        assert!(Declared::of(fine).spec.is_ok());
    }
}
