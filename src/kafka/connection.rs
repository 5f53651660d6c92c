//! Where a cluster is and how to log in to it.

use std::collections::BTreeMap;
use std::fmt;

use rdkafka::ClientConfig;
use serde::{Deserialize, Serialize};

use super::kerberos::Kerberos;
use crate::scaling::{Problem, Reason};

/// Where Debian and the image, Red Hat, and macOS and Alpine keep the public roots.
const ROOT_FILES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// Equal connections share one client, so equality covers every credential.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Connection {
    /// Each is `host:port`.
    pub bootstrap_servers: Vec<String>,
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tls {
    /// PEM certificates to trust in place of the public roots.
    pub ca: Option<String>,
    /// Trusts the public roots as well as `ca`.
    pub with_public_roots: bool,
    /// For mutual TLS.
    pub identity: Option<Identity>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// PEM: the client's certificate, then any intermediates.
    pub certificate: String,
    /// PEM.
    pub key: Secret,
    pub key_password: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sasl {
    Plain(Login),
    ScramSha256(Login),
    ScramSha512(Login),
    OAuth(OAuth),
    AwsMskIam(Aws),
    Gssapi(Kerberos),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Login {
    /// Some services use an API key as the name.
    pub username: Secret,
    pub password: Secret,
}

/// OAuth's client credentials grant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OAuth {
    pub token_url: String,
    pub client_id: Secret,
    pub client_secret: Secret,
    pub scopes: Vec<String>,
    /// SASL extensions, sent to the brokers with the token.
    pub extensions: BTreeMap<String, String>,
    /// PEM certificates to trust for the token endpoint in place of the public roots.
    pub ca: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Aws {
    pub region: String,
    /// `None` uses the process's own cloud identity. The caller decides who may ask for that.
    pub keys: Option<AwsKeys>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AwsKeys {
    pub access_key_id: Secret,
    pub secret_access_key: Secret,
    pub session_token: Option<Secret>,
}

/// Text that `Debug` hides.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl Connection {
    /// Without TLS or SASL. `bootstrap_servers` is a comma-separated list.
    pub fn plaintext(bootstrap_servers: &str) -> Self {
        let servers = bootstrap_servers.split(',').map(|server| server.trim().to_owned());
        Self { bootstrap_servers: servers.collect(), ..Self::default() }
    }

    /// librdkafka's properties for the address and the credentials.
    pub(super) fn config(&self) -> Result<ClientConfig, Problem> {
        let mut config = ClientConfig::new();
        // MSK takes IAM only over TLS, and its token must not travel in the clear.
        let implied = matches!(self.sasl, Some(Sasl::AwsMskIam(_))).then(Tls::default);
        let tls = self.tls.as_ref().or(implied.as_ref());
        let protocol = match (tls, &self.sasl) {
            (None, None) => "plaintext",
            (Some(_), None) => "ssl",
            (None, Some(_)) => "sasl_plaintext",
            (Some(_), Some(_)) => "sasl_ssl",
        };
        config.set("bootstrap.servers", self.bootstrap_servers.join(",")).set("security.protocol", protocol);
        if let Some(tls) = tls {
            tls.configure(&mut config)?;
        }
        if let Some(sasl) = &self.sasl {
            config.set("sasl.mechanism", sasl.mechanism());
            if let Sasl::Plain(login) | Sasl::ScramSha256(login) | Sasl::ScramSha512(login) = sasl {
                config.set("sasl.username", login.username.expose());
                config.set("sasl.password", login.password.expose());
            }
            if let Sasl::Gssapi(kerberos) = sasl {
                kerberos.configure(&mut config)?;
            }
        }
        Ok(config)
    }
}

impl Tls {
    fn configure(&self, config: &mut ClientConfig) -> Result<(), Problem> {
        match &self.ca {
            Some(ca) if self.with_public_roots => config.set("ssl.ca.pem", with_public_roots(ca)?),
            Some(ca) => config.set("ssl.ca.pem", ca),
            // OpenSSL's own default is a path of the build machine, which a scratch image lacks.
            None => config.set("ssl.ca.location", std::env::var("SSL_CERT_FILE").unwrap_or("probe".into())),
        };
        if let Some(identity) = &self.identity {
            config
                .set("ssl.certificate.pem", &identity.certificate)
                .set("ssl.key.pem", identity.key.expose());
            if let Some(password) = &identity.key_password {
                config.set("ssl.key.password", password.expose());
            }
        }
        Ok(())
    }
}

/// librdkafka loads no root file once it is given PEM text, so the two are joined.
fn with_public_roots(ca: &str) -> Result<String, Problem> {
    let unusable = |message| Problem::new(Reason::SecretUnusable, message);
    if !openssl::x509::X509::stack_from_pem(ca.as_bytes()).is_ok_and(|found| !found.is_empty()) {
        return Err(unusable("the CA is not a PEM certificate"));
    }
    let mut files = std::env::var("SSL_CERT_FILE").into_iter().chain(ROOT_FILES.map(String::from));
    let roots = files.find_map(|file| std::fs::read_to_string(file).ok());
    Ok(format!("{ca}\n{}", roots.ok_or_else(|| unusable("the public root certificates cannot be loaded"))?))
}

impl Sasl {
    /// As the brokers know it.
    pub(super) fn mechanism(&self) -> &'static str {
        match self {
            Self::Plain(_) => "PLAIN",
            Self::ScramSha256(_) => "SCRAM-SHA-256",
            Self::ScramSha512(_) => "SCRAM-SHA-512",
            Self::OAuth(_) | Self::AwsMskIam(_) => "OAUTHBEARER",
            Self::Gssapi(_) => "GSSAPI",
        }
    }
}
