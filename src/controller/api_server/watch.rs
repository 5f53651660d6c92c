//! A watch that never ends.

use std::collections::HashSet;
use std::fmt::Debug;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tracing::{info, warn};

use super::backoff::Retry;
use super::calls::describe;
use crate::clock;

/// A watch that has been silent for this long is opened anew, in case its connection died unnoticed.
const WATCH_SECONDS: u32 = 60;
/// A page is decoded whole before it is cut down, so this bounds the memory that a list takes.
const PAGE: u32 = 100;

/// An object's namespace and name.
pub type Name = (String, String);

pub enum Change<K> {
    /// From a list, which is the truth whatever was known before.
    Listed(Name, K),
    Changed(Name, K),
    /// Deleted, or no longer selected.
    Gone(Name),
    /// Every object that exists has been reported.
    Synced,
    /// The first failure since the watch last worked.
    Failed(String),
}

pub async fn watch<K>(api: Api<K>, selector: Option<&str>, mut report: impl FnMut(Change<K>))
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let mut config = watcher::Config::default().timeout(WATCH_SECONDS).page_size(PAGE);
    config.label_selector = selector.map(str::to_owned);
    let path = api.resource_url().to_owned();
    let mut events = pin!(watcher::watcher(api, config));
    let mut backoff = Retry::new(Duration::from_millis(500), Duration::from_secs(10));
    let mut failed_at = Instant::now();
    let name = |object: &K| (object.namespace().unwrap_or_default(), object.name_any());
    let (mut known, mut listed) = (HashSet::new(), HashSet::new());

    while let Some(event) = events.next().await {
        if !matches!(event, Err(_) | Ok(Event::Init)) && backoff.failures() > 0 {
            info!("watching {path} again");
            backoff.reset();
        }
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(object)) => {
                known.insert(name(&object));
                listed.insert(name(&object));
                report(Change::Listed(name(&object), object));
            }
            Ok(Event::InitDone) => {
                known.difference(&listed).for_each(|gone| report(Change::Gone(gone.clone())));
                known = std::mem::take(&mut listed);
                report(Change::Synced);
            }
            Ok(Event::Apply(object)) => {
                known.insert(name(&object));
                report(Change::Changed(name(&object), object));
            }
            Ok(Event::Delete(object)) => {
                known.remove(&name(&object));
                report(Change::Gone(name(&object)));
            }
            // The version that we watched from has expired, and the watcher lists again.
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
            Err(error) => {
                // A watch with nothing to report gives no other sign that it worked in between.
                if std::mem::replace(&mut failed_at, Instant::now()).elapsed().as_secs()
                    > WATCH_SECONDS.into()
                {
                    backoff.reset();
                }
                if backoff.failures() == 0 {
                    let cause = cause(&error);
                    warn!("cannot watch {path}: {cause}; trying again");
                    report(Change::Failed(cause));
                }
                // The CRD has been deleted, and every object with it.
                if matches!(&error, watcher::Error::InitialListFailed(kube::Error::Api(it)) if it.code == 404)
                {
                    known.drain().for_each(|gone| report(Change::Gone(gone)));
                    report(Change::Synced);
                }
                tokio::time::sleep(backoff.fail(clock::now())).await;
            }
        }
    }
}

fn cause(error: &watcher::Error) -> String {
    use watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => describe(error),
        other => other.to_string(),
    }
}
