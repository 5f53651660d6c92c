//! No target stays at zero once its scaler could not wake it.

use anyhow::Result;
use futures::future::try_join_all;
use harness::kafka::unique;
use harness::kubernetes::{Scaler, Workload, merged, until};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::targets::define_fleets;
use crate::world::{NoBroker, World, assert_has, hpa, lag_per_replica, sleepy};

/// A target of this name with a group of its own, once the operator has put it to sleep.
async fn asleep(world: &World, name: &str, changes: Value) -> Result<(Workload, Scaler)> {
    let group = unique(name);
    world.kafka.set_commits(&group, &world.topic, &[0]).await?;
    let spec = merged(merged(sleepy(), json!({"consumerGroup": group})), changes);
    let (worker, scaler) = (world.ns.deployment(name, 1).await?, world.scaler(name, spec).await?);
    worker.until_replicas(0).await?;
    Ok((worker, scaler))
}

async fn until_told(world: &World, workload: &str, cause: &str) -> Result<()> {
    until(&format!("an event on {workload} with {cause:?}"), async || {
        let events = world.ns.events("Deployment", workload).await?;
        Ok(events.iter().flat_map(|event| &event.note).any(|note| note.contains(cause)).then_some(()))
    })
    .await
}

#[tokio::test]
async fn sixty_scalers_that_are_deleted_as_the_operator_dies_or_while_none_runs_leave_no_target_asleep()
-> Result<()> {
    let world = World::new("sixty", 1, 0).await?;
    let mut operator = world.ns.operator().await?;
    let names: Vec<_> = (0..60).map(|number| format!("worker-{number}")).collect();
    let fleet = try_join_all(names.iter().map(|name| asleep(&world, name, json!({})))).await?;
    let (kept, _scaler) = asleep(&world, "kept", json!({})).await?;
    let (stopped, theirs) = world.scaled(1, lag_per_replica(10)).await?;
    theirs.until_ready().await?;
    stopped.scale(0).await?;
    until_told(&world, "worker-59", "ConsumerGroupScaler worker-59 put it to sleep").await?;

    let (first, last) = fleet.split_at(30);
    try_join_all(first.iter().map(|(_, scaler)| scaler.delete())).await?;
    operator.kill().await?;
    try_join_all(last.iter().map(|(_, scaler)| scaler).chain([&theirs]).map(|it| it.delete())).await?;
    assert_eq!(last[29].0.counts().await?, [1, 0]);

    operator.restart().await?;
    try_join_all(fleet.iter().map(|(worker, _)| worker.until_replicas(1))).await?;
    until_told(&world, "worker-59", "no scaler watches over it").await?;
    assert_eq!([kept.counts().await?, stopped.counts().await?], [[1, 0], [1, 0]]);
    Ok(())
}

#[tokio::test]
async fn a_custom_kind_is_woken_too_when_its_scaler_goes_unseen_but_not_once_a_person_has_stopped_it()
-> Result<()> {
    let world = World::new("ledger", 1, 0).await?;
    let group = format!("{}.example", unique("fleets"));
    define_fleets(&world.ns, &group).await?;
    let rule = json!({"apiGroups": [group], "resources": ["fleets", "fleets/scale"], "verbs": ["*"]});
    world.ns.grant("fleets", json!([rule])).await?;
    let mut operator = world.ns.operator_with(&["--lease=ledger"]).await?;
    world.kafka.set_commits(&world.group, &world.topic, &[0]).await?;

    let target = json!({"apiVersion": format!("{group}/v1"), "kind": "Fleet"});
    let asleep = async |name: &str| {
        let manifest = merged(target.clone(), json!({"metadata": {"name": name}, "spec": {"size": 1}}));
        let fleet = until("the kind", async || Ok(world.ns.track(manifest.clone()).await.ok())).await?;
        let scaler = world.scaler(name, merged(sleepy(), json!({"scaleTargetRef": target}))).await?;
        fleet.until("a sleep", |fleet| fleet["spec"]["size"] == 0).await?;
        anyhow::Ok((fleet, scaler))
    };
    let listed = async || {
        let leases = Api::<Lease>::namespaced(world.ns.client.clone(), &world.ns.name);
        anyhow::Ok(leases.get("ledger-asleep").await?.annotations().len())
    };
    let (stopped, theirs) = asleep("stopped").await?;
    assert_eq!(listed().await?, 1);
    theirs.patch(json!({"spec": {"minReplicas": 1}})).await?;
    until("the entry to go", async || Ok((listed().await? == 0).then_some(()))).await?;
    stopped.patch(json!({"spec": {"size": 0}})).await?;
    let (abandoned, scaler) = asleep("abandoned").await?;

    operator.stop().await?;
    try_join_all([theirs.delete(), scaler.delete()]).await?;
    assert_eq!(listed().await?, 1);
    operator.restart().await?;
    abandoned.until("a pod", |fleet| fleet["spec"]["size"] == 1).await?;
    until("the list to empty", async || Ok((listed().await? == 0).then_some(()))).await?;
    assert_eq!(stopped.latest()["spec"]["size"], 0);
    Ok(())
}

#[tokio::test]
async fn a_change_that_leaves_a_scaler_unable_to_wake_its_target_wakes_it_at_once_and_says_why() -> Result<()>
{
    let world = World::new("blind", 1, 0).await?;
    let _operator = world.ns.operator().await?;
    let sasl = |mechanism| json!({"kafka": {"sasl": {"mechanism": mechanism, "username": "a", "password": {"name": "gone"}}}});
    let cases = [
        (json!({"topicPattern": "orders-(", "offsetReset": "earliest"}), "spec.topicPattern"),
        (json!({"schedules": [{"start": "soon", "end": "0 9 * * *", "minReplicas": 1}]}), "spec.schedules"),
        (sasl("SCRAM-SHA-512"), "there is no Secret gone"),
        (sasl("PLAIN"), "allowPlainText"),
        (
            json!({"kafka": {"bootstrapServers": null, "connectionRef": {"name": "gone"}}}),
            "no KafkaConnection gone",
        ),
        (json!({"mode": "Observe"}), "mode is Observe"),
        (json!({"mode": "Suspend"}), "mode is Suspend"),
    ];
    try_join_all(cases.into_iter().enumerate().map(async |(number, (change, cause))| {
        let (worker, scaler) = asleep(&world, &format!("worker-{number}"), json!({})).await?;
        scaler.change(change).await?;
        worker.until_replicas(1).await?;
        until_told(&world, &worker.name, cause).await?;
        let awake = |it: &Value| it["currentReplicas"] == 1 && it["learned"]["asleepSince"].is_null();
        assert_has(
            &scaler.until_status("an end to the sleep", awake).await?["rescales"][1].to_string(),
            cause,
        );

        // The next zero is a person's.
        worker.scale(0).await?;
        scaler.until_status("no replicas", |status| status["currentReplicas"] == 0).await?;
        assert_eq!(worker.counts().await?, [1, 0, 1, 0], "{cause}");
        anyhow::Ok(())
    }))
    .await
    .map(drop)
}

#[tokio::test]
async fn a_sleeping_target_is_woken_for_an_hpa_but_not_by_a_second_scaler_that_only_observes() -> Result<()> {
    let world = World::new("handover", 1, 0).await?;
    let _operator = world.ns.operator().await?;
    let (worker, _scaler) = world.asleep().await?;
    let beside = json!({"scaleTargetRef": {"name": "worker"}, "mode": "Observe"});
    let observer = world.scaler("observer", merged(sleepy(), beside)).await?;
    assert_eq!(observer.until_ready().await?["currentReplicas"], 0);
    observer.delete().await?;
    assert_eq!(worker.counts().await?, [1, 0]);

    // An HPA leaves a target at zero alone.
    let _rival = hpa(&world.ns, "cpu", json!({})).await?;
    worker.until_replicas(1).await?;
    until_told(&world, "worker", "HorizontalPodAutoscaler cpu has taken over").await
}

#[tokio::test]
async fn brokers_that_refuse_the_operator_end_a_sleep_and_a_short_outage_does_not() -> Result<()> {
    let (world, nowhere) = (World::new("refused", 1, 0).await?, NoBroker::new()?);
    let _operator = world.ns.operator().await?;
    let (patient, cut_off) = asleep(&world, "patient", json!({})).await?;
    let (worker, refused) = asleep(&world, "worker", json!({})).await?;

    cut_off.change(nowhere.spec()).await?;
    cut_off.until_condition("Ready", false, "BrokersUnreachable").await?;
    refused.change(json!({"kafka": {"tls": {}}})).await?;
    worker.until_replicas(1).await?;
    until_told(&world, "worker", "Kafka has been unreadable for 30s").await?;
    assert_eq!(patient.counts().await?, [1, 0]);
    Ok(())
}

#[tokio::test]
async fn a_target_that_was_adopted_at_zero_is_woken_too_when_its_scaler_goes_unseen() -> Result<()> {
    let world = World::new("adopted", 1, 0).await?;
    let mut operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(0, sleepy()).await?;
    worker
        .until("the mark", |it| it["metadata"]["managedFields"].to_string().contains("cgscaler-asleep"))
        .await?;

    operator.kill().await?;
    scaler.delete().await?;
    operator.restart().await?;
    worker.until_replicas(1).await
}
