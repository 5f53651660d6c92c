//! A scaler's hold on its target.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use kube::api::ApiResource;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::key::TargetKey;
use super::kind::{Kind, Lookup};
use super::scale::{read_scale, write_scale};
use super::workload::Workload;
use crate::controller::api_server::{ApiServer, CallError, Lane, Listening, Notifiers};
use crate::lock::lock;
use crate::scaling::{Reason, Replicas, Why};

/// Watches each kind for as long as a scaler points at it.
pub struct Targets {
    api: ApiServer,
    namespace: Option<String>,
    notifiers: Notifiers<TargetKey>,
    kinds: Mutex<HashMap<(String, String), Weak<Followed>>>,
}

struct Followed {
    kind: Arc<Kind>,
    task: AbortHandle,
}

impl Drop for Followed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Targets {
    pub fn new(api: ApiServer, namespace: Option<String>, notifiers: Notifiers<TargetKey>) -> Self {
        Self { api, namespace, notifiers, kinds: Mutex::default() }
    }

    /// Notifies `task` whenever the target or its rivals change, until the handle is dropped.
    pub fn follow(&self, key: TargetKey, api_version: &str, task: &Arc<Notify>) -> TargetHandle {
        let listening = self.notifiers.listen(&key, task);
        let mut kinds = lock(&self.kinds);
        kinds.retain(|_, followed| followed.strong_count() > 0);
        let slot = kinds.entry((api_version.into(), key.kind.clone())).or_default();
        let followed = slot.upgrade().unwrap_or_else(|| {
            let kind = Arc::new(Kind::new(api_version, &key.kind, self.notifiers.clone()));
            let (watched, api, namespace) = (kind.clone(), self.api.clone(), self.namespace.clone());
            let task = self.api.spawn(async move { watched.follow(&api, namespace.as_deref()).await });
            Arc::new(Followed { kind, task })
        });
        *slot = Arc::downgrade(&followed);
        TargetHandle { key, api: self.api.clone(), followed, _listening: listening }
    }
}

pub struct TargetHandle {
    pub key: TargetKey,
    api: ApiServer,
    followed: Arc<Followed>,
    _listening: Listening<TargetKey>,
}

/// A workload as it was when a decision was made.
pub struct Seen {
    pub resource: Arc<ApiResource>,
    pub workload: Arc<Workload>,
}

impl TargetHandle {
    /// `None` until the kind has been listed. Costs no call, except for a changed workload of a custom kind.
    pub async fn read(&self) -> Result<Option<Seen>, Why> {
        let (key, kind) = (&self.key, &self.followed.kind);
        let (resource, mut workload) = match kind.lookup(&key.name) {
            Lookup::Pending => return Ok(None),
            Lookup::Unusable(message) => return Err(Why::new(Reason::TargetUnusable, message)),
            Lookup::Missing => {
                let message = format!("there is no {key} in namespace {}", key.name.0);
                return Err(Why::new(Reason::TargetNotFound, message));
            }
            Lookup::Found(resource, workload) => (resource, workload),
        };
        if workload.needs_scale {
            let scale = Box::pin(read_scale(&self.api, &resource, &key.name)).await.map_err(|error| {
                Why::new(Reason::TargetUnusable, format!("cannot read the scale of {key}: {error}"))
            })?;
            workload = Arc::new(workload.with_scale(scale));
            kind.update(key.name.clone(), Workload::clone(&workload));
        }
        Ok(Some(Seen { resource, workload }))
    }

    pub fn is_marked_asleep(&self) -> bool {
        matches!(self.followed.kind.lookup(&self.key.name), Lookup::Found(_, workload) if workload.is_marked_asleep)
    }

    /// False when the workload has changed since it was seen. The next [`Self::read`] is up to date either way.
    pub async fn scale(&self, lane: Lane, seen: &Seen, replicas: Replicas) -> Result<bool, CallError> {
        let (name, kind) = (&self.key.name, &self.followed.kind);
        match write_scale(&self.api, lane, &seen.resource, name, &seen.workload.version, replicas).await {
            Ok(scale) => {
                let written = Workload {
                    set_by: None,
                    is_marked_asleep: replicas == 0 && seen.workload.is_built_in,
                    ..seen.workload.with_scale(scale)
                };
                kind.update(name.clone(), written);
                Ok(true)
            }
            Err(error) if error.code() == Some(409) => {
                let workloads = self.api.objects(&seen.resource, Some(&name.0));
                let fresh = self.api.read(Lane::Scaling, workloads.get(&name.1)).await?;
                kind.update(name.clone(), kind.digest(&fresh));
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }
}
