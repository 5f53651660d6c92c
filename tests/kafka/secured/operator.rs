//! The real operator, with its credentials in Secrets and Describe as its only right.

use std::fs;

use anyhow::Result;
use harness::kafka::unique;
use harness::kubernetes::{Launch, Namespace, Operator, Scaler, merged, until};
use serde_json::{Value, json};

use super::Secured;
use super::endpoint::serve;
use super::tokens::{CLIENT_SECRET, issue, msk_urls};

/// Logging at its most talkative, so that a leak has every chance to show.
fn launch(ns: &Namespace, env: &[(&str, &str)]) -> Launch {
    let mut launch = ns.launch(&["--log-level=debug"]);
    launch.env.extend(env.iter().map(|&(name, value)| (name.into(), value.into())));
    launch
}

impl Secured {
    /// A scaler with these `kafka` settings, and its Deployment.
    async fn scaler(&self, ns: &Namespace, name: &str, listener: &str, kafka: Value) -> Result<Scaler> {
        ns.deployment(name, 1).await?;
        let kafka = merged(json!({"bootstrapServers": [self.addresses[listener]]}), kafka);
        ns.scaler(name, json!({"consumerGroup": self.group, "kafka": kafka})).await
    }

    /// Named and shaped as Strimzi's Secret of a cluster's CA.
    async fn trust(&self, ns: &Namespace) -> Result<Value> {
        ns.secret("kafka-cluster-ca-cert", json!({"ca.crt": self.file("ca.crt"), "ca.password": "s3cret"}))
            .await?;
        Ok(json!({"ca": {"name": "kafka-cluster-ca-cert"}}))
    }

    async fn assert_no_leak(&self, operator: &Operator, scalers: &[&Scaler]) -> Result<()> {
        let mut shown = operator.log() + &operator.metrics().await?;
        for scaler in scalers {
            shown += &json!([scaler.versions(), scaler.events().await?]).to_string();
        }
        let key = self.file("reader.key");
        // The last two are how a JWT and an MSK token begin.
        for secret in ["s3cret", key.lines().nth(5).unwrap(), "eyJhbGci", "aHR0cHM6"] {
            assert!(!shown.contains(secret), "{secret} is in {shown}");
        }
        Ok(())
    }
}

/// Deletes the scalers, and waits until the processes that read for them have ended.
async fn clients_close(operator: &Operator, scalers: &[&Scaler]) -> Result<()> {
    let readers = || anyhow::Ok(harness::kafka::readers::with_children(operator.pid()?).len() - 1);
    assert!(readers()? > 0);
    for scaler in scalers {
        scaler.delete().await?;
    }
    until("the clients to close", async || Ok((readers()? == 0).then_some(()))).await
}

async fn reads(scaler: &Scaler) -> Result<()> {
    scaler.until_status("the group's lag", |status| status["lag"] == 7).await?;
    scaler.until_ready().await.map(drop)
}

fn scram(username: &str) -> Value {
    json!({"mechanism": "SCRAM-SHA-512", "username": username, "password": {"name": "scram-user"}})
}

#[tokio::test]
async fn the_secrets_of_strimzi_and_cert_manager_work_as_they_are() -> Result<()> {
    let (secured, ns) = (Secured::get().await, Namespace::new("secrets").await?);
    let (tls, file) = (secured.trust(&ns).await?, |name| secured.file(name));
    // A KafkaUser's `ca.crt` is the clients' CA, which did not sign the brokers.
    let strimzi = json!({"ca.crt": file("other-ca.crt"), "user.crt": file("reader.crt"), "user.key": file("reader.key")});
    ns.secret("strimzi", strimzi).await?;
    let issued =
        json!({"ca.crt": file("ca.crt"), "tls.crt": file("chained.crt"), "tls.key": file("chained.key")});
    ns.secret("cert-manager", issued).await?;
    let encrypted = json!({"tls.crt": file("reader.crt"), "tls.key": file("reader-encrypted.key"), "password": "key-s3cret"});
    ns.secret("encrypted", encrypted).await?;
    ns.secret("scram-user", json!({"password": "scram-s3cret", "sasl.jaas.config": "password=s3cret"}))
        .await?;
    ns.secret("oauth", json!({"clientId": "scaler", "clientSecret": CLIENT_SECRET})).await?;

    let keytab = k8s_openapi::ByteString(std::fs::read(secured.broker.files().join("both.keytab"))?);
    ns.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keytab"}, "data": {"keytab": keytab}})).await?;
    let kerberos =
        json!({"principal": "reader@TEST.INVALID", "keytab": {"name": "keytab"}, "kdcs": [secured.kdc]});

    let mutual = |name, more| json!({"tls": merged(merged(tls.clone(), json!({"certificate": {"name": name}, "key": {"name": name}})), more)});
    let oauth = json!({
        "tokenUrl": serve(Some(secured), issue)?, "scopes": ["kafka", "describe"],
        "clientIdFrom": {"name": "oauth"}, "clientSecret": {"name": "oauth"},
    });
    let settings = [
        ("MUTUAL", mutual("strimzi", json!({}))),
        ("MUTUAL", mutual("cert-manager", json!({"ca": {"name": "cert-manager"}}))),
        ("MUTUAL", mutual("encrypted", json!({"keyPassword": {"name": "encrypted"}}))),
        ("SASL", json!({"tls": tls, "sasl": scram("reader")})),
        ("SASL", json!({"tls": {}, "sasl": {"mechanism": "OAUTHBEARER", "oauth": oauth}})),
        ("KERBEROS", json!({"tls": tls, "sasl": {"mechanism": "GSSAPI", "kerberos": kerberos}})),
    ];
    let public_roots = secured.broker.files().join("ca.crt");
    let operator =
        Operator::start(launch(&ns, &[("SSL_CERT_FILE", &public_roots.to_string_lossy())])).await?;
    let mut scalers = Vec::new();
    for (index, (listener, kafka)) in settings.into_iter().enumerate() {
        scalers.push(secured.scaler(&ns, &format!("worker-{index}"), listener, kafka).await?);
    }
    for scaler in &scalers {
        reads(scaler).await?;
    }
    secured.assert_no_leak(&operator, &scalers.iter().collect::<Vec<_>>()).await
}

#[tokio::test]
async fn a_rotated_password_or_certificate_is_used_without_a_restart() -> Result<()> {
    let (secured, ns) = (Secured::get().await, Namespace::new("rotation").await?);
    let tls = secured.trust(&ns).await?;
    let pair = |name| json!({"tls.crt": secured.file(&format!("{name}.crt")), "tls.key": secured.file(&format!("{name}.key"))});
    let certificate = ns.secret("client", pair("stranger")).await?;
    let password = ns.secret("scram-user", json!({"password": "scram-s3cret"})).await?;
    let operator = Operator::start(launch(&ns, &[])).await?;
    let mutual = merged(tls.clone(), json!({"certificate": {"name": "client"}, "key": {"name": "client"}}));
    let by_certificate = secured.scaler(&ns, "certificate", "MUTUAL", json!({"tls": mutual})).await?;
    let by_password =
        secured.scaler(&ns, "password", "SASL", json!({"tls": tls, "sasl": scram("rotated")})).await?;

    let renew_certificate = async {
        by_certificate.until_condition("Ready", false, "TlsFailed").await?;
        certificate.patch(json!({"stringData": pair("reader")})).await?;
        reads(&by_certificate).await
    };
    let change_password = async {
        reads(&by_password).await?;
        let change = "--alter --user rotated --add-config SCRAM-SHA-512=[password=new-s3cret]";
        secured.tool("org.apache.kafka.tools.ConfigCommand", change).await?;
        by_password.until_condition("Ready", false, "AuthenticationFailed").await?;
        password.patch(json!({"stringData": {"password": "new-s3cret"}})).await?;
        reads(&by_password).await
    };
    tokio::try_join!(renew_certificate, change_password)?;
    assert_eq!(operator.metric("cgscaler_kafka_clients", &[]).await?, Some(2.0));
    secured.assert_no_leak(&operator, &[&by_certificate, &by_password]).await?;
    clients_close(&operator, &[&by_certificate, &by_password]).await
}

#[tokio::test]
async fn a_group_sleeps_and_wakes_with_describe_rights_alone() -> Result<()> {
    let (secured, ns) = (Secured::get().await, Namespace::new("describe").await?);
    let (topic, group) = (secured.kafka.topic("open", 2).await?, unique("open"));
    secured.kafka.set_commits(&group, &topic, &[0, 0]).await?;
    ns.secret("scram-user", json!({"password": "scram-s3cret"})).await?;
    let kafka = json!({"bootstrapServers": [secured.addresses["SASL"]], "tls": secured.trust(&ns).await?, "sasl": scram("reader")});
    let _operator = ns.operator().await?;
    let worker = ns.deployment("worker", 1).await?;
    let spec = json!({
        "consumerGroup": group, "kafka": kafka, "minReplicas": 0,
        "goal": {"lagPerReplica": 10}, "behavior": {"idleTimeout": "1s"},
    });
    let _scaler = ns.scaler("worker", spec).await?;

    worker.until_replicas(0).await?;
    secured.kafka.produce(&topic, 1, 1).await?;
    worker.until_replicas(1).await
}

#[tokio::test]
async fn the_operators_aws_identity_comes_from_its_environment_irsa_or_pod_identity() -> Result<()> {
    let secured = Secured::get().await;
    let token = secured.broker.files().join("service-account-token");
    fs::write(&token, "pod-s3cret")?;
    let (token, expiry) = (token.to_string_lossy(), "2999-01-01T00:00:00Z");
    let sts = serve(None, move |request| {
        let credentials = format!(
            "<Credentials><AccessKeyId>AKIDIRSA</AccessKeyId><SecretAccessKey>s3cret</SecretAccessKey>\
             <SessionToken>session</SessionToken><Expiration>{expiry}</Expiration></Credentials>"
        );
        let result =
            format!("<AssumeRoleWithWebIdentityResult>{credentials}</AssumeRoleWithWebIdentityResult>");
        let status = if request.field("WebIdentityToken") == "pod-s3cret" { 200 } else { 403 };
        (status, format!("<AssumeRoleWithWebIdentityResponse>{result}</AssumeRoleWithWebIdentityResponse>"))
    })?;
    let agent = serve(None, move |request| {
        let keys = json!({"AccessKeyId": "AKIDPOD", "SecretAccessKey": "s3cret", "Token": "session", "Expiration": expiry});
        (if request.authorization == "pod-s3cret" { 200 } else { 403 }, keys.to_string())
    })?;

    // `expected` is the key that signs, or the cause why none does.
    let check = async |env: &[(&str, &str)], expected: Result<&str, &str>| {
        let ns = Namespace::new("aws").await?;
        let allowed = [
            ("CGSCALER_CLOUD_IDENTITY_NAMESPACES", &*ns.name),
            ("CGSCALER_CLOUD_IDENTITY_BROKERS", &secured.addresses["RECORDING"]),
        ];
        let operator = Operator::start(launch(&ns, &[env, &allowed].concat())).await?;
        let sasl = json!({"mechanism": "AWS_MSK_IAM", "aws": {"region": "eu-west-1"}});
        let scaler = secured
            .scaler(&ns, "worker", "RECORDING", json!({"tls": secured.trust(&ns).await?, "sasl": sasl}))
            .await?;
        match expected {
            Ok(key) => {
                reads(&scaler).await?;
                assert!(
                    msk_urls(secured).iter().any(|url| url.contains(&format!("X-Amz-Credential={key}%2F")))
                );
            }
            Err(cause) => {
                assert!(scaler.until_condition("Ready", false, "AuthenticationFailed").await?.contains(cause))
            }
        }
        secured.assert_no_leak(&operator, &[&scaler]).await?;
        clients_close(&operator, &[&scaler]).await
    };
    let keys = [("AWS_ACCESS_KEY_ID", "AKIDENV"), ("AWS_SECRET_ACCESS_KEY", "s3cret")];
    let role = ("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/cgscaler");
    let irsa = [role, ("AWS_WEB_IDENTITY_TOKEN_FILE", &token), ("AWS_ENDPOINT_URL_STS", &sts)];
    let pod_identity =
        [("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*agent), ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &token)];
    tokio::try_join!(
        check(&keys, Ok("AKIDENV")),
        check(&irsa, Ok("AKIDIRSA")),
        check(&pod_identity, Ok("AKIDPOD")),
        check(&pod_identity[..1], Err("the Pod Identity agent: it refused them")),
        check(&[], Err("no AWS identity")),
    )
    .map(drop)
}
