//! A test's own namespace.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Namespace as NamespaceObject;
use k8s_openapi::api::events::v1::Event;
use kube::api::{Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, PostParams};
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::Tracked;
use crate::kafka::unique;

const CRDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../crds");

/// The user that a test's operator runs as. It has only what [`Namespace::grant`] gives it.
pub(super) const OPERATOR_USER: &str = "cgscaler-under-test";

/// Dropping it deletes it with all that it holds.
pub struct Namespace {
    pub name: String,
    /// An administrator's.
    pub client: Client,
}

impl Namespace {
    /// Creates a namespace whose name starts with `prefix`, where the operator has the rights that it documents.
    pub async fn new(prefix: &str) -> Result<Self> {
        static CRD: OnceCell<()> = OnceCell::const_new();
        // Never the user's own cluster.
        std::env::var("SANDBOX_DIR").context("run this under tests/sandbox/run")?;
        CRD.get_or_try_init(install_crd).await?;

        let namespace = Self { name: unique(prefix), client: Client::try_default().await? };
        let object = serde_json::from_value(json!({"metadata": {"name": namespace.name}}))?;
        Api::<NamespaceObject>::all(namespace.client.clone()).create(&PostParams::default(), &object).await?;
        let rule = |group: &str, resources: &[&str], verbs: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
        let rules = json!([
            rule("cgscaler.io", &["consumergroupscalers", "kafkaconnections"], &["get", "list", "watch"]),
            rule("cgscaler.io", &["consumergroupscalers/status", "kafkaconnections/status"], &["patch"]),
            rule("apps", &["deployments", "statefulsets"], &["get", "list", "watch"]),
            rule("apps", &["deployments/scale", "statefulsets/scale"], &["get", "patch"]),
            rule("autoscaling", &["horizontalpodautoscalers"], &["list", "watch"]),
            rule("", &["pods"], &["list"]),
            rule("", &["pods"], &["patch"]),
            rule("", &["secrets"], &["get"]),
            rule("events.k8s.io", &["events"], &["create"]),
            rule("coordination.k8s.io", &["leases"], &["get", "create", "update", "patch"]),
        ]);
        namespace.grant("operator", rules).await?;
        Ok(namespace)
    }

    /// Gives the operator a Role of this name with these rules.
    pub async fn grant(&self, role: &str, rules: Value) -> Result<()> {
        let (version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": role}));
        self.create(json!({"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": rules}))
            .await?;
        self.create(json!({
            "apiVersion": version, "kind": "RoleBinding", "metadata": metadata,
            "roleRef": {"kind": "Role", "name": role},
            "subjects": [{"kind": "User", "name": OPERATOR_USER}],
        }))
        .await?;
        Ok(())
    }

    /// Takes away the operator's rule that grants just this.
    pub async fn revoke(&self, resource: &str, verb: &str) -> Result<()> {
        let roles = self.api("rbac.authorization.k8s.io/v1", "Role");
        let mut role = roles.get("operator").await?;
        let rules = role.data["rules"].as_array_mut().context("the Role has no rules")?;
        let is_it = |rule: &Value| rule["resources"] == json!([resource]) && rule["verbs"] == json!([verb]);
        rules.remove(rules.iter().position(is_it).context("the Role has no such rule")?);
        Ok(roles.replace("operator", &PostParams::default(), &role).await.map(drop)?)
    }

    /// The events about one object, the oldest first.
    pub async fn events(&self, kind: &str, name: &str) -> Result<Vec<Event>> {
        events_about(&Api::namespaced(self.client.clone(), &self.name), kind, name).await
    }

    /// A `KafkaConnection`, or a `ClusterKafkaConnection` that goes with this namespace.
    pub async fn connection(&self, kind: &str, name: &str, spec: Value) -> Result<Tracked> {
        let mut manifest = json!({"apiVersion": "cgscaler.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
        if kind == "KafkaConnection" {
            return self.track(manifest).await;
        }
        manifest["metadata"]["ownerReferences"] = self.as_owner().await?;
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("cgscaler.io", "v1alpha1", kind));
        let api = Api::all_with(self.client.clone(), &resource);
        let created = api.create(&PostParams::default(), &serde_json::from_value(manifest)?).await?;
        Tracked::new(api, created)
    }

    /// The `ownerReferences` of a cluster-wide object that should go with this namespace.
    pub async fn as_owner(&self) -> Result<Value> {
        let uid = Api::<NamespaceObject>::all(self.client.clone()).get(&self.name).await?.metadata.uid;
        Ok(json!([{"apiVersion": "v1", "kind": "Namespace", "name": self.name, "uid": uid}]))
    }

    pub fn api(&self, api_version: &str, kind: &str) -> Api<DynamicObject> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        Api::namespaced_with(self.client.clone(), &self.name, &resource)
    }

    /// Creates any namespaced object from its manifest.
    pub async fn create(&self, manifest: Value) -> Result<DynamicObject> {
        Ok(self.api_of(&manifest)?.create(&PostParams::default(), &serde_json::from_value(manifest)?).await?)
    }

    /// Creates an object, and records every version of it.
    pub async fn track(&self, manifest: Value) -> Result<Tracked> {
        Tracked::new(self.api_of(&manifest)?, self.create(manifest).await?)
    }

    /// `values` maps keys to text. To change one, patch its `stringData`.
    pub async fn secret(&self, name: &str, values: Value) -> Result<Tracked> {
        self.track(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}),
        )
        .await
    }

    fn api_of(&self, manifest: &Value) -> Result<Api<DynamicObject>> {
        let field = |name| manifest[name].as_str().with_context(|| format!("the manifest has no {name}"));
        Ok(self.api(field("apiVersion")?, field("kind")?))
    }
}

pub(super) async fn events_about(events: &Api<Event>, kind: &str, name: &str) -> Result<Vec<Event>> {
    let about = format!("regarding.kind={kind},regarding.name={name}");
    let mut events = events.list(&ListParams::default().fields(&about)).await?.items;
    events.sort_by_key(|event| event.event_time.as_ref().map(|time| time.0));
    Ok(events)
}

async fn install_crd() -> Result<()> {
    let apply = ["apply", "--server-side", "--force-conflicts", "--validate=false", "-f", CRDS];
    let established = ["wait", "--for=condition=Established", "--timeout=120s", "-f", CRDS];
    for arguments in [&apply[..], &established] {
        let output = Command::new("kubectl").args(arguments).output().await.context("cannot run kubectl")?;
        ensure!(
            output.status.success(),
            "kubectl {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(())
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // The test's runtime cannot be waited on from here, and the test's client lives on it.
        let delete = async {
            let namespaces = Api::<NamespaceObject>::all(Config::infer().await?.try_into()?);
            anyhow::Ok(namespaces.delete(&self.name, &DeleteParams::background()).await.map(drop)?)
        };
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(delete);
        if let Ok(Err(error)) = std::thread::scope(|scope| scope.spawn(run).join()) {
            eprintln!("namespace {} is left behind: {error}", self.name);
        }
    }
}
