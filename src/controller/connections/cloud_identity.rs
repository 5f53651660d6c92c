//! Who may borrow the operator's own cloud identity, and for which brokers.
//!
//! A broker that is shown the operator's token can replay it, so both lists must allow a scaler.

use std::str::FromStr;

use regex::{Regex, RegexBuilder};

use crate::scaling::{Problem, Reason};

#[derive(Clone, Debug, Default)]
pub struct CloudIdentity {
    pub namespaces: Vec<String>,
    pub brokers: Vec<BrokerPattern>,
}

/// `host:port`, where `*` stands for any part of one DNS label, or of the port.
#[derive(Clone, Debug)]
pub struct BrokerPattern(Regex);

impl FromStr for BrokerPattern {
    type Err = String;

    fn from_str(pattern: &str) -> Result<Self, String> {
        if !pattern.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && !port.is_empty()) {
            return Err(
                "write host:port, such as b-*.prod.abc123.c2.kafka.eu-west-1.amazonaws.com:9098".into()
            );
        }
        let parts: Vec<_> = pattern.trim().split('*').map(regex::escape).collect();
        let mut regex = RegexBuilder::new(&format!("^{}$", parts.join("[a-z0-9-]*")));
        regex.unicode(false).case_insensitive(true).build().map(Self).map_err(|error| error.to_string())
    }
}

impl CloudIdentity {
    /// `namespace` is `None` for a ClusterKafkaConnection, which names its own.
    pub fn permit(&self, namespace: Option<&str>, servers: &[String]) -> Result<(), Problem> {
        let refuse = |what: String, flag: &str| {
            let message = format!(
                "{what} may not use the operator's cloud identity: give keys in kafka.sasl.aws, \
                 or have an administrator add it to {flag}"
            );
            Err(Problem::new(Reason::CloudIdentityRefused, message))
        };
        if let Some(namespace) =
            namespace.filter(|namespace| !self.namespaces.iter().any(|it| it == namespace))
        {
            return refuse(format!("namespace {namespace}"), "--cloud-identity-namespaces");
        }
        match servers.iter().find(|server| !self.brokers.iter().any(|pattern| pattern.0.is_match(server))) {
            Some(server) => refuse(format!("broker {server}"), "--cloud-identity-brokers"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_namespace_and_every_broker_must_be_listed() {
        let brokers = vec!["b-*.msk.example:9098".parse().unwrap()];
        let identity = CloudIdentity { namespaces: vec!["shop".into()], brokers };
        let permits = |namespace, servers: &[&str]| {
            identity
                .permit(Some(namespace), &servers.iter().map(|&server| server.into()).collect::<Vec<_>>())
                .is_ok()
        };
        assert!(permits("shop", &["b-1.msk.example:9098", "B-22.msk.example:9098"]));
        assert!(!permits("other", &["b-1.msk.example:9098"]));
        for stranger in [
            "b-1.evil.msk.example:9098",
            "b-1.msk.example.evil:9098",
            "b-1.msk.example:90981",
            "b-1xmsk.example:9098",
            "b-evil:1,b-1.msk.example:9098",
            "b-1.msk.example:9098\nevil:1",
        ] {
            assert!(!permits("shop", &["b-1.msk.example:9098", stranger]), "{stranger}");
        }
    }
}
