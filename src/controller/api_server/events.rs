//! Kubernetes events. Each is an object of its own: kube's recorder would show "4 -> 8" as "2 -> 4 (x2)".

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, ApiResource, ObjectMeta, PostParams};
use tracing::debug;

use super::calls::{ApiServer, Lane, MANAGER};
use super::watch::Name;
use crate::controller::text::clipped;
use crate::scaling::Reason;

/// The API server refuses a longer note.
const LONGEST_NOTE: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub enum Severity {
    Normal,
    Warning,
}

pub struct Event {
    pub severity: Severity,
    pub action: &'static str,
    pub reason: Reason,
    pub note: String,
}

impl Event {
    /// Publishes it for one object. A failure is only logged.
    pub fn publish(
        self,
        api: &ApiServer,
        kind: &ApiResource,
        (namespace, name): &Name,
        uid: &str,
    ) -> impl Future<Output = ()> + use<> {
        let prefix = name[..name.floor_char_boundary(50)].trim_end_matches(['.', '-']);
        let event = v1::Event {
            metadata: ObjectMeta { generate_name: Some(format!("{prefix}-")), ..ObjectMeta::default() },
            event_time: Some(MicroTime(Timestamp::now())),
            type_: Some(format!("{:?}", self.severity)),
            action: Some(self.action.into()),
            reason: Some(self.reason.to_string()),
            note: Some(clipped(&self.note, LONGEST_NOTE)),
            reporting_controller: Some(MANAGER.into()),
            reporting_instance: Some(clipped(&api.identity, 128)),
            regarding: Some(ObjectReference {
                api_version: Some(kind.api_version.clone()),
                kind: Some(kind.kind.clone()),
                namespace: Some(namespace.clone()),
                name: Some(name.clone()),
                uid: Some(uid.into()),
                ..ObjectReference::default()
            }),
            ..v1::Event::default()
        };
        let events = Api::namespaced(api.client.clone(), namespace);
        let (api, object) = (api.clone(), format!("{namespace}/{name}"));
        async move {
            if let Err(error) =
                api.write(Lane::Reporting, events.create(&PostParams::default(), &event)).await
            {
                debug!("{object} could not publish an event: {error}");
            }
        }
    }
}
