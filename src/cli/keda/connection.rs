//! A trigger's brokers, TLS and SASL.

use anyhow::{Context, Result, ensure};

use super::krb5;
use super::ledger::Fate;
use super::objects::KEDA_NAMESPACE;
use super::trigger::Trigger;
use crate::api::{
    Aws, ClusterKafkaConnection, ClusterKafkaConnectionSpec, Kafka, Kerberos, Mechanism, OAuth, Sasl, Tls,
};

/// The items of a comma-separated parameter.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

pub fn kafka(trigger: &mut Trigger) -> Result<Kafka> {
    let servers = required(trigger, "bootstrapServers", "kafka.bootstrapServers")?;
    let with_port =
        |server: &str| if server.contains(':') { server.to_owned() } else { format!("{server}:9092") };
    let mut kafka = Kafka {
        bootstrap_servers: items(&servers).map(with_port).collect(),
        tls: tls(trigger)?,
        sasl: sasl(trigger)?,
        ..Kafka::default()
    };
    // KEDA trims every value that it reads.
    kafka.trim_spaces = trigger.has_credentials;
    if kafka.check_encryption().is_err() {
        kafka.allow_plain_text = true;
        let detail = "kafka.allowPlainText: as under KEDA, the secret travels unencrypted";
        trigger.ledger.note(Fate::Carried, "sasl", detail);
    }
    Ok(kafka)
}

/// A ClusterTriggerAuthentication's credentials with their brokers. Any namespace may use it, as under KEDA.
pub fn shared(authentication: &str, kafka: Kafka) -> ClusterKafkaConnection {
    // One authentication can serve several clusters, which separate runs must not give one name.
    let digest = openssl::sha::sha256(serde_json::json!(kafka).to_string().as_bytes());
    let name = format!("{authentication}-{:02x}{:02x}{:02x}", digest[0], digest[1], digest[2]);
    let (namespaces, secret_namespace) = (vec!["*".into()], Some(KEDA_NAMESPACE.into()));
    ClusterKafkaConnection::new(&name, ClusterKafkaConnectionSpec { namespaces, secret_namespace, kafka })
}

pub fn required(trigger: &mut Trigger, name: &str, field: &str) -> Result<String> {
    trigger.setting(name, field)?.with_context(|| format!("the trigger has no {name}"))
}

fn tls(trigger: &mut Trigger) -> Result<Option<Tls>> {
    if trigger.choice("tls", "kafka.tls", &[("enable", true), ("disable", false)])? != Some(true) {
        trigger.settle("unsafeSsl", Fate::Unneeded, "unused without tls");
        return Ok(None);
    }
    let ca = trigger.credential("ca", "kafka.tls.ca");
    Ok(Some(Tls {
        // KEDA's `ca` adds to the public roots.
        public_roots: ca.is_some(),
        ca,
        certificate: trigger.credential("cert", "kafka.tls.certificate"),
        key: trigger.credential("key", "kafka.tls.key"),
        key_password: trigger.credential("keyPassword", "kafka.tls.keyPassword"),
    }))
}

fn sasl(trigger: &mut Trigger) -> Result<Option<Sasl>> {
    let field = "kafka.sasl.mechanism";
    let mechanisms = [
        ("none", None),
        ("plaintext", Some(Mechanism::Plain)),
        ("scram_sha256", Some(Mechanism::ScramSha256)),
        ("scram_sha512", Some(Mechanism::ScramSha512)),
        ("oauthbearer", Some(Mechanism::OAuthBearer)),
        ("gssapi", Some(Mechanism::Gssapi)),
        ("aws_msk_iam", Some(Mechanism::AwsMskIam)),
    ];
    let Some(mut mechanism) = trigger.choice("sasl", field, &mechanisms)?.flatten() else { return Ok(None) };
    if mechanism == Mechanism::OAuthBearer {
        let providers = [("bearer", mechanism), ("aws_msk_iam", Mechanism::AwsMskIam)];
        mechanism = trigger.choice("saslTokenProvider", field, &providers)?.unwrap_or(mechanism);
    }
    let mut sasl = Sasl {
        mechanism,
        username: None,
        username_from: None,
        password: None,
        oauth: None,
        aws: None,
        kerberos: None,
    };
    match mechanism {
        Mechanism::OAuthBearer => sasl.oauth = Some(oauth(trigger)?),
        Mechanism::AwsMskIam => sasl.aws = Some(aws(trigger)?),
        Mechanism::Gssapi => sasl.kerberos = Some(kerberos(trigger)?),
        Mechanism::Plain | Mechanism::ScramSha256 | Mechanism::ScramSha512 => {
            sasl.username_from = Some(trigger.required_credential("username", "kafka.sasl.usernameFrom"));
            sasl.password = Some(trigger.required_credential("password", "kafka.sasl.password"));
        }
    }
    Ok(Some(sasl))
}

fn kerberos(trigger: &mut Trigger) -> Result<Kerberos> {
    let user = required(trigger, "username", "kafka.sasl.kerberos.principal")?;
    let realm = required(trigger, "realm", "kafka.sasl.kerberos.principal")?;
    let config = trigger.setting("kerberosConfig", "kafka.sasl.kerberos.kdcs, and nothing else of it")?;
    trigger.settle("password", Fate::ToDo, "a scaler logs in with a keytab: make one with ktutil");
    let service = trigger.setting("kerberosServiceName", "kafka.sasl.kerberos.serviceName")?;
    Ok(Kerberos {
        broker_realm: None,
        kdcs: krb5::kdcs(&config.unwrap_or_default(), &realm),
        principal: if user.contains('@') { user } else { format!("{user}@{realm}") },
        keytab: trigger.required_credential("keytab", "kafka.sasl.kerberos.keytab"),
        service_name: service.unwrap_or_else(Kerberos::default_service_name),
    })
}

fn oauth(trigger: &mut Trigger) -> Result<OAuth> {
    let token_url = required(trigger, "oauthTokenEndpointUri", "kafka.sasl.oauth.tokenUrl")?;
    ensure!(
        !token_url.contains(['?', '@']) || trigger.is_set("oauthTokenEndpointUri"),
        "oauthTokenEndpointUri has a user or a query, which could be secret, and a scaler shows its URL: \
         pass --set oauthTokenEndpointUri=URL"
    );
    let scopes = trigger.setting("scopes", "kafka.sasl.oauth.scopes")?.unwrap_or_default();
    let extensions = trigger.setting("oauthExtensions", "kafka.sasl.oauth.extensions")?.unwrap_or_default();
    let pair = |item: &str| item.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()));
    Ok(OAuth {
        token_url,
        client_id: None,
        client_id_from: Some(trigger.required_credential("username", "kafka.sasl.oauth.clientIdFrom")),
        client_secret: trigger.required_credential("password", "kafka.sasl.oauth.clientSecret"),
        scopes: items(&scopes).map(Into::into).collect(),
        extensions: items(&extensions)
            .map(pair)
            .collect::<Option<_>>()
            .context("oauthExtensions must be key=value pairs")?,
        ca: None,
    })
}

fn aws(trigger: &mut Trigger) -> Result<Aws> {
    let region = required(trigger, "awsRegion", "kafka.sasl.aws.region")?;
    let mut aws = Aws { region, access_key_id: None, secret_access_key: None, session_token: None };
    let advice = "the operator's own AWS identity signs: give it the role, and allow this namespace and these \
                  brokers in the chart's cloudIdentity values";
    // As in KEDA, a role wins over keys.
    if ["podIdentity", "awsRoleArn"].map(|name| trigger.settle(name, Fate::ToDo, advice)).contains(&true) {
        return Ok(aws);
    }
    let mut ids = ["awsAccessKeyID", "awsAccessKeyId"].into_iter();
    aws.access_key_id = ids.find_map(|name| trigger.credential(name, "kafka.sasl.aws.accessKeyId"));
    aws.secret_access_key = trigger.credential("awsSecretAccessKey", "kafka.sasl.aws.secretAccessKey");
    aws.session_token = trigger.credential("awsSessionToken", "kafka.sasl.aws.sessionToken");
    if aws.access_key_id.is_none() {
        trigger.ledger.note(Fate::ToDo, "awsRegion", advice);
    }
    Ok(aws)
}
