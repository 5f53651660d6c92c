//! Watches a scope's scalers and HPAs, and runs one task for each scaler.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::api::ApiResource;
use tracing::{info, warn};

use super::api_server::{ApiServer, Change, Name, Notifiers, watch};
use super::connections::ScopedConnections;
use super::reporting::ScalerId;
use super::scaler::{self, Declared, Inbox, Order, RawScaler, claim_of_scaler, stored_status};
use super::scope::{Scope, Shared};
use super::targets::{Claimant, Rivals, SleepList, Targets, claim_of_hpa, sleepers};
use crate::scaling::count;

struct Running {
    uid: String,
    generation: i64,
    inbox: Arc<Inbox>,
}

pub fn start(
    api: &ApiServer,
    shared: &Arc<Shared>,
    connections: ScopedConnections,
    namespace: Option<&str>,
) -> Arc<Scope> {
    let (notifiers, namespace) = (Notifiers::default(), namespace.map(str::to_owned));
    let scope = Arc::new(Scope {
        api: api.clone(),
        shared: shared.clone(),
        connections,
        targets: Targets::new(api.clone(), namespace.clone(), notifiers.clone()),
        sleep_list: SleepList::new(api, shared.settings.lease.as_ref()),
        rivals: Rivals::new(notifiers),
        namespace,
    });
    api.spawn(follow_hpas(scope.clone()));
    api.spawn(follow_scalers(scope.clone()));
    if shared.settings.selector.is_some() {
        api.spawn(follow_all_claims(scope.clone()));
    }
    api.spawn(wake_abandoned(scope.clone()));
    scope
}

async fn follow_hpas(scope: Arc<Scope>) {
    let hpas =
        scope.api.objects(&ApiResource::erase::<HorizontalPodAutoscaler>(&()), scope.namespace.as_deref());
    watch(hpas, None, |change| scope.rivals.note(Claimant::Hpa, &change, |hpa| Some(claim_of_hpa(hpa))))
        .await;
}

/// A scaler that another release runs is a rival all the same.
async fn follow_all_claims(scope: Arc<Scope>) {
    let scalers = scope.api.objects(&ScalerId::resource(), scope.namespace.as_deref());
    watch(scalers, None, |change| scope.rivals.note(Claimant::Scaler, &change, claim_of_scaler)).await;
}

async fn follow_scalers(scope: Arc<Scope>) {
    let (namespace, selector) = (scope.namespace.as_deref(), scope.shared.settings.selector.as_deref());
    let mut running = HashMap::new();
    let mut announced = false;
    watch(scope.api.objects(&ScalerId::resource(), namespace), selector, |change| {
        if selector.is_none() {
            scope.rivals.note(Claimant::Scaler, &change, claim_of_scaler);
        }
        match change {
            Change::Listed(name, raw) | Change::Changed(name, raw) => apply(&scope, &mut running, name, &raw),
            Change::Gone(name) => running.remove(&name).iter().for_each(|gone| gone.inbox.send(Order::Stop)),
            Change::Synced if !std::mem::replace(&mut announced, true) => {
                let place = namespace.map_or("all namespaces".into(), |it| format!("namespace {it}"));
                info!("watching {} in {place}", count(running.len() as u64, "scaler"));
            }
            Change::Synced | Change::Failed(_) => {}
        }
    })
    .await;
}

/// Only a new generation reaches a running scaler, so its own status writes never wake it.
fn apply(scope: &Arc<Scope>, running: &mut HashMap<Name, Running>, name: Name, raw: &RawScaler) {
    let declared = || Order::Follow(Declared::of(raw));
    let (uid, generation) =
        (raw.metadata.uid.clone().unwrap_or_default(), raw.metadata.generation.unwrap_or(0));
    if let Some(known) = running.get_mut(&name).filter(|known| known.uid == uid) {
        if std::mem::replace(&mut known.generation, generation) != generation {
            known.inbox.send(declared());
        }
        return;
    }
    let inbox = Arc::new(Inbox::default());
    inbox.send(declared());
    let created = raw.metadata.creation_timestamp.as_ref().map(|time| time.0);
    let id = ScalerId { name: name.clone(), uid: uid.clone(), created };
    scope.api.spawn(scaler::start(scope.clone(), id, inbox.clone(), stored_status(raw)));
    if let Some(replaced) = running.insert(name, Running { uid, generation, inbox }) {
        replaced.inbox.send(Order::Stop);
    }
}

/// Wakes the targets whose scalers were deleted while no operator led.
async fn wake_abandoned(scope: Arc<Scope>) {
    scope.synced().await;
    let asleep =
        sleepers(&scope.api, &scope.sleep_list, scope.namespace.as_deref()).await.unwrap_or_else(|error| {
            warn!("cannot look for targets that sleep with no scaler, and will at the next start: {error}");
            Vec::new()
        });
    let abandoned = asleep.iter().filter(|sleeper| scope.rivals.scaler_in_charge(&sleeper.key).is_none());
    futures::future::join_all(
        abandoned.map(|it| it.wake(&scope.api, &scope.sleep_list, "no scaler watches over it any more")),
    )
    .await;
}
