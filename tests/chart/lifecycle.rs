//! Installing, upgrading and uninstalling with the default values, which reach across a cluster.

use anyhow::Result;
use harness::kafka::{Kafka, unique};
use harness::kubernetes::{Launch, Operator, merged, until};
use harness::shell::Shell;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

const RELEASE: &str = "--namespace cgscaler cgscaler";
const CRD: &str = "consumergroupscalers.cgscaler.io";
const UID: &str = "kubectl get cgs orders --output jsonpath={.metadata.uid}";

async fn until_success(shell: &Shell, script: &str) -> Result<String> {
    until(script, async || Ok(shell.attempt(script, "").await?.ok())).await
}

/// The commit of release 0.1.0.
const RELEASED: &str = "12c167f";

/// Adds a Deployment at zero, with a scaler whose status is as release 0.1.0 stored a sleep.
async fn put_to_sleep(shell: &Shell, name: &str, login: Value) -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique(name));
    let topic = kafka.topic(name, 1).await?;
    kafka.set_commits(&group, &topic, &[0]).await?;
    let brokers = merged(json!({"bootstrapServers": [kafka.bootstrap()]}), login);
    let spec =
        json!({"scaleTargetRef": {"name": name}, "kafka": brokers, "consumerGroup": group, "minReplicas": 0});
    let scaler = json!({"apiVersion": "cgscaler.io/v1alpha1", "kind": "ConsumerGroupScaler", "metadata": {"name": name}, "spec": spec});
    let slept_at = json!({"partitions": 1, "commits": 1, "logEnds": 0, "lag": 0});
    let groups = json!([{"name": group, "topics": {topic: 1}, "sleptAt": slept_at, "capacity": 20.0}]);
    let learned = json!({"adopted": true, "asleepSince": Timestamp::now(), "groups": groups});
    let status = json!({"status": {"observedGeneration": 1, "reason": "Asleep", "learned": learned}});
    let script = format!(
        "kubectl create -f -
         kubectl patch cgs {name} --subresource status --type merge --patch '{status}'
         kubectl create deployment {name} --image stand-in --replicas 0"
    );
    shell.feed(&script, &scaler.to_string()).await.map(drop)
}

async fn until_shown(shell: &Shell, object: &str, path: &str, part: &str) -> Result<()> {
    let get = format!("kubectl get {object} --output 'jsonpath={{{path}}}'");
    until(&format!("{part} from {get}"), async || Ok(shell.run(&get).await?.contains(part).then_some(())))
        .await
}

async fn until_marked(shell: &Shell, name: &str) -> Result<()> {
    until_shown(shell, &format!("deployment {name} --show-managed-fields"), ".metadata", "cgscaler-asleep")
        .await
}

async fn until_awake(shell: &Shell, name: &str) -> Result<()> {
    until_shown(shell, &format!("deployment {name}"), ".spec.replicas", "1").await
}

#[tokio::test]
async fn release_0_1_upgrades_with_its_scalers_and_neither_an_uninstall_nor_the_end_of_the_crd_strands_a_target()
-> Result<()> {
    let (shell, files) = (Shell::private().await?, tempfile::tempdir()?);
    let dir = files.path().display();
    shell.run(&format!("git -c safe.directory='*' archive {RELEASED} charts | tar -xC {dir}")).await?;
    shell.run(&format!("helm install --create-namespace {RELEASE} {dir}/charts/cgscaler")).await?;

    // The built-in roles cover scalers, and the policy holds in every namespace.
    shell.run("kubectl create rolebinding editor --clusterrole edit --user editor").await?;
    shell.run("kubectl create rolebinding viewer --clusterrole view --user viewer").await?;
    until_success(&shell, "kubectl --as editor apply -f examples/demo/scaler.yaml").await?;
    let uid = until_success(&shell, &format!("{UID} --as viewer")).await?;
    assert!(shell.refusal("kubectl --as viewer delete cgs orders").await?.contains("Forbidden"));
    shell.run("kubectl create role scalers --verb get,patch --resource consumergroupscalers").await?;
    shell.run("kubectl create rolebinding scalers --role scalers --user viewer").await?;
    let patch = |spec| format!("kubectl patch cgs orders --type merge --patch '{}'", json!({"spec": spec}));
    let as_viewer = patch(json!({"maxReplicas": 9})) + " --as viewer --dry-run=server";
    until("the policy to refuse", async || {
        Ok(shell.attempt(&as_viewer, "").await?.err().filter(|why| why.contains("you may not scale")))
    })
    .await?;

    let plain = json!({"sasl": {"mechanism": "PLAIN", "username": "app", "password": {"name": "login"}}});
    for (name, login) in [("plain", plain), ("odd", json!({})), ("last", json!({}))] {
        put_to_sleep(&shell, name, login).await?;
    }
    let set_new_field = patch(json!({"minAwakeReplicas": 2})) + " --output jsonpath={.spec.minAwakeReplicas}";
    assert_eq!(shell.run(&set_new_field).await?, "");
    // Its broker's name is not for this machine to look up.
    shell.run(&patch(json!({"kafka": {"bootstrapServers": [Kafka::sandbox()?.bootstrap()]}}))).await?;

    shell.run(&format!("helm package charts/cgscaler --destination {dir}")).await?;
    // With the old values alone, every new one is unset.
    shell.run(&format!("helm upgrade {RELEASE} {dir}/cgscaler-*.tgz --reuse-values")).await?;
    shell.run("kubectl --namespace cgscaler get serviceaccount cgscaler").await?;
    shell.run(&format!("helm upgrade {RELEASE} {dir}/cgscaler-*.tgz --reset-then-reuse-values")).await?;
    until("the new field to be kept", async || Ok((shell.run(&set_new_field).await? == "2").then_some(())))
        .await?;
    assert_eq!(shell.run(UID).await?, uid);

    let elsewhere = Some((shell.kubeconfig.clone(), "system:serviceaccount:cgscaler:cgscaler".into()));
    let mut operator = Operator::start(Launch { elsewhere, ..Launch::default() }).await?;
    until_shown(&shell, "cgs plain", ".status.message", "add `allowPlainText: true`").await?;
    until_awake(&shell, "plain").await?;
    for name in ["odd", "last"] {
        until_marked(&shell, name).await?;
        until_shown(&shell, &format!("cgs {name}"), ".status.learned.groups[0].capacity", "20").await?;
    }

    // A later release's CRD lets in a spec that this one cannot read.
    let mode = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/mode/enum/-";
    let turbo = json!([{"op": "add", "path": mode, "value": "Turbo"}]);
    shell.run(&format!("kubectl patch crd {CRD} --type json --patch '{turbo}' --field-manager helm")).await?;
    until_success(&shell, &patch(json!({"mode": "Turbo"})).replace("orders", "odd")).await?;
    until_shown(&shell, "cgs odd", ".status.message", "cannot read the spec").await?;
    until_awake(&shell, "odd").await?;
    assert!(!operator.log().contains("forbidden"));
    operator.stop().await?;

    // No pod runs here, so tests/node has the hook.
    shell.run(&format!("helm uninstall {RELEASE} --no-hooks")).await?;
    let kinds = "deployments,clusterroles,clusterrolebindings,validatingadmissionpolicies,crds";
    let left =
        format!("kubectl get {kinds} --all-namespaces -l app.kubernetes.io/name=cgscaler --output name");
    let left = shell.run(&left).await?;
    assert!(
        left.lines().count() == 3 && left.lines().all(|it| it.starts_with("customresourcedef")),
        "{left}"
    );
    shell.run(&format!("helm install {RELEASE} {dir}/cgscaler-*.tgz --force-conflicts")).await?;
    assert_eq!(shell.run(UID).await?, uid);

    shell.run(&format!("kubectl delete crd {CRD}")).await?;
    assert_eq!(shell.run("kubectl get deployment last --output jsonpath={.spec.replicas}").await?, "0");
    operator.restart().await?;
    until_awake(&shell, "last").await?;

    // The operator takes up a CRD that comes back, and sees it go again.
    shell.run("kubectl apply --server-side --force-conflicts -f crds; kubectl wait --for condition=Established -f crds").await?;
    put_to_sleep(&shell, "again", json!({})).await?;
    until_marked(&shell, "again").await?;
    shell.run(&format!("kubectl delete crd {CRD}")).await?;
    until_awake(&shell, "again").await
}
