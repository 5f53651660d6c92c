//! How a scaler reaches its brokers.
//!
//! Only typed settings and references to Secrets: a raw client property could run a command or load code.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Not;

#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("!has(self.sasl) || self.sasl.mechanism != 'AWS_MSK_IAM' || has(self.tls)")
        .message("AWS_MSK_IAM works only over TLS: add `tls: {}`")
)]
pub struct Kafka {
    /// A connection that holds the brokers and the credentials, in place of every other field here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection_ref: Option<ConnectionRef>,

    /// Brokers to connect to first, each as `host:port`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 64), inner(length(max = 260)))]
    #[x_kube(
        validation = Rule::new(r"self.all(server, server.matches('^([A-Za-z0-9._-]+|\\[[0-9A-Fa-f:.]+\\]):[0-9]{1,5}$'))")
            .message("write one broker in each item as host:port, such as kafka:9092, with no scheme or comma")
    )]
    pub bootstrap_servers: Vec<String>,

    /// Connect with TLS. `{}` trusts the public roots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,

    /// Authenticate with SASL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sasl: Option<Sasl>,

    /// Allow a password or a token to travel unencrypted: PLAIN or OAUTHBEARER without `tls`, or an `http`
    /// token URL.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub allow_plain_text: bool,

    /// Drop the spaces around each value that is read from a Secret, as KEDA does. Line ends are always
    /// dropped.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub trim_spaces: bool,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConnectionRef {
    /// A `KafkaConnection` is in the scaler's namespace. A `ClusterKafkaConnection` must name that namespace.
    #[serde(default)]
    pub kind: ConnectionKind,

    /// The connection's name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"))]
    pub name: String,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConnectionKind {
    #[default]
    KafkaConnection,
    ClusterKafkaConnection,
}

/// One value of a Secret.
#[derive(JsonSchema, Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretKey {
    /// The Secret's name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"))]
    pub name: String,

    /// The key in the Secret, where it is not the usual one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
}

#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("has(self.certificate) == has(self.key)")
        .message("mutual TLS needs both certificate and key; they may name the same Secret"),
    validation = Rule::new("!has(self.keyPassword) || has(self.key)")
        .message("keyPassword has no key to decrypt: add certificate and key, or remove it")
)]
pub struct Tls {
    /// The PEM certificates to trust instead of the public roots. The usual key is `ca.crt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<SecretKey>,

    /// Trust the public roots as well as `ca`, as KEDA does.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub public_roots: bool,

    /// The PEM client certificate, for mutual TLS. The usual key is `tls.crt`, else `user.crt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate: Option<SecretKey>,

    /// The client certificate's PEM private key. The usual key is `tls.key`, else `user.key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<SecretKey>,

    /// The password of an encrypted private key. The usual key is `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_password: Option<SecretKey>,
}

#[derive(KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM', 'GSSAPI'] || (has(self.password) && has(self.username) != has(self.usernameFrom))")
        .message("PLAIN and SCRAM need password, and one of username and usernameFrom"),
    validation = Rule::new("!(self.mechanism in ['OAUTHBEARER', 'AWS_MSK_IAM', 'GSSAPI']) || !(has(self.password) || has(self.username) || has(self.usernameFrom))")
        .message("only PLAIN and SCRAM use a username and password: remove them, or change mechanism"),
    validation = Rule::new("has(self.oauth) == (self.mechanism == 'OAUTHBEARER')")
        .message("set oauth when mechanism is OAUTHBEARER, and only then"),
    validation = Rule::new("has(self.aws) == (self.mechanism == 'AWS_MSK_IAM')")
        .message("set aws, with its region, when mechanism is AWS_MSK_IAM, and only then"),
    validation = Rule::new("has(self.kerberos) == (self.mechanism == 'GSSAPI')")
        .message("set kerberos when mechanism is GSSAPI, and only then")
)]
pub struct Sasl {
    /// The SASL mechanism.
    pub mechanism: Mechanism,

    /// The user, for PLAIN and SCRAM.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub username: Option<String>,

    /// Instead of `username`: the user from a Secret. The usual key is `username`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username_from: Option<SecretKey>,

    /// The password, for PLAIN and SCRAM. The usual key is `password`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<SecretKey>,

    /// OAuth client credentials, for OAUTHBEARER.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oauth: Option<OAuth>,

    /// The region and identity, for AWS_MSK_IAM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws: Option<Aws>,

    /// The principal and its keytab, for GSSAPI.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kerberos: Option<Kerberos>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mechanism {
    #[serde(rename = "PLAIN")]
    Plain,
    #[serde(rename = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "SCRAM-SHA-512")]
    ScramSha512,
    #[serde(rename = "OAUTHBEARER")]
    OAuthBearer,
    #[serde(rename = "AWS_MSK_IAM")]
    AwsMskIam,
    #[serde(rename = "GSSAPI")]
    Gssapi,
}

#[derive(KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("has(self.clientId) != has(self.clientIdFrom)").message("set one of clientId and clientIdFrom")
)]
pub struct OAuth {
    /// The token endpoint.
    #[schemars(length(max = 2048))]
    #[x_kube(
        validation = Rule::new("self.matches('^https?://[^/@ ]+(/[^ ]*)?$')")
            .message("write an http or https URL with no user or password in it")
    )]
    pub token_url: String,

    /// The client's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub client_id: Option<String>,

    /// Instead of `clientId`: the id from a Secret. The usual key is `clientId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id_from: Option<SecretKey>,

    /// The client's secret. The usual key is `clientSecret`.
    pub client_secret: SecretKey,

    /// The scopes to ask for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub scopes: Vec<String>,

    /// SASL extensions to send to the broker, such as Confluent Cloud's `logicalCluster`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub extensions: BTreeMap<String, String>,

    /// The PEM certificates to trust for the token endpoint instead of the public roots. The usual key is
    /// `ca.crt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<SecretKey>,
}

#[derive(KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[x_kube(
    validation = Rule::new("has(self.accessKeyId) == has(self.secretAccessKey) && (!has(self.sessionToken) || has(self.accessKeyId))")
        .message("set both accessKeyId and secretAccessKey, or no key at all to use the operator's own identity")
)]
pub struct Aws {
    /// The cluster's region, such as `eu-west-1`.
    #[schemars(length(max = 32), pattern(r"^[a-z0-9-]+$"))]
    pub region: String,

    /// The access key's id. Without keys the operator's own identity signs, where an administrator allows
    /// it. The usual key is `accessKeyId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_key_id: Option<SecretKey>,

    /// The access key's secret. The usual key is `secretAccessKey`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_access_key: Option<SecretKey>,

    /// The session token of temporary keys. The usual key is `sessionToken`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_token: Option<SecretKey>,
}

#[derive(JsonSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kerberos {
    /// Who to log in as, with the realm: `cgscaler@EXAMPLE.COM`.
    #[schemars(length(max = 255), pattern(r"^[A-Za-z0-9_][A-Za-z0-9._/$-]*@[A-Za-z0-9][A-Za-z0-9._-]*$"))]
    pub principal: String,

    /// The principal's keytab. The usual key is `keytab`.
    pub keytab: SecretKey,

    /// The brokers' service name.
    #[serde(default = "Kerberos::default_service_name")]
    #[schemars(length(max = 64), pattern(r"^[A-Za-z0-9_][A-Za-z0-9._-]*$"))]
    pub service_name: String,

    /// The brokers' realm, if it is not the principal's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), pattern(r"^[A-Za-z0-9][A-Za-z0-9._-]*$"))]
    pub broker_realm: Option<String>,

    /// The realm's KDCs, each as `host` or `host:port`. By default they are looked up in DNS.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 16),
        inner(length(max = 260), pattern(r"^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]{1,5})?$"))
    )]
    pub kdcs: Vec<String>,
}

impl Kerberos {
    pub fn default_service_name() -> String {
        "kafka".into()
    }
}
