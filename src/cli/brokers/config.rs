//! Reads the Java client properties that Kafka's tools take as `--command-config`. No error quotes a value.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use super::properties::Properties;
use super::stores;
use crate::cli::{input, output};
use crate::kafka::{Aws, Connection, Kerberos, Keytab, Login, OAuth, Sasl, Tls};

pub fn connection(servers: Option<&str>, file: Option<&Path>, allow_plain_text: bool) -> Result<Connection> {
    let Some(file) = file else { return connect(servers, &Properties::default()) };
    let bytes = input::read(file)?;
    Properties::parse(&bytes)
        .and_then(|properties| connect(servers, &properties))
        .and_then(|connection| if allow_plain_text { Ok(connection) } else { without_leak(connection) })
        .with_context(|| input::name(file))
}

/// `SASL_PLAINTEXT` asks for plain text by name. An `http` URL beside `SASL_SSL` may be an oversight.
fn without_leak(connection: Connection) -> Result<Connection> {
    if let (Some(_), Some(Sasl::OAuth(oauth))) = (&connection.tls, &connection.sasl) {
        ensure!(
            !oauth.token_url.to_lowercase().starts_with("http:"),
            "the token endpoint's URL is http, so the client secret would travel in the clear: \
             use https, or pass --allow-plain-text"
        );
    }
    Ok(connection)
}

fn connect(servers: Option<&str>, properties: &Properties) -> Result<Connection> {
    ensure!(
        properties.get("config.providers").is_none(),
        "config.providers is unsupported: fill the values in, and pass the result as --command-config -"
    );
    let servers = servers.or(properties.get("bootstrap.servers"));
    let mut connection =
        Connection::plaintext(servers.context("it has no bootstrap.servers: pass --bootstrap-server")?);
    for server in &mut connection.bootstrap_servers {
        // The Java client ignores a listener's name before the address.
        *server = server.rsplit("://").next().unwrap_or_default().to_owned();
    }
    connection.bootstrap_servers.retain(|server| !server.is_empty());
    let (servers, address) =
        (&connection.bootstrap_servers, Regex::new(r"^[A-Za-z0-9._:%\[\]-]+:[0-9]{1,5}$")?);
    ensure!(
        !servers.is_empty() && servers.iter().all(|server| address.is_match(server)),
        "write the bootstrap servers as host:port, such as kafka:9092, separated by commas and without quotes"
    );

    let (tls, sasl) = match properties.get("security.protocol").map(str::to_uppercase).as_deref() {
        None => {
            ensure!(
                !properties.all().any(|(key, _)| key.starts_with("ssl.") || key.starts_with("sasl.")),
                "it has TLS or SASL settings but no security.protocol: add SSL, SASL_SSL or SASL_PLAINTEXT"
            );
            (false, false)
        }
        Some("PLAINTEXT") => (false, false),
        Some("SSL") => (true, false),
        Some("SASL_PLAINTEXT") => (false, true),
        Some("SASL_SSL") => (true, true),
        Some(_) => bail!("security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL"),
    };
    if tls {
        let checked = "ssl.endpoint.identification.algorithm";
        if properties.all().any(|pair| pair == (checked, "")) {
            output::tell(&format!(
                "warning: the empty {checked} is ignored: brokers' host names are always verified"
            ));
        }
        connection.tls = Some(Tls {
            ca: stores::trust(properties)?,
            with_public_roots: false,
            identity: stores::identity(properties)?,
        });
    }
    if sasl {
        connection.sasl = Some(login(properties, &connection.bootstrap_servers)?);
    }
    Ok(connection)
}

fn login(properties: &Properties, servers: &[String]) -> Result<Sasl> {
    let jaas = Properties::jaas(properties.get("sasl.jaas.config").unwrap_or_default())?;
    let part = |name: &str| {
        // The second is librdkafka's spelling, which the same file often has.
        let value = jaas.get(name).or(properties.get(&format!("sasl.{name}")));
        value.map(Into::into).with_context(|| format!("sasl.jaas.config has no {name}=\"...\""))
    };
    let login = || anyhow::Ok(Login { username: part("username")?, password: part("password")? });
    let handlers = ["sasl.login.callback.handler.class", "sasl.client.callback.handler.class"];
    let iam =
        handlers.iter().any(|key| properties.get(key).is_some_and(|class| class.contains(".msk.auth.iam.")));
    let mechanism = properties.get("sasl.mechanism").or(properties.get("sasl.mechanisms"));
    Ok(match mechanism.map(str::to_uppercase).as_deref() {
        Some("PLAIN") => Sasl::Plain(login()?),
        Some("SCRAM-SHA-256") => Sasl::ScramSha256(login()?),
        Some("SCRAM-SHA-512") => Sasl::ScramSha512(login()?),
        Some("OAUTHBEARER") if !iam => Sasl::OAuth(oauth(properties, &jaas)?),
        Some("OAUTHBEARER" | "AWS_MSK_IAM") => Sasl::AwsMskIam(aws(&jaas, servers)?),
        // It is Java's default.
        Some("GSSAPI") | None => Sasl::Gssapi(kerberos(properties, &jaas)?),
        Some(_) => bail!(
            "sasl.mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM"
        ),
    })
}

/// The options of `Krb5LoginModule`, or librdkafka's properties. The KDCs are those of this machine's settings.
fn kerberos(properties: &Properties, jaas: &Properties) -> Result<Kerberos> {
    ensure!(
        jaas.get("password").or(properties.get("sasl.password")).is_none(),
        "it has a password, which Kerberos, the default sasl.mechanism, does not take: set PLAIN or SCRAM-SHA-512"
    );
    let is =
        |option: &str, word: &str| jaas.get(option).is_some_and(|value| value.eq_ignore_ascii_case(word));
    let keytab =
        jaas.get("keyTab").filter(|_| !is("useKeyTab", "false")).or(properties.get("sasl.kerberos.keytab"));
    ensure!(
        keytab.is_some() || !is("useKeyTab", "true") || is("useTicketCache", "true"),
        "sasl.jaas.config has useKeyTab but no keyTab=\"...\""
    );
    let principal = jaas.get("principal").or(properties.get("sasl.kerberos.principal"));
    // With tickets from `kinit`, the cache says who logs in.
    let principal = principal
        .filter(|name| keytab.is_some() || name.contains('@'))
        .or(keytab.is_none().then_some("user@REALM"));
    let service = properties.get("sasl.kerberos.service.name").or(jaas.get("serviceName"));
    Ok(Kerberos {
        principal: principal.context("sasl.jaas.config has a keyTab but no principal=\"name@REALM\"")?.into(),
        keytab: keytab
            .map(|path| input::read(Path::new(path.trim_start_matches("file:"))))
            .transpose()?
            .map(Keytab),
        service_name: service.unwrap_or("kafka").into(),
        realm: None,
        kdcs: Vec::new(),
    })
}

/// Each setting has a property, and a JAAS option in Kafka's login handler or in Strimzi's.
fn oauth(properties: &Properties, jaas: &Properties) -> Result<OAuth> {
    let find = |property: &str, options: &[&str]| {
        let property = format!("sasl.oauthbearer.{property}");
        let value = properties.get(&property).or(options.iter().find_map(|option| jaas.get(option)));
        value.with_context(|| format!("OAUTHBEARER needs {property}, or {} in sasl.jaas.config", options[0]))
    };
    let extensions =
        jaas.all().filter_map(|(key, value)| Some((key.strip_prefix("extension_")?.into(), value.into())));
    Ok(OAuth {
        token_url: find("token.endpoint.url", &["oauth.token.endpoint.uri"])?.into(),
        client_id: find("client.credentials.client.id", &["clientId", "oauth.client.id"])?.into(),
        client_secret: find("client.credentials.client.secret", &["clientSecret", "oauth.client.secret"])?
            .into(),
        scopes: find("scope", &["scope", "oauth.scope"])
            .unwrap_or_default()
            .split_whitespace()
            .map(Into::into)
            .collect(),
        extensions: extensions.collect(),
        ca: stores::trust(jaas)?,
    })
}

fn aws(jaas: &Properties, servers: &[String]) -> Result<Aws> {
    if let Some(option) =
        ["awsProfileName", "awsRoleArn"].into_iter().find(|option| jaas.get(option).is_some())
    {
        bail!(
            "{option} is unsupported: remove it, and put that identity's keys in the AWS_* environment variables"
        );
    }
    let host = Regex::new(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")?;
    let region = servers.iter().find_map(|server| Some(host.captures(server)?[1].to_owned()));
    let region = region.or(std::env::var("AWS_REGION").ok());
    Ok(Aws { region: region.context("the brokers' names show no AWS region: set AWS_REGION")?, keys: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sasl(servers: &str, file: &str) -> Result<Sasl> {
        Ok(connect(Some(servers), &Properties::parse(file.as_bytes())?)?.sasl.unwrap())
    }

    #[test]
    fn a_jaas_line_may_be_continued_quoted_and_escaped() {
        let file = "\u{feff}# a comment\r\nsecurity.protocol : sasl_plaintext \r\nsasl.mechanism=PLAIN\r\n\
                    sasl.jaas.config=a.b.PlainLoginModule required \\\r\n  username='$Conn' \\\r\n  \
                    password=\"a=b; username=c \\\\\"\\u00e9\";\r\n";
        let login = Login { username: "$Conn".into(), password: "a=b; username=c \"\u{e9}".into() };
        assert_eq!(sasl("kafka:9092", file).unwrap(), Sasl::Plain(login));
    }

    #[test]
    fn oauth_is_read_from_properties_and_jaas_options() {
        let file = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n\
                    sasl.oauthbearer.token.endpoint.url=https://login.example/token\n\
                    sasl.jaas.config=M required clientId=\"id\" clientSecret=\"s\" scope=\"a b\" extension_pool=\"7\";";
        let oauth = OAuth {
            token_url: "https://login.example/token".into(),
            client_id: "id".into(),
            client_secret: "s".into(),
            scopes: vec!["a".into(), "b".into()],
            extensions: [("pool".into(), "7".into())].into(),
            ca: None,
        };
        assert_eq!(sasl("kafka:9092", file).unwrap(), Sasl::OAuth(oauth));
    }

    #[test]
    fn kerberos_is_the_default_and_takes_a_keytab_or_the_ticket_cache() {
        let keytab = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&keytab, [5, 2]).unwrap();
        let login = |options: &str| {
            let file = format!(
                "security.protocol=SASL_PLAINTEXT\nsasl.kerberos.service.name=k\nsasl.jaas.config=M required {options};"
            );
            match sasl("kafka:9092", &file) {
                Ok(Sasl::Gssapi(found)) => (found.principal, found.keytab, found.service_name),
                other => panic!("{other:?}"),
            }
        };
        let with_keytab =
            format!("useKeyTab=true keyTab=\"{}\" principal=\"a/b@C\"", keytab.path().display());
        assert_eq!(login(&with_keytab), ("a/b@C".into(), Some(Keytab(vec![5, 2])), "k".into()));
        assert_eq!(login("useTicketCache=true").1, None);
    }

    #[test]
    fn the_aws_region_comes_from_the_brokers_names() {
        let found = sasl(
            "b-1.x.c2.kafka.eu-west-1.amazonaws.com:9098",
            "security.protocol=SASL_SSL\nsasl.mechanism=AWS_MSK_IAM",
        );
        assert_eq!(found.unwrap(), Sasl::AwsMskIam(Aws { region: "eu-west-1".into(), keys: None }));
    }

    #[test]
    fn a_broker_needs_a_port_and_may_have_a_listeners_name() {
        let servers = |text| connect(Some(text), &Properties::default()).map(|found| found.bootstrap_servers);
        assert_eq!(servers("SSL://a:1, [::1]:2,").unwrap(), ["a:1", "[::1]:2"]);
        assert!(["kafka", "\"a:1\"", ""].into_iter().all(|text| servers(text).is_err()));
    }

    #[test]
    fn credentials_without_a_protocol_are_not_ignored() {
        let error = sasl("kafka:9092", "sasl.mechanism=PLAIN").unwrap_err().to_string();
        assert!(error.contains("no security.protocol"), "{error}");
    }
}
