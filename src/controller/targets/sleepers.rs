//! Finding targets that the operator put to sleep, and waking them where no scaler will.

use kube::api::{Api, ApiResource, DynamicObject, ListParams};
use tracing::{info, warn};

use super::discovery::discover;
use super::key::TargetKey;
use super::scale::{built_in_kinds, is_built_in, is_marked_asleep, read_scale, write_scale};
use super::sleep_list::SleepList;
use crate::api::TargetRef;
use crate::controller::api_server::{ApiServer, CallError, Event, Lane, Severity, is_name, persist};
use crate::scaling::Reason;

const PAGE: u32 = 200;

pub struct Sleeper {
    pub key: TargetKey,
    api_version: String,
}

/// Every workload that is marked asleep, or listed as such.
pub async fn sleepers(
    api: &ApiServer,
    sleep_list: &SleepList,
    namespace: Option<&str>,
) -> Result<Vec<Sleeper>, CallError> {
    let listed = persist(|| sleep_list.read()).await?;
    let within = listed.iter().filter(|(place, _)| namespace.is_none_or(|namespace| namespace == place));
    let mut found: Vec<Sleeper> = within.map(|(place, target)| Sleeper::of(place, target)).collect();
    for kind in built_in_kinds() {
        found.extend(persist(|| marked(api, &kind, namespace)).await?);
    }
    Ok(found)
}

async fn marked(
    api: &ApiServer,
    kind: &ApiResource,
    namespace: Option<&str>,
) -> Result<Vec<Sleeper>, CallError> {
    let workloads: Api<DynamicObject> = api.objects_as(kind, namespace);
    let (mut params, mut found) = (ListParams::default().limit(PAGE), Vec::new());
    loop {
        let page = api.read(Lane::Lookup, workloads.list_metadata(&params)).await?;
        for metadata in page.items.into_iter().map(|it| it.metadata).filter(is_marked_asleep) {
            let name = (metadata.namespace.unwrap_or_default(), metadata.name.unwrap_or_default());
            let key = TargetKey::new(name, &kind.api_version, &kind.kind);
            found.push(Sleeper { key, api_version: kind.api_version.clone() });
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(found);
        }
    }
}

impl Sleeper {
    pub fn of(namespace: &str, target: &TargetRef) -> Self {
        Self { key: TargetKey::of(namespace, target), api_version: target.api_version.clone() }
    }

    /// Starts one pod if it is at zero, and gives the cause in the log and in an event on the workload.
    /// False if that has failed for some minutes.
    pub async fn wake(&self, api: &ApiServer, sleep_list: &SleepList, cause: &str) -> bool {
        let (key, namespace) = (&self.key, &self.key.name.0);
        match persist(|| self.start_a_pod(api)).await {
            Ok(None) => {}
            Ok(Some((kind, uid))) => {
                let note = format!("0 -> 1 replicas: {cause}, so no record would wake it");
                info!(from = 0, to = 1, reason = %Reason::Waking, "{} {namespace}/{} {note}", key.kind, key.name.1);
                let event =
                    Event { severity: Severity::Normal, action: "ScaleUp", reason: Reason::Waking, note };
                event.publish(api, &kind, &key.name, &uid).await;
            }
            Err(error) => {
                warn!("{key} in {namespace} stays asleep although {cause}; scale it up by hand: {error}");
                return false;
            }
        }
        if !is_built_in(&self.api_version, &key.kind)
            && let Err(error) = persist(|| sleep_list.remove(key)).await
        {
            warn!("{key} in {namespace} is still listed as asleep, so it may be woken once more: {error}");
        }
        true
    }

    /// Returns the workload's kind and UID if it was at zero.
    async fn start_a_pod(&self, api: &ApiServer) -> Result<Option<(ApiResource, String)>, String> {
        let name = &self.key.name;
        if !is_name(&name.1) {
            return Ok(None);
        }
        let kind = discover(api, &self.api_version, &self.key.kind).await?;
        let scale = match read_scale(api, &kind, name).await {
            Err(error) if error.code() == Some(404) => return Ok(None),
            other => other.map_err(|error| error.to_string())?,
        };
        if scale.spec.and_then(|spec| spec.replicas) > Some(0) {
            return Ok(None);
        }
        let version = scale.metadata.resource_version.unwrap_or_default();
        write_scale(api, Lane::Scaling, &kind, name, &version, 1).await.map_err(|error| error.to_string())?;
        Ok(Some((kind, scale.metadata.uid.unwrap_or_default())))
    }
}
