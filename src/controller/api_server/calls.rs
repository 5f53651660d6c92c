//! Calls to the API server during one term of leadership: few at once, each with a deadline.

use std::error::Error;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use kube::api::{Api, ApiResource, Object, Patch, PatchParams};
use kube::core::DynamicResourceScope;
use kube::{Client, Resource};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::{Semaphore, watch};
use tokio::task::AbortHandle;

use super::mandate::Mandate;

/// The name that our writes carry in `managedFields` and in events.
pub const MANAGER: &str = "cgscaler";

const DEADLINE: Duration = Duration::from_secs(10);
const CALLS_PER_LANE: usize = 16;

/// Lanes queue apart, so that a wake never waits behind a thousand status writes.
#[derive(Clone, Copy)]
pub enum Lane {
    Scaling,
    /// Writes to targets whose last write failed, and may hang on a webhook again.
    Retrying,
    Reporting,
    Lookup,
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("{}", describe(.0))]
    Api(Box<kube::Error>),
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("this replica's lease has run out")]
    NotLeader,
}

impl CallError {
    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Api(error) => match error.as_ref() {
                kube::Error::Api(status) => Some(status.code),
                _ => None,
            },
            Self::Timeout | Self::NotLeader => None,
        }
    }
}

/// The API server's own sentence, or else the innermost cause, which is the one that says something.
pub fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return status.message.clone();
    }
    let causes = std::iter::successors(Some(error as &dyn Error), |&cause| cause.source());
    format!("no answer from the API server: {}", causes.last().unwrap_or(error))
}

pub async fn within<T>(
    deadline: Duration,
    call: impl Future<Output = kube::Result<T>>,
) -> Result<T, CallError> {
    let answer = tokio::time::timeout(deadline, call).await.map_err(|_| CallError::Timeout)?;
    answer.map_err(|error| CallError::Api(Box::new(error)))
}

/// Whether a user's text is safe as one segment of a URL's path. kube does not escape names.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
}

#[derive(Clone)]
pub struct ApiServer {
    pub client: Client,
    /// This replica's name.
    pub identity: Arc<str>,
    mandate: Mandate,
    lanes: Arc<[Semaphore; 4]>,
    term: watch::Receiver<()>,
}

/// Dropping this ends every task that [`ApiServer::spawn`] started.
pub struct Term {
    _open: watch::Sender<()>,
}

impl ApiServer {
    pub fn begin_term(client: Client, mandate: Mandate, identity: &str) -> (Self, Term) {
        let (open, term) = watch::channel(());
        let lanes = Arc::new(std::array::from_fn(|_| Semaphore::new(CALLS_PER_LANE)));
        (Self { client, identity: identity.into(), mandate, lanes, term }, Term { _open: open })
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let (mut term, work) = (self.term.clone(), Box::pin(work));
        let task = tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = term.changed() => {}
                () = work => {}
            }
        });
        task.abort_handle()
    }

    pub fn may_write(&self) -> bool {
        self.mandate.holds()
    }

    /// An API that decodes only the spec `S` and the status `T`, in one namespace or in all.
    pub fn objects<S: Clone, T: Clone>(
        &self,
        kind: &ApiResource,
        namespace: Option<&str>,
    ) -> Api<Object<S, T>> {
        self.objects_as(kind, namespace)
    }

    pub fn objects_as<K>(&self, kind: &ApiResource, namespace: Option<&str>) -> Api<K>
    where
        K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
    {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, kind),
            None => Api::all_with(self.client.clone(), kind),
        }
    }

    pub async fn read<T>(
        &self,
        lane: Lane,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, CallError> {
        let _turn = self.lanes[lane as usize].acquire().await;
        within(DEADLINE, call).await
    }

    /// Checks the mandate whenever the call could advance, so a process that was frozen sends nothing.
    pub async fn write<T>(
        &self,
        lane: Lane,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, CallError> {
        let mut call = pin!(self.read(lane, call));
        poll_fn(|context| match self.may_write() {
            true => call.as_mut().poll(context),
            false => Poll::Ready(Err(CallError::NotLeader)),
        })
        .await
    }

    /// Replaces a status whole, and never that of a newer object with the same name. The namespace of a
    /// cluster-wide object is empty.
    pub async fn replace_status(
        &self,
        kind: &ApiResource,
        (namespace, name): &(String, String),
        uid: &str,
        status: &impl Serialize,
    ) -> Result<(), CallError> {
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let patch = Patch::<()>::Json(serde_json::from_value(operations).expect("a well-formed JSON patch"));
        let params = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
        let namespace = Some(namespace.as_str()).filter(|namespace| !namespace.is_empty());
        let objects = self.objects::<Option<IgnoredAny>, IgnoredAny>(kind, namespace);
        self.write(Lane::Reporting, objects.patch_status(name, &params, &patch)).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_a_url() {
        assert!(is_name("kafka-user.v2"));
        for text in ["", "..", "../../other/secrets/x", "a/b", "a?watch=1", "a%2fb", "a b"] {
            assert!(!is_name(text), "{text}");
        }
    }
}
