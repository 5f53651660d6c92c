//! Secrets, and the operator's own cloud identity.

use anyhow::Result;
use futures::FutureExt;
use harness::kubernetes::{Namespace, PATIENCE, Scaler, merged, until};
use serde_json::json;
use tokio::net::TcpListener;

use crate::world::{NoBroker, assert_has};

async fn until_unusable(scaler: &Scaler, cause: &str) -> Result<()> {
    scaler.until_status(cause, |status| status["message"] == format!("kafka.sasl.password: {cause}")).await?;
    scaler.until_condition("Ready", false, "SecretUnusable").await.map(drop)
}

#[tokio::test]
async fn a_secret_is_read_again_until_it_is_usable_and_after_and_is_never_shown() -> Result<()> {
    let (ns, nowhere) = (Namespace::new("secret").await?, NoBroker::new()?);
    let operator = ns.operator_with(&["--log-level=debug"]).await?;
    let worker = ns.deployment("worker", 2).await?;
    let sasl = json!({"mechanism": "SCRAM-SHA-256", "username": "app", "password": {"name": "login"}});
    let spec = merged(nowhere.spec(), json!({"consumerGroup": "billing", "kafka": {"sasl": sasl}}));
    let scaler = ns.scaler("worker", spec).await?;
    until_unusable(&scaler, &format!("there is no Secret login in namespace {}", ns.name)).await?;

    let secret = ns.secret("login", json!({"pass": "correct-horse"})).await?;
    until_unusable(&scaler, "Secret login has no key password").await?;
    assert_eq!(operator.metric("cgscaler_kafka_clients", &[]).await?, Some(0.0));

    secret.patch(json!({"stringData": {"password": "correct-horse\n"}})).await?;
    scaler.until_condition("Ready", false, "BrokersUnreachable").await?;
    assert_eq!(worker.counts().await?, [2]);
    let shown = format!("{}{:?}{:?}", operator.log(), scaler.versions(), scaler.events().await?);
    assert!(!shown.contains("correct-horse") && !shown.contains("Y29ycmVjdC1ob3Jz"));
    Ok(())
}

#[tokio::test]
async fn scalers_share_a_client_only_while_their_credentials_are_the_same() -> Result<()> {
    let (ns, nowhere) = (Namespace::new("share").await?, NoBroker::new()?);
    let operator = ns.operator().await?;
    let mut kept = Vec::new();
    for name in ["one", "two"] {
        let sasl = json!({"mechanism": "SCRAM-SHA-256", "username": "app", "password": {"name": name}});
        let spec = merged(nowhere.spec(), json!({"consumerGroup": name, "kafka": {"sasl": sasl}}));
        kept.push((ns.secret(name, json!({"password": name})).await?, ns.scaler(name, spec).await?));
    }
    let clients = async |count| {
        let probe =
            async || Ok((operator.metric("cgscaler_kafka_clients", &[]).await? == Some(count)).then_some(()));
        until(&format!("{count} clients"), probe).await
    };
    clients(2.0).await?;
    kept[1].0.patch(json!({"stringData": {"password": "one"}})).await?;
    clients(1.0).await
}

#[tokio::test]
async fn the_cloud_identity_is_refused_unless_the_namespace_and_the_brokers_are_listed() -> Result<()> {
    let (ns, nowhere) = (Namespace::new("cloud").await?, NoBroker::new()?);
    let _worker = ns.deployment("worker", 1).await?;
    let kafka = json!({"tls": {}, "sasl": {"mechanism": "AWS_MSK_IAM", "aws": {"region": "eu-west-1"}}});
    let scaler = ns
        .scaler("worker", merged(nowhere.spec(), json!({"consumerGroup": "billing", "kafka": kafka})))
        .await?;

    let operator = ns.operator().await?;
    assert_has(
        &scaler.until_condition("Ready", false, "CloudIdentityRefused").await?,
        "--cloud-identity-namespaces",
    );
    assert_eq!(operator.metric("cgscaler_kafka_clients", &[]).await?, Some(0.0));
    drop(operator);

    let flags = ["--cloud-identity-namespaces", &ns.name, "--cloud-identity-brokers", "*.msk.example:9098"];
    let operator = ns.operator_with(&flags).await?;
    let refusal = format!("broker {} may not use", nowhere.address());
    scaler.until_status(&refusal, |status| status["message"].to_string().contains(&refusal)).await?;
    assert_eq!(operator.metric("cgscaler_kafka_clients", &[]).await?, Some(0.0));
    Ok(())
}

#[tokio::test]
async fn no_secret_is_sent_unencrypted_unless_the_spec_asks_for_that() -> Result<()> {
    let ns = Namespace::new("clear").await?;
    let operator = ns.operator().await?;
    let _secret = ns.secret("login", json!({"password": "a", "clientSecret": "b"})).await?;
    // It stands for the brokers and for the token endpoint.
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    let oauth = |scheme| {
        let oauth = json!({"tokenUrl": format!("{scheme}://{address}"), "clientId": "app", "clientSecret": {"name": "login"}});
        json!({"mechanism": "OAUTHBEARER", "oauth": oauth})
    };
    let mut refused = Vec::new();
    for (name, kafka, advice) in [
        (
            "plain",
            json!({"sasl": {"mechanism": "PLAIN", "username": "app", "password": {"name": "login"}}}),
            "`tls: {}`",
        ),
        ("token", json!({"sasl": oauth("https")}), "`tls: {}`"),
        ("endpoint", json!({"sasl": oauth("http"), "tls": {}}), "https tokenUrl"),
    ] {
        let kafka = merged(kafka, json!({"bootstrapServers": [address]}));
        let worker = ns.deployment(name, 1).await?;
        let scaler = ns.scaler(name, json!({"consumerGroup": name, "kafka": kafka})).await?;
        let message = scaler.until_condition("Ready", false, "PlainTextRefused").await?;
        assert_has(&message, advice);
        assert_has(&message, "allowPlainText: true");
        refused.push((worker, scaler));
    }
    assert_eq!(operator.metric("cgscaler_kafka_clients", &[]).await?, Some(0.0));
    assert!(listener.accept().now_or_never().is_none(), "the operator connected");

    refused[0].1.change(json!({"kafka": {"allowPlainText": true}})).await?;
    tokio::time::timeout(PATIENCE, listener.accept()).await??;
    Ok(())
}
