//! The watched copy of every workload of one kind.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backon::Retryable;
use kube::api::{ApiResource, Object};
use serde_json::Value;

use super::discovery::discover;
use super::key::TargetKey;
use super::scale::is_built_in;
use super::workload::Workload;
use crate::controller::api_server::{ApiServer, Change, Name, Notifiers, delays, watch};
use crate::lock::lock;

pub enum Lookup {
    /// The first list has not arrived.
    Pending,
    Unusable(String),
    Missing,
    Found(Arc<ApiResource>, Arc<Workload>),
}

pub struct Kind {
    api_version: String,
    kind: String,
    notifiers: Notifiers<TargetKey>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` until the first list has succeeded or failed.
    resource: Option<Result<Arc<ApiResource>, String>>,
    workloads: HashMap<Name, Arc<Workload>>,
    /// Some workload of this kind has shown `readyReplicas`, so where it is absent it is zero.
    reports_ready: bool,
}

impl Kind {
    pub fn new(api_version: &str, kind: &str, notifiers: Notifiers<TargetKey>) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), notifiers, state: Mutex::default() }
    }

    pub async fn follow(&self, api: &ApiServer, namespace: Option<&str>) {
        let discovery = (|| discover(api, &self.api_version, &self.kind))
            .retry(delays(Duration::from_secs(1), Duration::from_secs(30)))
            .notify(|message: &String, _| self.settle(Err(message.clone())));
        let Ok(resource) = discovery.await.map(Arc::new) else { return };
        let mut synced = false;
        watch(api.objects(&resource, namespace), None, |change| match change {
            Change::Listed(name, object) => self.replace(name, Some(self.digest(&object))),
            Change::Changed(name, object) => self.update(name, self.digest(&object)),
            Change::Gone(name) => self.replace(name, None),
            Change::Synced => {
                synced = true;
                self.settle(Ok(resource.clone()));
            }
            // An old copy is safe to act on: a write names the version that it rests on.
            Change::Failed(_) if synced => {}
            Change::Failed(cause) => self.settle(Err(format!("cannot watch {}: {cause}", resource.plural))),
        })
        .await;
    }

    pub fn lookup(&self, name: &Name) -> Lookup {
        let state = lock(&self.state);
        match (&state.resource, state.workloads.get(name)) {
            (None, _) => Lookup::Pending,
            (Some(Err(message)), _) => Lookup::Unusable(message.clone()),
            (Some(Ok(_)), None) => Lookup::Missing,
            (Some(Ok(resource)), Some(workload)) => Lookup::Found(resource.clone(), workload.clone()),
        }
    }

    pub fn digest(&self, object: &Object<Option<Value>, Value>) -> Workload {
        let mut workload = Workload::new(object, is_built_in(&self.api_version, &self.kind));
        let mut state = lock(&self.state);
        state.reports_ready |= workload.ready.is_some();
        workload.ready = workload.ready.or(state.reports_ready.then_some(0));
        workload
    }

    /// Keeps the newer of the two: the watch can lag behind our own reads and writes.
    pub fn update(&self, name: Name, workload: Workload) {
        let mut state = lock(&self.state);
        if !state.workloads.get(&name).is_some_and(|known| workload.is_older_than(known)) {
            state.workloads.insert(name.clone(), Arc::new(workload));
            self.notifiers.notify(&TargetKey::new(name, &self.api_version, &self.kind));
        }
    }

    pub fn replace(&self, name: Name, workload: Option<Workload>) {
        match workload {
            Some(workload) => lock(&self.state).workloads.insert(name.clone(), Arc::new(workload)),
            None => lock(&self.state).workloads.remove(&name),
        };
        self.notifiers.notify(&TargetKey::new(name, &self.api_version, &self.kind));
    }

    fn settle(&self, resource: Result<Arc<ApiResource>, String>) {
        lock(&self.state).resource = Some(resource);
        self.notifiers.notify_each(|target| target.kind == self.kind);
    }
}
