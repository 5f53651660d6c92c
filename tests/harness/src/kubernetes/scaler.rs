//! Scalers, their status and their events.

use std::ops::Deref;

use anyhow::Result;
use k8s_openapi::api::events::v1::Event;
use kube::api::Api;
use serde_json::{Value, json};

use super::namespace::events_about;
use super::{Namespace, Tracked, merged};

pub struct Scaler {
    tracked: Tracked,
    events: Api<Event>,
}

impl Namespace {
    /// A scaler of the Deployment with the same name, on the sandbox's broker, with `spec` merged over that.
    pub async fn scaler(&self, name: &str, spec: Value) -> Result<Scaler> {
        let servers = [std::env::var("KAFKA_BOOTSTRAP")?];
        let usual = json!({"scaleTargetRef": {"name": name}, "kafka": {"bootstrapServers": servers}});
        let manifest = json!({
            "apiVersion": "cgscaler.io/v1alpha1", "kind": "ConsumerGroupScaler",
            "metadata": {"name": name}, "spec": merged(usual, spec),
        });
        Ok(Scaler {
            tracked: self.track(manifest).await?,
            events: Api::namespaced(self.client.clone(), &self.name),
        })
    }
}

fn condition(status: &Value, type_: &str) -> Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == type_).cloned().unwrap_or_default()
}

fn message(of: &Value) -> String {
    of["message"].as_str().unwrap_or_default().into()
}

impl Scaler {
    pub fn status(&self) -> Value {
        self.latest()["status"].take()
    }

    /// Null when the status has none of this type.
    pub fn condition(&self, type_: &str) -> Value {
        condition(&self.status(), type_)
    }

    /// Waits for a status that answers the present spec and passes `test`, and returns it.
    pub async fn until_status(&self, what: &str, test: impl Fn(&Value) -> bool) -> Result<Value> {
        let passes = |it: &Value| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"] && test(&it["status"])
        };
        Ok(self.until(what, passes).await?["status"].take())
    }

    /// Returns the status.
    pub async fn until_ready(&self) -> Result<Value> {
        self.until_status("Ready", |status| condition(status, "Ready")["status"] == "True").await
    }

    /// Waits until the decision has this reason, and returns its message.
    pub async fn until_reason(&self, reason: &str) -> Result<String> {
        Ok(message(&self.until_status(reason, |status| status["reason"] == reason).await?))
    }

    /// Waits until a condition is `holds` for this reason, and returns its message.
    pub async fn until_condition(&self, type_: &str, holds: bool, reason: &str) -> Result<String> {
        let wanted = if holds { "True" } else { "False" };
        let shown = |status: &Value| {
            let condition = condition(status, type_);
            condition["status"] == wanted && condition["reason"] == reason
        };
        let status = self.until_status(&format!("{type_}={wanted} with {reason}"), shown).await?;
        Ok(message(&condition(&status, type_)))
    }

    /// Waits until this is among the diagnoses, and returns its message.
    pub async fn until_diagnosis(&self, reason: &str) -> Result<String> {
        let find = |status: &Value| {
            status["diagnoses"].as_array()?.iter().find(|it| it["reason"] == reason).map(message)
        };
        Ok(find(&self.until_status(reason, |status| find(status).is_some()).await?).unwrap_or_default())
    }

    /// Merges `changes` into the spec; null removes a field.
    pub async fn change(&self, changes: Value) -> Result<()> {
        self.patch(json!({"spec": changes})).await
    }

    /// The oldest first.
    pub async fn events(&self) -> Result<Vec<Event>> {
        events_about(&self.events, "ConsumerGroupScaler", &self.name).await
    }
}

impl Deref for Scaler {
    type Target = Tracked;

    fn deref(&self) -> &Tracked {
        &self.tracked
    }
}
