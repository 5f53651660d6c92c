//! What the chart renders from its values and its files.

use anyhow::{Context, Result};
use harness::kubernetes::Namespace;
use harness::shell::Shell;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::install_in;

async fn render(flags: &str) -> Result<Vec<Value>> {
    let yaml = Shell::shared()?.run(&format!("helm template cgscaler charts/cgscaler {flags}")).await?;
    serde_yaml::Deserializer::from_str(&yaml).map(|document| Ok(Value::deserialize(document)?)).collect()
}

fn only<'a>(objects: &'a [Value], kind: &str) -> Result<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind).with_context(|| format!("there is no {kind}"))
}

#[tokio::test]
async fn every_copy_of_the_crd_is_what_the_rust_types_say() -> Result<()> {
    let yaml = cgscaler::api::crds_yaml()?;
    for file in ["crds/consumergroupscalers.yaml", "charts/cgscaler/files/consumergroupscalers.yaml"] {
        assert!(std::fs::read_to_string(file)? == yaml, "{file} is out of date: run `make crds`");
    }
    let rendered = render("").await?;
    for crd in cgscaler::api::crds() {
        let copy = rendered.iter().find(|it| it["metadata"]["name"].as_str() == crd.metadata.name.as_deref());
        let spec = copy.context("the chart lacks a CRD")?["spec"].clone();
        assert!(crd.spec == serde_json::from_value(spec)?, "the template changes the CRD");
    }
    Ok(())
}

#[tokio::test]
async fn the_chart_and_the_crate_have_one_version() -> Result<()> {
    let chart: Value = serde_yaml::from_str(include_str!("../../charts/cgscaler/Chart.yaml"))?;
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    Ok(())
}

#[tokio::test]
async fn watching_some_namespaces_takes_no_cluster_role() -> Result<()> {
    let objects = render("--namespace ops --set-string 'watchNamespaces={billing,123}'").await?;
    assert!(only(&objects, "ClusterRole").is_err() && only(&objects, "ClusterRoleBinding").is_err());
    let roles = objects.iter().filter(|it| it["kind"] == "Role" && it["metadata"]["annotations"].is_null());
    assert_eq!(
        roles.map(|role| &role["metadata"]["namespace"]).collect::<Vec<_>>(),
        ["billing", "123", "ops"]
    );
    Ok(())
}

#[tokio::test]
async fn a_bad_value_is_refused_by_name() -> Result<()> {
    for (setting, name) in [
        ("watchNamespace=billing", "watchNamespace"),
        ("watchNamespaces=billing", "watchNamespaces"),
        ("replicas=two", "replicas"),
        ("log.format=xml", "format"),
        ("extraTargets[0].kind=Rollout", "resource"),
        ("cloudIdentity.brokers[0]=no-port", "brokers"),
    ] {
        let refusal =
            Shell::shared()?.refusal(&format!("helm template charts/cgscaler --set '{setting}'")).await?;
        assert!(refusal.contains("schema") && refusal.contains(name), "{setting}: {refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn the_api_server_accepts_every_option() -> Result<()> {
    let (shell, namespace) = (Shell::shared()?, Namespace::new("options").await?);
    install_in(&shell, &namespace, "--values tests/chart/every-option.yaml").await?;
    let get =
        async |kind| shell.json(&format!("kubectl -n {} get {kind} cgscaler -o json", namespace.name)).await;

    let pod = get("deployment").await?["spec"]["template"].take();
    let container = &pod["spec"]["containers"][0];
    assert_eq!(container["image"], format!("registry.example.com/cgscaler@sha256:{}", "0".repeat(64)));
    for flag in [
        "--selector=team in (a, b)",
        "--allowed-connections=KafkaConnection,ClusterKafkaConnection",
        "--cloud-identity-namespaces=orders,billing",
        "--cloud-identity-brokers=*.one.example.com:9098,*.two.example.com:9098",
    ] {
        assert!(container["args"].as_array().unwrap().contains(&json!(flag)), "{}", container["args"]);
    }
    assert_eq!(pod["metadata"]["labels"]["team"], "platform");
    let spec = &pod["spec"];
    assert_eq!(
        [
            &spec["serviceAccountName"],
            &spec["volumes"][0]["name"],
            &container["volumeMounts"][0]["mountPath"]
        ],
        ["robot", "roots", "/roots"]
    );
    assert_eq!(
        spec["topologySpreadConstraints"][0]["labelSelector"],
        get("deployment").await?["spec"]["selector"]
    );
    for object in render("--values tests/chart/every-option.yaml --set admissionPolicy.enabled=true").await? {
        assert_eq!(object["metadata"]["labels"]["cost-center"], "42", "{}", object["kind"]);
    }

    let egress = get("networkpolicy").await?["spec"]["egress"].take();
    assert_eq!((&egress[0]["ports"][0]["port"], &egress[1]["ports"][0]["port"]), (&json!(53), &json!(9092)));
    let dashboard = get("configmap").await?["data"]["cgscaler.json"].take();
    assert_eq!(dashboard, include_str!("../../charts/cgscaler/files/dashboard.json"));
    Ok(())
}

#[tokio::test]
async fn the_service_monitor_finds_the_service_and_keeps_the_scalers_labels() -> Result<()> {
    let objects = render("--set serviceMonitor.enabled=true").await?;
    let (monitor, service) = (&only(&objects, "ServiceMonitor")?["spec"], only(&objects, "Service")?);
    for (label, value) in monitor["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(&service["metadata"]["labels"][label], value);
    }
    assert_eq!(monitor["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    assert_eq!(monitor["endpoints"][0]["honorLabels"], true);
    Ok(())
}

#[tokio::test]
async fn alerts_fire_when_they_should_and_only_then() -> Result<()> {
    Shell::shared()?.run("promtool test rules tests/chart/alerts.yaml").await?;
    let tested: Value = serde_yaml::from_str(include_str!("../../charts/cgscaler/files/alerts.yaml"))?;
    assert_eq!(only(&render("--set alerts.enabled=true").await?, "PrometheusRule")?["spec"], tested);
    Ok(())
}
