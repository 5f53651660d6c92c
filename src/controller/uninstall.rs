//! Waking every sleeping target, once the operator has been removed.

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use kube::api::ListParams;
use kube::{Client, ResourceExt};
use tracing::info;

use super::api_server::{ApiServer, Lane, Mandate, persist};
use super::scaler::{RawScaler, claim_of_scaler, stored_status};
use super::scope::Settings;
use super::targets::{SleepList, Sleeper, sleepers};
use crate::api::ConsumerGroupScaler;
use crate::scaling::count;

const AT_ONCE: usize = 16;

/// Starts one pod of each target that sleeps, unless its scaler belongs to a release with another selector.
pub async fn wake_all(client: Client, settings: &Settings) -> Result<()> {
    let mandate = Mandate::default();
    mandate.assume();
    let (api, _term) = ApiServer::begin_term(client, mandate, &settings.identity);
    let sleep_list = SleepList::new(&api, settings.lease.as_ref());
    let (mut asleep, mut failed) = (Vec::new(), 0u32);
    for namespace in settings.scopes() {
        asleep.extend(to_wake(&api, &sleep_list, namespace, settings.selector.as_deref()).await?);
    }
    let mut wakes = futures::stream::iter(&asleep)
        .map(|sleeper| sleeper.wake(&api, &sleep_list, "the operator was uninstalled"))
        .buffer_unordered(AT_ONCE);
    while let Some(is_awake) = wakes.next().await {
        failed += u32::from(!is_awake);
    }
    ensure!(failed == 0, "{} could not be woken", count(failed, "target"));
    info!("no target is left asleep");
    Ok(())
}

async fn to_wake(
    api: &ApiServer,
    sleep_list: &SleepList,
    namespace: Option<&str>,
    selector: Option<&str>,
) -> Result<Vec<Sleeper>> {
    let ours = scalers(api, namespace, selector).await?;
    let mut others = if selector.is_some() { scalers(api, namespace, None).await? } else { Vec::new() };
    others.retain(|other| ours.iter().all(|our| our.metadata.uid != other.metadata.uid));
    let theirs: Vec<_> = others.iter().filter_map(claim_of_scaler).map(|(target, _)| target).collect();

    let mut asleep =
        sleepers(api, sleep_list, namespace).await.context("cannot look for sleeping targets")?;
    // A target that release 0.1 put to sleep is neither marked nor listed.
    for scaler in &ours {
        let status = stored_status(scaler);
        if let Some(subject) = status.subject.as_ref().filter(|_| status.memory().asleep_since.is_some()) {
            asleep.push(Sleeper::of(&scaler.namespace().unwrap_or_default(), &subject.target));
        }
    }
    asleep.sort_by(|a, b| a.key.cmp(&b.key));
    asleep.dedup_by(|a, b| a.key == b.key);
    asleep.retain(|sleeper| !theirs.contains(&sleeper.key));
    Ok(asleep)
}

async fn scalers(api: &ApiServer, namespace: Option<&str>, selector: Option<&str>) -> Result<Vec<RawScaler>> {
    let scalers = api.objects(&kube::api::ApiResource::erase::<ConsumerGroupScaler>(&()), namespace);
    let params = ListParams { label_selector: selector.map(str::to_owned), ..ListParams::default() };
    let list = || async {
        match api.read(Lane::Lookup, scalers.list(&params)).await {
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            other => other.map(|list| list.items),
        }
    };
    persist(list).await.context("cannot list the scalers")
}
