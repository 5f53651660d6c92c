//! The kinds of workload that can be scaled, and targets that cannot.

use anyhow::{Result, bail};
use harness::kafka::unique;
use harness::kubernetes::{Namespace, Workload, merged, until};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, Patch, PatchParams, PostParams};
use serde_json::json;

use crate::world::{World, assert_has, one_per_partition};

#[tokio::test]
async fn a_target_that_is_missing_is_named_and_scaled_once_it_appears() -> Result<()> {
    let world = World::new("late", 3, 0).await?;
    let _operator = world.ns.operator().await?;
    let scaler = world.scaler("worker", one_per_partition()).await?;
    assert_has(&scaler.until_condition("Ready", false, "TargetNotFound").await?, "Deployment worker");

    let worker = world.ns.deployment("worker", 1).await?;
    worker.until_replicas(3).await?;
    scaler.until_ready().await?;

    worker.delete().await?;
    scaler.until_condition("Ready", false, "TargetNotFound").await.map(drop)
}

#[tokio::test]
async fn a_stateful_set_is_scaled_through_its_scale_subresource() -> Result<()> {
    let world = World::new("stateful", 3, 0).await?;
    let _operator = world.ns.operator().await?;
    let worker = world.ns.stateful_set("worker", 1).await?;
    let _pods = world.consume(&worker);
    let spec = merged(one_per_partition(), json!({"scaleTargetRef": {"kind": "StatefulSet"}}));
    let scaler = world.scaler("worker", spec).await?;

    worker.until_ready(3).await?;
    scaler.until_ready().await?;
    let managers = worker.latest()["metadata"]["managedFields"].take();
    let ours: Vec<_> =
        managers.as_array().into_iter().flatten().filter(|it| it["manager"] == "cgscaler").collect();
    assert_eq!(ours.iter().map(|it| &it["subresource"]).collect::<Vec<_>>(), ["scale"]);
    Ok(())
}

/// Defines the kind `Fleet` in `group`, with its count at an unusual path. It goes with the namespace.
pub async fn define_fleets(ns: &Namespace, group: &str) -> Result<()> {
    let definition = serde_json::from_value(json!({
        "metadata": {
            "name": format!("fleets.{group}"),
            "ownerReferences": ns.as_owner().await?,
        },
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Fleet", "plural": "fleets"},
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                "subresources": {"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}},
            }],
        },
    }))?;
    Api::<CustomResourceDefinition>::all(ns.client.clone())
        .create(&PostParams::default(), &definition)
        .await?;
    Ok(())
}

#[tokio::test]
async fn any_kind_with_a_scale_subresource_is_scaled_once_it_exists_and_is_granted() -> Result<()> {
    let world = World::new("custom", 3, 0).await?;
    let _operator = world.ns.operator().await?;
    let group = format!("{}.example", unique("fleets"));
    let target = json!({"apiVersion": format!("{group}/v1"), "kind": "Fleet"});
    let scaler =
        world.scaler("worker", merged(one_per_partition(), json!({"scaleTargetRef": target}))).await?;
    assert_has(&scaler.until_condition("Ready", false, "TargetUnusable").await?, "has no kind Fleet");

    define_fleets(&world.ns, &group).await?;
    let manifest = merged(target, json!({"metadata": {"name": "worker"}, "spec": {"size": 7}}));
    let fleet =
        until("the kind to be served", async || Ok(world.ns.track(manifest.clone()).await.ok())).await?;
    let says = async |text: &str| {
        scaler.until_status(text, |status| status["conditions"].to_string().contains(text)).await
    };
    says("cannot watch fleets").await?;

    let rule = |resource, verbs| json!([{"apiGroups": [group], "resources": [resource], "verbs": verbs}]);
    world.ns.grant("see-scale", rule("fleets/scale", &["get"][..])).await?;
    world.ns.grant("see", rule("fleets", &["get", "list", "watch"])).await?;
    says("cannot scale Fleet worker").await?;

    world.ns.grant("scale", rule("fleets/scale", &["patch"])).await?;
    fleet.until("a size of 3", |fleet| fleet["spec"]["size"] == 3).await?;
    scaler.until_ready().await?;
    fleet.patch(json!({"spec": {"size": 9}})).await?;
    fleet.until("a size of 3 again", |fleet| fleet["spec"]["size"] == 3).await.map(drop)
}

#[tokio::test]
async fn a_kind_without_a_scale_subresource_is_refused() -> Result<()> {
    let ns = Namespace::new("daemon").await?;
    let _operator = ns.operator().await?;
    let scaler =
        ns.scaler("worker", json!({"consumerGroup": "any", "scaleTargetRef": {"kind": "DaemonSet"}})).await?;
    assert_has(&scaler.until_condition("Ready", false, "TargetUnusable").await?, "no /scale");
    Ok(())
}

#[tokio::test]
async fn a_target_that_keeps_changing_is_scaled_once() -> Result<()> {
    let world = World::new("busy", 3, 0).await?;
    let operator = world.ns.operator().await?;
    let worker = world.ns.deployment("worker", 6).await?;
    let annotate = async |worker: &Workload| {
        for round in 0..100 {
            let patch = Patch::Merge(json!({"metadata": {"labels": {"round": round.to_string()}}}));
            worker.api.patch("worker", &PatchParams::default(), &patch).await?;
        }
        Ok(())
    };
    let ((), scaler) = tokio::try_join!(annotate(&worker), world.scaler("worker", one_per_partition()))?;

    let status = scaler.until_status("3 replicas", |status| status["currentReplicas"] == 3).await?;
    assert_eq!(status["rescales"].as_array().map(Vec::len), Some(1));
    assert_eq!(worker.counts().await?, [6, 3]);
    assert_eq!(operator.lines_with("cannot scale"), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn the_cause_is_named_when_pods_do_not_start() -> Result<()> {
    let world = World::new("crash", 3, 30).await?;
    let _operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(1, json!({})).await?;
    let _pods = world.ns.run_pods::<()>(&worker, |_| bail!("it crashes, as the test wants"));

    let named = |status: &serde_json::Value| status["diagnoses"].to_string().contains("CrashLoopBackOff");
    scaler.until_status("CrashLoopBackOff", named).await?;
    scaler.until_condition("ConsumersHealthy", false, "PodsNotStarting").await?;
    assert_eq!(scaler.condition("Ready")["status"], "True");
    Ok(())
}
