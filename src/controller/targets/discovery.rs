//! Finds where a kind is served, and that it can be scaled.

use kube::api::ApiResource;
use kube::core::GroupVersion;

use crate::controller::api_server::{ApiServer, Lane, is_name};

/// The error is a sentence for the scaler's status.
pub async fn discover(api: &ApiServer, api_version: &str, kind: &str) -> Result<ApiResource, String> {
    let version = (api_version.parse::<GroupVersion>().ok())
        .filter(|_| api_version.splitn(2, '/').all(is_name))
        .ok_or_else(|| format!("{api_version:?} is not an apiVersion"))?;
    let listing = match version.group.is_empty() {
        true => api.read(Lane::Lookup, api.client.list_core_api_resources(api_version)).await,
        false => api.read(Lane::Lookup, api.client.list_api_group_resources(api_version)).await,
    };
    let resources = match listing {
        Ok(listing) => listing.resources,
        Err(error) if error.code() == Some(404) => Vec::new(),
        Err(error) => return Err(format!("cannot look up {api_version}: {error}")),
    };
    let resource = (resources.iter())
        .find(|resource| resource.kind == kind && !resource.name.contains('/'))
        .ok_or_else(|| format!("the cluster has no kind {kind} in {api_version}"))?;
    let scale = format!("{}/scale", resource.name);
    if !resource.namespaced || !resources.iter().any(|resource| resource.name == scale) {
        return Err(format!("{kind} in {api_version} has no /scale subresource in a namespace"));
    }
    Ok(ApiResource::from_gvk_with_plural(&version.with_kind(kind), &resource.name))
}
