//! Names the cause when brokers cannot be reached.
//!
//! librdkafka's texts quote brokers' answers and vary from one attempt to the next, so they are
//! only matched here, and never shown or logged.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;
use tokio::sync::Notify;

use super::connection::{Connection, Sasl};
use super::limits::MAX_FRAME;
use super::messages::Code;
use crate::lock::lock;
use crate::scaling::{Problem, Reason};

/// librdkafka repeats an error that persists only every 30 s.
const REMEMBERED: Duration = Duration::from_secs(75);

/// librdkafka calls a broker down at the first of its addresses that fails, such as `localhost`'s
/// IPv6 one, and then tries the next.
const OTHER_ADDRESSES: Duration = Duration::from_secs(3);

/// From the most telling to the least: a broker that refuses a login also hangs up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Cause {
    Oversized,
    NoKerberosPlugin,
    UnknownService,
    NoTicket,
    LoginRefused,
    MechanismRefused,
    Unverified,
    ClientCertificateRefused,
    Handshake,
    UnknownHost(String),
    HungUp,
    ConnectionRefused,
}

pub struct Faults {
    servers: String,
    tls: bool,
    mechanism: Option<&'static str>,
    seen: Mutex<HashMap<Cause, Instant>>,
    token: Mutex<Option<Problem>>,
    logged: AtomicBool,
    ever_connected: AtomicBool,
    /// Every broker has been tried in vain, or no token can be had.
    failed: Notify,
}

impl Faults {
    pub fn new(connection: &Connection) -> Self {
        Self {
            servers: connection.bootstrap_servers.join(","),
            tls: connection.tls.is_some() || matches!(connection.sasl, Some(Sasl::AwsMskIam(_))),
            mechanism: connection.sasl.as_ref().map(Sasl::mechanism),
            seen: Mutex::default(),
            token: Mutex::default(),
            logged: AtomicBool::new(false),
            ever_connected: AtomicBool::new(false),
            failed: Notify::new(),
        }
    }

    /// Returns once there is no point in waiting for a connection.
    pub async fn hopeless(&self) {
        self.failed.notified().await;
        if self.diagnosis().reason == Reason::BrokersUnreachable {
            tokio::time::sleep(OTHER_ADDRESSES).await;
        }
    }

    /// Why no broker answers.
    pub fn diagnosis(&self) -> Problem {
        if let Some(problem) = lock(&self.token).clone() {
            return problem;
        }
        let mut seen = lock(&self.seen);
        seen.retain(|_, at| at.elapsed() < REMEMBERED);
        let (reason, cause) = self.explain(seen.keys().min());
        Problem::new(reason, format!("cannot read Kafka at {}: {cause}", self.servers))
    }

    /// Brokers that answer other requests may have given such an answer lately.
    pub fn oversized_answer(&self) -> Option<Problem> {
        let is_recent = lock(&self.seen).get(&Cause::Oversized).is_some_and(|at| at.elapsed() < REMEMBERED);
        is_recent.then(|| self.diagnosis())
    }

    fn explain(&self, cause: Option<&Cause>) -> (Reason, String) {
        use Reason::{AuthenticationFailed, BrokersUnreachable, TlsFailed};
        let mechanism = self.mechanism.unwrap_or("SASL");
        let (reason, text) = match cause {
            Some(Cause::Oversized) => (
                Reason::LimitExceeded,
                &*format!("a broker's answer is larger than the limit of {} MiB", MAX_FRAME >> 20),
            ),
            Some(Cause::LoginRefused) if mechanism == "OAUTHBEARER" => {
                (AuthenticationFailed, "the brokers refused the OAUTHBEARER token")
            }
            Some(Cause::NoKerberosPlugin) => (
                AuthenticationFailed,
                "Cyrus SASL's GSSAPI plug-in is not installed; on Debian it is libsasl2-modules-gssapi-mit",
            ),
            Some(Cause::UnknownService) => (
                AuthenticationFailed,
                "the KDC does not know the brokers' principal; check the service name, the realm and their host names",
            ),
            Some(Cause::NoTicket) => (
                AuthenticationFailed,
                "no Kerberos ticket could be had; check that the KDC can be reached, and that the keytab or the ticket from kinit is current",
            ),
            Some(Cause::LoginRefused) if mechanism == "GSSAPI" => {
                (AuthenticationFailed, "the brokers refused the Kerberos ticket")
            }
            Some(Cause::LoginRefused) => {
                (AuthenticationFailed, &*format!("the brokers refused the {mechanism} username or password"))
            }
            Some(Cause::MechanismRefused) => (
                AuthenticationFailed,
                &*format!("this listener does not offer the SASL mechanism {mechanism}"),
            ),
            // librdkafka does not tell these three apart.
            Some(Cause::Unverified) => (
                TlsFailed,
                "their certificate is from an unknown CA, is not for this host name, or has expired",
            ),
            Some(Cause::ClientCertificateRefused) => {
                (TlsFailed, "the brokers want a valid client certificate from a CA that they trust")
            }
            Some(Cause::Handshake) => {
                (TlsFailed, "the TLS handshake failed; check that this listener uses TLS")
            }
            Some(Cause::UnknownHost(host)) => {
                (Reason::UnknownHost, &*format!("the host name {host} does not resolve"))
            }
            Some(Cause::HungUp) => match (self.tls, self.mechanism) {
                (false, None) => {
                    (BrokersUnreachable, "the brokers hang up; this listener may need TLS or SASL")
                }
                (false, Some(_)) => (BrokersUnreachable, "the brokers hang up; this listener may need TLS"),
                (true, None) => (BrokersUnreachable, "the brokers hang up; this listener may need SASL"),
                (true, Some(_)) => (BrokersUnreachable, "the brokers hang up"),
            },
            Some(Cause::ConnectionRefused) => (BrokersUnreachable, "the brokers refuse connections"),
            None => (BrokersUnreachable, "the brokers do not answer"),
        };
        (reason, text.to_owned())
    }

    /// A broker answers, so what went wrong before explains no later outage.
    pub fn connected(&self) {
        self.ever_connected.store(true, Ordering::Relaxed);
        lock(&self.seen).retain(|cause, _| *cause == Cause::Oversized);
    }

    pub fn set_token_problem(&self, problem: Option<Problem>) {
        let failed = problem.is_some();
        *lock(&self.token) = problem;
        if failed {
            self.failed.notify_one();
        }
    }

    /// Whether a log line was served since the last call.
    pub fn take_logged(&self) -> bool {
        self.logged.swap(false, Ordering::Relaxed)
    }

    fn note(&self, text: &str) {
        // These hint at the wrong protocol only until the protocol has worked.
        let telling = |cause: &Cause| {
            !matches!(cause, Cause::HungUp | Cause::Handshake) || !self.ever_connected.load(Ordering::Relaxed)
        };
        if let Some(cause) = classify(text).filter(telling) {
            lock(&self.seen).insert(cause, Instant::now());
        }
    }
}

impl ClientContext for Faults {
    /// Some failures, such as a broker that hangs up, are logged and not reported as errors.
    fn log(&self, _: RDKafkaLogLevel, facility: &str, text: &str) {
        self.logged.store(true, Ordering::Relaxed);
        if facility == "FAIL" {
            self.note(text);
        }
    }

    fn error(&self, error: KafkaError, text: &str) {
        match error.rdkafka_error_code() {
            Some(Code::AllBrokersDown) => self.failed.notify_one(),
            _ => self.note(text),
        }
    }
}

impl ConsumerContext for Faults {}

fn classify(text: &str) -> Option<Cause> {
    if let Some((_, rest)) = text.split_once("Failed to resolve '") {
        let address = rest.split('\'').next()?;
        return Some(Cause::UnknownHost(
            address.rsplit_once(':').map_or(address, |(host, _)| host).to_owned(),
        ));
    }
    // Larger sizes are the first bytes of another protocol, such as TLS or HTTP.
    let size = text.split_once("Invalid response size ").and_then(|(_, rest)| rest.split(' ').next());
    if size.and_then(|size| size.parse().ok()).is_some_and(|size| (MAX_FRAME..0x1400_0000).contains(&size)) {
        return Some(Cause::Oversized);
    }
    let first_match = [
        ("Unsupported SASL mechanism", Some(Cause::MechanismRefused)),
        ("No worthy mechs found", Some(Cause::NoKerberosPlugin)),
        ("(Server ", Some(Cause::UnknownService)),
        ("GSSAPI Error", Some(Cause::NoTicket)),
        // A broker that dies or hangs in the middle of a login has refused nothing.
        ("Local: ", None),
        ("timed out", None),
        ("SASL authentication error", Some(Cause::LoginRefused)),
        ("SASL OAUTHBEARER authentication failed", Some(Cause::LoginRefused)),
        ("certificate verify failed", Some(Cause::Unverified)),
        ("alert bad certificate", Some(Cause::ClientCertificateRefused)),
        ("alert certificate", Some(Cause::ClientCertificateRefused)),
        ("alert unknown ca", Some(Cause::ClientCertificateRefused)),
        ("SSL handshake failed", Some(Cause::Handshake)),
        ("Connection refused", Some(Cause::ConnectionRefused)),
        ("Disconnected", Some(Cause::HungUp)),
        ("Invalid response size", Some(Cause::HungUp)),
    ];
    first_match.into_iter().find(|(phrase, _)| text.contains(phrase))?.1
}

/// Why librdkafka would not make a client. Its own error may quote the value that it refused.
pub fn refused_settings(error: &KafkaError) -> Problem {
    let text = match error {
        KafkaError::ClientCreation(text) | KafkaError::ClientConfig(_, text, ..) => text.as_str(),
        KafkaError::Nul(_) => return Problem::new(Reason::SecretUnusable, "a credential holds a NUL byte"),
        _ => "",
    };
    let causes = [
        ("key values mismatch", "the client key does not belong to the client certificate"),
        ("Private key check failed", "the client key does not belong to the client certificate"),
        ("ssl.ca.pem", "the CA is not a PEM certificate"),
        ("ssl.ca.location", "the public root certificates cannot be loaded"),
        ("ssl.certificate.pem", "the client certificate is not in PEM form"),
        ("ssl.key.pem", "the client key is not in PEM form, or its password is wrong or missing"),
        ("sasl.username", "the SASL username or password is empty"),
    ];
    match causes.iter().find(|(phrase, _)| text.contains(phrase)) {
        Some((_, cause)) => Problem::new(Reason::SecretUnusable, *cause),
        None => Problem::new(Reason::BrokersUnreachable, "cannot make a Kafka client from these settings"),
    }
}
