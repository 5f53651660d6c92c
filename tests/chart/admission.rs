//! A scaler lends its author none of the operator's rights.

use anyhow::{Result, ensure};
use harness::kubernetes::{Namespace, merged, until};
use harness::shell::Shell;
use serde_json::{Value, json};

use crate::{EXTRA_TARGET, install_in};

/// A user who may write any scaler, but get only the Secret `mine` and scale only the targets `mine`.
struct Author {
    shell: Shell,
    namespace: Namespace,
}

impl Author {
    async fn new() -> Result<Self> {
        Self::under("").await
    }

    /// `flags` are Helm's.
    async fn under(flags: &str) -> Result<Self> {
        let (shell, namespace) = (Shell::shared()?, Namespace::new("admission").await?);
        install_in(&shell, &namespace, &format!("{EXTRA_TARGET} {flags}")).await?;
        let mine = |group: &str, resource: &str, verb: &str| json!({"apiGroups": [group], "resources": [resource], "resourceNames": ["mine"], "verbs": [verb]});
        let rules = json!([
            {"apiGroups": ["cgscaler.io"], "resources": ["consumergroupscalers", "consumergroupscalers/scale", "kafkaconnections"], "verbs": ["*"]},
            mine("", "secrets", "get"),
            mine("apps", "deployments/scale", "patch"),
            mine("apps", "statefulsets/scale", "update"),
            mine("example.com", "octopodes/scale", "patch"),
            mine("example.com", "widgets/scale", "patch"),
        ]);
        namespace.grant("author", rules).await?;
        let name = &namespace.name;
        shell.run(&format!("kubectl -n {name} create rolebinding me --role author --user author")).await?;

        let author = Self { shell, namespace };
        until("the policy to take effect", async || {
            let refusal = author.declare(json!({"scaleTargetRef": {"name": "theirs"}})).await?;
            Ok(refusal.filter(|refusal| refusal.contains("ValidatingAdmissionPolicy")))
        })
        .await?;
        Ok(author)
    }

    /// Why the API server refuses, if it does.
    async fn kubectl(&self, arguments: &str, input: &str) -> Result<Option<String>> {
        let script = format!("kubectl --as author -n {} {arguments}", self.namespace.name);
        Ok(self.shell.attempt(&script, input).await?.err())
    }

    async fn declare(&self, changes: Value) -> Result<Option<String>> {
        let spec = json!({
            "scaleTargetRef": {"name": "mine"}, "kafka": {"bootstrapServers": ["kafka:9092"]}, "consumerGroup": "g",
        });
        self.create("ConsumerGroupScaler", merged(spec, changes)).await
    }

    async fn create(&self, kind: &str, spec: Value) -> Result<Option<String>> {
        let object = json!({"apiVersion": "cgscaler.io/v1alpha1", "kind": kind, "metadata": {"name": "new"}, "spec": spec});
        self.kubectl("create --dry-run=server --validate=false -f -", &object.to_string()).await
    }
}

#[track_caller]
fn assert_refused(refusal: Option<String>, words: &str) {
    assert!(refusal.as_ref().is_some_and(|it| it.contains(words)), "wanted {words:?}, got {refusal:?}");
}

/// The path of every reference to a Secret in the schema, so that a new one cannot go unchecked.
fn secret_fields(schema: &Value, path: &str) -> Vec<String> {
    let properties = &schema["properties"];
    if properties["name"].is_object() && properties["key"].is_object() {
        return vec![path.into()];
    }
    let children = properties.as_object().into_iter().flatten();
    children.flat_map(|(name, child)| secret_fields(child, &format!("{path}/{name}"))).collect()
}

#[tokio::test]
async fn an_author_may_name_only_secrets_that_they_may_get() -> Result<()> {
    let author = Author::new().await?;
    let mine = json!({"name": "mine"});
    let tls = json!({"ca": mine, "certificate": mine, "key": mine, "keyPassword": mine});
    let oauth =
        json!({"tokenUrl": "https://example.com", "clientIdFrom": mine, "clientSecret": mine, "ca": mine});
    let aws =
        json!({"region": "eu-west-1", "accessKeyId": mine, "secretAccessKey": mine, "sessionToken": mine});
    let specs = [
        json!({"mechanism": "PLAIN", "usernameFrom": mine, "password": mine}),
        json!({"mechanism": "OAUTHBEARER", "oauth": oauth}),
        json!({"mechanism": "AWS_MSK_IAM", "aws": aws}),
        json!({"mechanism": "GSSAPI", "kerberos": {"principal": "app@EXAMPLE.COM", "keytab": mine}}),
    ]
    .map(|sasl| json!({"kafka": {"tls": tls, "sasl": sasl}}));
    for spec in &specs {
        assert_eq!(author.declare(spec.clone()).await?, None);
        let connection = merged(spec["kafka"].clone(), json!({"bootstrapServers": ["kafka:9092"]}));
        assert_eq!(author.create("KafkaConnection", connection).await?, None);
    }

    let crd = serde_json::to_value(cgscaler::api::crd())?;
    let fields =
        secret_fields(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"], "");
    ensure!(fields.len() >= 12, "the schema has only {fields:?}");
    for field in fields {
        let spec = specs.iter().find(|spec| spec.pointer(&field).is_some());
        let mut spec = spec.unwrap_or_else(|| panic!("no spec above sets {field}")).clone();
        *spec.pointer_mut(&field).unwrap() = json!({"name": "theirs"});
        let words = format!("spec{} names Secret \"theirs\"", field.replace('/', "."));
        assert_refused(author.declare(spec.clone()).await?, &words);
        let connection = merged(spec["kafka"].take(), json!({"bootstrapServers": ["kafka:9092"]}));
        assert_refused(author.create("KafkaConnection", connection).await?, &words.replace(".kafka", ""));
    }
    Ok(())
}

#[tokio::test]
async fn an_author_may_name_only_targets_that_they_may_scale() -> Result<()> {
    let author = Author::new().await?;
    for (version, kind, resource) in [
        ("apps/v1", "Deployment", "deployments"),
        ("apps/v1", "StatefulSet", "statefulsets"),
        ("example.com/v1", "Octopus", "octopodes"),
        ("example.com/v1", "Widget", "widgets"),
    ] {
        let target = |name| json!({"scaleTargetRef": {"apiVersion": version, "kind": kind, "name": name}});
        assert_eq!(author.declare(target("mine")).await?, None);
        let words =
            format!("\"theirs\", which you may not scale: you need patch or update on {resource}/scale");
        assert_refused(author.declare(target("theirs")).await?, &words);
    }
    let in_core_group = json!({"scaleTargetRef": {"apiVersion": "v1", "kind": "ReplicationController"}});
    assert_refused(author.declare(in_core_group).await?, "replicationcontrollers/scale");
    Ok(())
}

#[tokio::test]
async fn another_authors_secret_cannot_be_sent_to_new_brokers() -> Result<()> {
    let author = Author::new().await?;
    let sasl = json!({"mechanism": "PLAIN", "username": "them", "password": {"name": "theirs"}});
    author.namespace.scaler("mine", json!({"consumerGroup": "g", "kafka": {"sasl": sasl}})).await?;

    let patch = json!({"spec": {"kafka": {"bootstrapServers": ["elsewhere:9092"]}}});
    let refusal = author.kubectl(&format!("patch cgs mine --type merge --patch '{patch}'"), "").await?;
    assert_refused(refusal, "names Secret \"theirs\"");

    // What leaves the spec alone needs no such right.
    assert_eq!(author.kubectl("annotate cgs mine note=seen", "").await?, None);
    assert_eq!(author.kubectl("delete cgs mine", "").await?, None);
    Ok(())
}

#[tokio::test]
async fn only_those_who_may_scale_a_target_may_set_its_scalers_floor_through_scale() -> Result<()> {
    let author = Author::new().await?;
    for name in ["mine", "theirs"] {
        author.namespace.scaler(name, json!({"consumerGroup": "g", "maxReplicas": 4})).await?;
    }
    let scale = async |name: &str| {
        author.kubectl(&format!("scale cgs {name} --replicas 9 --dry-run=server"), "").await
    };
    until("the policy to know both scalers", async || {
        let is_refused =
            scale("theirs").await?.is_some_and(|why| why.contains("\"theirs\", which you may not scale"));
        Ok((is_refused && scale("mine").await?.is_none()).then_some(()))
    })
    .await?;

    let hpa = "--as system:serviceaccount:kube-system:horizontal-pod-autoscaler";
    let name = &author.namespace.name;
    let scale = json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": {"name": "theirs", "namespace": name}, "spec": {"replicas": 9}});
    let path = format!("/apis/cgscaler.io/v1alpha1/namespaces/{name}/consumergroupscalers/theirs/scale");
    author.shell.feed(&format!("kubectl {hpa} replace --raw {path} -f -"), &scale.to_string()).await?;

    let edit = r#"patch cgs mine --type merge --patch '{"spec": {"minReplicas": 9}}'"#;
    assert_refused(author.kubectl(edit, "").await?, "minReplicas is above maxReplicas");
    Ok(())
}

#[tokio::test]
async fn an_administrator_can_allow_only_cluster_wide_connections_whose_authors_need_their_secrets()
-> Result<()> {
    let author = Author::under("--set allowedConnections={ClusterKafkaConnection}").await?;
    let through =
        |kind| json!({"kafka": {"bootstrapServers": null, "connectionRef": {"kind": kind, "name": "main"}}});
    assert_eq!(author.declare(through("ClusterKafkaConnection")).await?, None);
    for spec in [json!({}), through("KafkaConnection")] {
        assert_refused(author.declare(spec).await?, "only in the form ClusterKafkaConnection");
    }

    let name = &author.namespace.name;
    let grant = format!(
        "kubectl create clusterrole {name} --verb create --resource clusterkafkaconnections
         kubectl create clusterrolebinding {name} --clusterrole {name} --user author"
    );
    author.shell.run(&grant).await?;
    let create = async |namespace: &str| {
        let spec = json!({"bootstrapServers": ["a:1"], "namespaces": ["*"], "secretNamespace": namespace, "tls": {"ca": {"name": "mine"}}});
        author.create("ClusterKafkaConnection", spec).await
    };
    until("the grant", async || Ok(create(name).await?.is_none().then_some(()))).await?;
    assert_refused(create("kube-system").await?, "spec.tls.ca names Secret \"mine\"");
    Ok(())
}
