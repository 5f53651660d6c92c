//! Brokers and credentials that are declared once.

use anyhow::Result;
use harness::kubernetes::{Launch, Namespace, Operator, Tracked};
use serde_json::{Value, json};

use crate::world::{NoBroker, World, assert_has, one_per_partition};

fn through(kind: &str, name: &str) -> Value {
    let kafka = json!({"bootstrapServers": null, "connectionRef": {"kind": kind, "name": name}});
    json!({"goal": {"onePerPartition": true}, "kafka": kafka})
}

/// Returns the message of its `Ready` condition.
async fn until_reason(connection: &Tracked, reason: &str) -> Result<String> {
    let shows = |it: &Value| {
        it["status"]["observedGeneration"] == it["metadata"]["generation"]
            && it["status"]["conditions"][0]["reason"] == reason
    };
    Ok(connection.until(reason, shows).await?["status"]["conditions"][0]["message"].to_string())
}

#[tokio::test]
async fn a_scaler_follows_its_connection_as_that_appears_changes_and_goes() -> Result<()> {
    let (world, nowhere) = (World::new("shared", 3, 0).await?, NoBroker::new()?);
    let _operator = world.ns.operator().await?;
    let (worker, scaler) = world.scaled(1, one_per_partition()).await?;
    worker.until_replicas(3).await?;
    let inline = scaler.until_ready().await?["subject"].take();

    scaler.change(through("KafkaConnection", "main")).await?;
    assert_has(
        &scaler.until_condition("Ready", false, "ConnectionUnusable").await?,
        "no KafkaConnection main",
    );
    let brokers = json!({"bootstrapServers": [world.kafka.bootstrap()]});
    let connection = world.ns.connection("KafkaConnection", "main", brokers.clone()).await?;
    until_reason(&connection, "Working").await?;
    assert_eq!(scaler.until_ready().await?["subject"], inline, "what was learned still counts");

    connection.patch(json!({"spec": nowhere.spec()["kafka"]})).await?;
    assert_has(&until_reason(&connection, "BrokersUnreachable").await?, &nowhere.address());
    scaler.until_condition("Ready", false, "BrokersUnreachable").await?;
    connection.patch(json!({"spec": brokers})).await?;
    world.kafka.grow_topic(&world.topic, 4).await?;
    worker.until_replicas(4).await?;

    connection.delete().await?;
    scaler.until_condition("Ready", false, "ConnectionUnusable").await.map(drop)
}

#[tokio::test]
async fn a_cluster_wide_connection_serves_only_the_namespaces_that_it_names_with_secrets_from_its_own()
-> Result<()> {
    let (world, vault) = (World::new("tenant", 3, 0).await?, Namespace::new("vault").await?);
    let _operator = Operator::start(Launch { as_admin: true, ..world.ns.launch(&[]) }).await?;
    let (name, brokers) = (&vault.name, [world.kafka.bootstrap()]);
    let spec = json!({"bootstrapServers": brokers, "namespaces": [vault.name]});
    let connection = vault.connection("ClusterKafkaConnection", name, spec).await?;
    let (worker, scaler) = world.scaled(1, json!({})).await?;
    scaler.change(through("ClusterKafkaConnection", name)).await?;
    assert_has(
        &scaler.until_condition("Ready", false, "ConnectionUnusable").await?,
        "does not list namespace",
    );

    connection.patch(json!({"spec": {"namespaces": [world.ns.name]}})).await?;
    worker.until_replicas(3).await?;
    until_reason(&connection, "Working").await?;

    let sasl = json!({"mechanism": "SCRAM-SHA-512", "username": "app", "password": {"name": "login"}});
    connection.patch(json!({"spec": {"sasl": sasl}})).await?;
    assert_has(&until_reason(&connection, "ConnectionUnusable").await?, "add spec.secretNamespace");
    let _tenants = world.ns.secret("login", json!({"password": "the-tenants"})).await?;
    connection.patch(json!({"spec": {"secretNamespace": vault.name}})).await?;
    let missing = format!("no Secret login in namespace {}", vault.name);
    assert_has(&until_reason(&connection, "SecretUnusable").await?, &missing);
    scaler
        .until_status("no more than a hint", |it| it["message"].to_string().contains("status says why"))
        .await?;

    let nowhere = NoBroker::new()?;
    connection.patch(json!({"spec": nowhere.spec()["kafka"]})).await?;
    let _secret = vault.secret("login", json!({"password": "correct-horse"})).await?;
    scaler.until_condition("Ready", false, "BrokersUnreachable").await?;
    until_reason(&connection, "BrokersUnreachable").await?;
    assert!(!format!("{:?}{:?}", scaler.versions(), connection.versions()).contains("correct-horse"));
    assert!(!format!("{:?}{:?}", scaler.versions(), scaler.events().await?).contains("Secret login"));
    Ok(())
}

#[tokio::test]
async fn an_administrator_can_allow_only_connections() -> Result<()> {
    let world = World::new("only", 3, 0).await?;
    let _operator = world.ns.operator_with(&["--allowed-connections=KafkaConnection"]).await?;
    let (worker, scaler) = world.scaled(1, one_per_partition()).await?;
    assert_has(&scaler.until_condition("Ready", false, "ConnectionUnusable").await?, "only KafkaConnection");
    assert_eq!(worker.counts().await?, [1]);

    let brokers = json!({"bootstrapServers": [world.kafka.bootstrap()]});
    let _connection = world.ns.connection("KafkaConnection", "main", brokers).await?;
    scaler.change(through("KafkaConnection", "main")).await?;
    worker.until_replicas(3).await
}
