//! A scaler in `Observe` mode for each workload that a scan found.

use std::collections::HashSet;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Result, bail};
use kube::Resource;
use serde_json::{Value, json};

use super::autoscalers::Kind;
use super::findings::Finding;
use super::inventory::Inventory;
use crate::api::{ConsumerGroupScaler, Interval, Validator, yaml};
use crate::cli::output::{self, Format, Output, plain, tell};
use crate::kafka::{Connection, Sasl};

/// The Secret that the scalers take their credentials from. Those of the scan are never printed.
const SECRET: &str = "kafka-credentials";

#[derive(clap::Args)]
pub struct ScalerFlags {
    /// Print a scaler in Observe mode for each workload, for `kubectl apply -f -`, in place of the table
    #[arg(long)]
    pub scalers: bool,

    /// The brokers as the operator reaches them [default: those of the scan or, if they are on this
    /// machine, those that the workload names]
    #[arg(long, value_name = "HOST:PORT", requires = "scalers")]
    scaler_bootstrap_server: Option<String>,

    /// Have the scalers use this KafkaConnection, or ClusterKafkaConnection/NAME, for brokers and credentials
    #[arg(long, value_name = "NAME", requires = "scalers", conflicts_with = "scaler_bootstrap_server")]
    connection: Option<String>,
}

pub struct Writer<'a> {
    pub flags: &'a ScalerFlags,
    pub connection: &'a Connection,
    pub max_delay: Option<Duration>,
}

impl Writer<'_> {
    pub fn print(&self, inventory: &Inventory, findings: &[Finding], output: Output) -> Result<()> {
        let existing = inventory.workloads.iter().flat_map(|workload| &workload.autoscalers);
        let existing = existing.filter(|autoscaler| autoscaler.kind == Kind::ConsumerGroupScaler);
        let mut taken: HashSet<_> =
            existing.map(|scaler| (scaler.namespace.clone(), scaler.name.clone())).collect();
        let (validator, mut items, mut stream) = (Validator::default(), Vec::new(), String::new());
        for finding in findings {
            let title = &finding.workload;
            let mut to_do = Vec::new();
            match self.scaler(finding, &mut taken, &validator, &mut to_do) {
                Ok(scaler) => {
                    to_do.iter().for_each(|step| tell(&format!("{title}: to do: {step}")));
                    let comments = finding
                        .sentences()
                        .into_iter()
                        .chain(to_do.iter().map(|step| format!("To do: {step}")));
                    stream += "---\n";
                    stream.extend(comments.map(|line| format!("# {}\n", plain(&line))));
                    stream += &yaml::to_string(&scaler)?;
                    items.push(scaler);
                }
                Err(cause) => tell(&format!("{title}: no scaler: {cause}")),
            }
        }
        match output.format {
            Format::Json => {
                output.show(&json!({"apiVersion": "v1", "kind": "List", "items": items}), String::new)
            }
            Format::Text | Format::Yaml => output::print(&stream),
        }
    }

    fn scaler(
        &self,
        finding: &Finding,
        taken: &mut HashSet<(String, String)>,
        validator: &Validator,
        to_do: &mut Vec<String>,
    ) -> Result<Value> {
        let workload = &finding.workload;
        if finding.autoscalers.iter().any(|autoscaler| autoscaler.kind == Kind::ConsumerGroupScaler) {
            bail!("it has one already");
        } else if finding.autoscalers.iter().any(|autoscaler| autoscaler.kind == Kind::ScaledObject) {
            to_do.push(
                "KEDA scales it; `cgscaler from-keda` writes a scaler that keeps those settings".into(),
            );
        } else if !finding.autoscalers.is_empty() {
            to_do.push("before mode Auto, delete its HPA or point that at the scaler".into());
        }
        if !workload.can_scale() {
            bail!("a {} is not known to have /scale", workload.kind);
        }
        // `kubectl apply` would overwrite a scaler of the same name.
        let mut names =
            std::iter::once(workload.name.clone()).chain((2..).map(|n| format!("{}-{n}", workload.name)));
        let name = names.find(|name| taken.insert((workload.namespace.clone(), name.clone())));
        let mut scaler = json!({
            "apiVersion": ConsumerGroupScaler::api_version(&()),
            "kind": ConsumerGroupScaler::kind(&()),
            "metadata": {"name": name, "namespace": workload.namespace},
            "spec": {
                "scaleTargetRef": {"apiVersion": workload.api_version, "kind": workload.kind, "name": workload.name},
                "kafka": self.kafka(finding, to_do),
                "consumerGroup": finding.groups[0],
                "mode": "Observe",
            },
        });
        if finding.groups.len() > 1 {
            scaler["spec"]["additionalGroups"] = finding.groups[1..].into();
        }
        if let Some(delay) = self.max_delay {
            scaler["spec"]["goal"] = json!({"maxDelay": Interval::from(delay)});
        }
        match validator.faults(&scaler).first() {
            Some(fault) => bail!("it would be refused: {fault}"),
            None => Ok(scaler),
        }
    }

    fn kafka(&self, finding: &Finding, to_do: &mut Vec<String>) -> Value {
        if let Some(connection) = &self.flags.connection {
            let (kind, name) = connection.split_once('/').unwrap_or(("KafkaConnection", connection));
            return json!({"connectionRef": {"kind": kind, "name": name}});
        }
        // A port-forward or a tunnel works only here.
        let scanned = &self.connection.bootstrap_servers;
        let is_local = scanned.iter().all(|server| is_loopback(server));
        let given =
            self.flags.scaler_bootstrap_server.as_ref().or(finding.brokers.as_ref().filter(|_| is_local));
        if is_local && given.is_none() {
            to_do.push("set kafka.bootstrapServers to an address that the operator can reach, or pass --scaler-bootstrap-server".into());
        }
        let servers =
            given.map_or_else(|| scanned.clone(), |list| Connection::plaintext(list).bootstrap_servers);
        let mut keys = Vec::new();
        let mut kafka = login(self.connection, &mut keys);
        kafka["bootstrapServers"] = servers.into();
        if matches!(&self.connection.sasl, Some(Sasl::Gssapi(_))) {
            to_do.push("check kafka.sasl.kerberos.principal, and add kdcs unless DNS names them".into());
        }
        if !keys.is_empty() {
            to_do.push(format!("create Secret {SECRET} with the keys {}", keys.join(", ")));
        }
        kafka
    }
}

fn is_loopback(server: &str) -> bool {
    let host = server.rsplit_once(':').map_or(server, |(host, _)| host).trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The scan's way of logging in, as a scaler's `kafka`. It adds the keys that [`SECRET`] needs to `keys`.
fn login(connection: &Connection, keys: &mut Vec<&'static str>) -> Value {
    let mut secret = |key| {
        keys.push(key);
        json!({"name": SECRET, "key": key})
    };
    let mut kafka = json!({});
    if let Some(tls) = &connection.tls {
        kafka["tls"] = if tls.ca.is_some() { json!({"ca": secret("ca.crt")}) } else { json!({}) };
        if tls.identity.is_some() {
            kafka["tls"]["certificate"] = secret("tls.crt");
            kafka["tls"]["key"] = secret("tls.key");
        }
    }
    let Some(sasl) = &connection.sasl else { return kafka };
    let mut password = |mechanism| json!({"mechanism": mechanism, "usernameFrom": secret("username"), "password": secret("password")});
    kafka["sasl"] = match sasl {
        Sasl::Plain(_) => password("PLAIN"),
        Sasl::ScramSha256(_) => password("SCRAM-SHA-256"),
        Sasl::ScramSha512(_) => password("SCRAM-SHA-512"),
        Sasl::OAuth(oauth) => {
            // A query could hold a secret.
            let url = oauth.token_url.split('?').next();
            let mut fields = json!({
                "tokenUrl": url, "clientIdFrom": secret("clientId"), "clientSecret": secret("clientSecret"),
                "scopes": oauth.scopes, "extensions": oauth.extensions,
            });
            if oauth.ca.is_some() {
                fields["ca"] = secret("oauth-ca.crt");
            }
            json!({"mechanism": "OAUTHBEARER", "oauth": fields})
        }
        Sasl::AwsMskIam(aws) => json!({"mechanism": "AWS_MSK_IAM", "aws": {
            "region": aws.region, "accessKeyId": secret("accessKeyId"), "secretAccessKey": secret("secretAccessKey"),
        }}),
        Sasl::Gssapi(kerberos) => json!({"mechanism": "GSSAPI", "kerberos": {
            "principal": kerberos.principal, "keytab": secret("keytab"), "serviceName": kerberos.service_name,
        }}),
    };
    // The scan's own properties have asked for that by name.
    let is_http = matches!(sasl, Sasl::OAuth(oauth) if !oauth.token_url.starts_with("https:"));
    if is_http || (connection.tls.is_none() && matches!(sasl, Sasl::Plain(_) | Sasl::OAuth(_))) {
        kafka["allowPlainText"] = true.into();
    }
    kafka
}
