//! Secrets, read by name alone and shared by the scalers that name them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use crate::controller::api_server::{ApiServer, Lane, Name, is_name};
use crate::lock::lock;

const FRESH_FOR: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// A Secret's values, or a sentence that says why there are none.
pub type Contents = Result<BTreeMap<String, ByteString>, String>;

#[derive(Default)]
pub struct Secrets(Mutex<HashMap<Name, Weak<SharedSecret>>>);

impl Secrets {
    /// The values are forgotten with the last handle.
    pub fn share(&self, name: Name) -> Arc<SharedSecret> {
        let mut secrets = lock(&self.0);
        if let Some(shared) = secrets.get(&name).and_then(Weak::upgrade) {
            return shared;
        }
        if secrets.len() == secrets.capacity() {
            secrets.retain(|_, shared| shared.strong_count() > 0);
        }
        let shared = Arc::new(SharedSecret { name: name.clone(), latest: tokio::sync::Mutex::default() });
        secrets.insert(name, Arc::downgrade(&shared));
        shared
    }
}

pub struct SharedSecret {
    name: Name,
    /// With the moment when it is due to be read again.
    latest: tokio::sync::Mutex<Option<(Arc<Contents>, Instant)>>,
}

impl SharedSecret {
    pub fn name(&self) -> &str {
        &self.name.1
    }

    /// Returns the same `Arc` for as long as the Secret is unchanged.
    pub async fn contents(&self, api: &ApiServer) -> Arc<Contents> {
        let mut latest = self.latest.lock().await;
        let known = match latest.as_ref() {
            Some((contents, due)) if Instant::now() < *due => return contents.clone(),
            other => other.map(|(contents, _)| contents.clone()),
        };
        let (read, certain) = Box::pin(self.read(api)).await;
        let due = Instant::now() + if read.is_ok() { FRESH_FOR } else { RETRY_AFTER };
        // A credential stays good while the API server is away.
        let contents = known.filter(|known| !certain || **known == read).unwrap_or_else(|| Arc::new(read));
        *latest = Some((contents.clone(), due));
        contents
    }

    /// Also says whether the answer is about the Secret, rather than about the API server.
    async fn read(&self, api: &ApiServer) -> (Contents, bool) {
        let (namespace, name) = &self.name;
        if !is_name(name) {
            return (Err(format!("{name:?} is not the name of a Secret")), true);
        }
        let secrets = Api::<Secret>::namespaced(api.client.clone(), namespace);
        match api.read(Lane::Lookup, secrets.get_opt(name)).await {
            Ok(Some(secret)) => (Ok(secret.data.unwrap_or_default()), true),
            Ok(None) => (Err(format!("there is no Secret {name} in namespace {namespace}")), true),
            Err(error) => (Err(format!("cannot read Secret {name}: {error}")), error.code() == Some(403)),
        }
    }
}
