//! Reads the kubeconfig's cluster, with kubectl's flags.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use kube::api::{ApiResource, DynamicObject, GetParams, ListParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::{ListMeta, Request};
use kube::{Client, Config, Resource};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::flags::duration;
use crate::scaling::Span;

/// As kubectl's own, so that a large list is never in memory whole.
const PAGE: u32 = 500;

#[derive(clap::Args)]
pub struct ClusterFlags {
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,

    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,

    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// How long to wait for each answer of the API server
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    request_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The object does not exist or, for a list, the cluster has no such kind.
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Failed(String),
}

pub struct Cluster {
    client: Client,
    server: String,
    /// `None` for all.
    namespace: Option<String>,
    timeout: Duration,
}

impl ClusterFlags {
    async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Ok(match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        })
    }

    pub async fn connect(&self) -> Result<Cluster> {
        // Only the outer message: a parser's own would quote the file, which holds credentials.
        let config = self.config().await.map_err(|error| {
            let cause = error.to_string();
            let cause = cause.lines().next().unwrap_or_default();
            anyhow!("found no cluster; check KUBECONFIG, --kubeconfig and --context: {cause}")
        })?;
        let namespace = self.namespace.as_ref().unwrap_or(&config.default_namespace);
        Ok(Cluster {
            namespace: (!self.all_namespaces).then(|| namespace.clone()),
            server: config.cluster_url.to_string(),
            timeout: self.request_timeout,
            client: Client::try_from(config)?,
        })
    }
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    items: Option<Vec<T>>,
}

impl Cluster {
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// Such as `namespace shop`.
    pub fn place(&self) -> String {
        self.namespace().map_or("any namespace".into(), |namespace| format!("namespace {namespace}"))
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        kind: &ApiResource,
        namespace: &str,
        name: &str,
    ) -> Result<T, ReadError> {
        let path = DynamicObject::url_path(kind, Some(namespace));
        self.send(Request::new(path).get(name, &GetParams::default())).await
    }

    /// Gives `each` the objects that `params` selects, a page at a time.
    pub async fn list<T: DeserializeOwned>(
        &self,
        kind: &ApiResource,
        params: ListParams,
        mut each: impl FnMut(T),
    ) -> Result<(), ReadError> {
        let request = Request::new(DynamicObject::url_path(kind, self.namespace()));
        let mut params = params.limit(PAGE);
        loop {
            let page: Page<T> = self.send(request.list(&params)).await?;
            page.items.into_iter().flatten().for_each(&mut each);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    async fn send<T: DeserializeOwned>(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<T, ReadError> {
        let (server, failed) = (&self.server, ReadError::Failed);
        let request = request.map_err(|error| failed(error.to_string()))?;
        match tokio::time::timeout(self.timeout, self.client.request(request)).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => {
                Err(ReadError::NotFound(status.message))
            }
            Ok(Err(kube::Error::Api(status))) => Err(failed(status.message)),
            Ok(Err(error)) => {
                Err(failed(format!("cannot read from {server}: {}", anyhow!(error).root_cause())))
            }
            Err(_) => Err(failed(format!("{server} did not answer in {}", Span(self.timeout)))),
        }
    }
}
