//! A trigger's brokers, TLS and SASL.

use anyhow::{Context, Result, bail, ensure};

use super::ledger::Fate;
use super::trigger::Trigger;
use crate::api::{Aws, Kafka, Mechanism, OAuth, Sasl, Tls};

/// The items of a comma-separated parameter.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

pub fn kafka(trigger: &mut Trigger) -> Result<Kafka> {
    let servers = required(trigger, "bootstrapServers", "kafka.bootstrapServers")?;
    let with_port =
        |server: &str| if server.contains(':') { server.to_owned() } else { format!("{server}:9092") };
    Ok(Kafka {
        bootstrap_servers: items(&servers).map(with_port).collect(),
        tls: tls(trigger)?,
        sasl: sasl(trigger)?,
        ..Kafka::default()
    })
}

pub fn required(trigger: &mut Trigger, name: &str, field: &str) -> Result<String> {
    trigger.setting(name, field)?.with_context(|| format!("the trigger has no {name}"))
}

fn tls(trigger: &mut Trigger) -> Result<Option<Tls>> {
    match trigger.setting("tls", "kafka.tls")?.as_deref() {
        None | Some("disable") => Ok(None),
        Some("enable") => Ok(Some(Tls {
            ca: trigger.credential("ca", "kafka.tls.ca"),
            certificate: trigger.credential("cert", "kafka.tls.certificate"),
            key: trigger.credential("key", "kafka.tls.key"),
            key_password: trigger.credential("keyPassword", "kafka.tls.keyPassword"),
            ..Tls::default()
        })),
        Some(_) => bail!("tls must be enable or disable"),
    }
}

fn sasl(trigger: &mut Trigger) -> Result<Option<Sasl>> {
    let mechanism = match trigger.setting("sasl", "kafka.sasl.mechanism")?.as_deref() {
        None | Some("none") => return Ok(None),
        Some("plaintext") => Mechanism::Plain,
        Some("scram_sha256") => Mechanism::ScramSha256,
        Some("scram_sha512") => Mechanism::ScramSha512,
        Some("aws_msk_iam") => Mechanism::AwsMskIam,
        Some("oauthbearer") => match trigger.setting("saslTokenProvider", "kafka.sasl.mechanism")?.as_deref()
        {
            None | Some("bearer") => Mechanism::OAuthBearer,
            Some("aws_msk_iam") => Mechanism::AwsMskIam,
            Some(_) => bail!("saslTokenProvider must be bearer or aws_msk_iam"),
        },
        Some("gssapi") => {
            bail!("sasl gssapi (Kerberos) is unsupported: give the scaler a SCRAM, OAuth or mutual TLS user")
        }
        Some(_) => {
            bail!("sasl must be none, plaintext, scram_sha256, scram_sha512, oauthbearer or aws_msk_iam")
        }
    };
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
        Mechanism::Gssapi => {}
        Mechanism::Plain | Mechanism::ScramSha256 | Mechanism::ScramSha512 => {
            sasl.username_from = Some(trigger.required_credential("username", "kafka.sasl.usernameFrom"));
            sasl.password = Some(trigger.required_credential("password", "kafka.sasl.password"));
        }
    }
    Ok(Some(sasl))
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
