//! The fate of a Kafka trigger's parameters that no field of a scaler takes.

use super::ledger::Fate;

/// The parameters that no scaler needs, and why.
const UNNEEDED: &[(&str, &str)] = &[
    ("version", "the client negotiates it"),
    ("scaleToZeroOnInvalidOffset", "a group sleeps only where that skips no record"),
    ("excludePersistentLag", "a stuck partition is diagnosed, and adds no pods"),
    ("ensureEvenDistributionOfPartitions", "maxDelay sizes for the busiest member"),
    ("limitToPartitionsWithLag", "only backlog that more pods could help is counted"),
    ("kerberosDisableFAST", "the Kerberos library negotiates it"),
    ("identityOwner", "a scaler has keys, or else the operator's identity"),
];

/// Those that change nothing at their default, and what to know when they are set.
const UNSUPPORTED: &[(&str, &str, &str)] = &[
    ("allowIdleConsumers", "false", "pods stop at the cap; spareReplicas adds standbys"),
    ("partitionLimitation", "", "all partitions count"),
    ("unsafeSsl", "false", "certificates are always verified; give the CA in kafka.tls.ca"),
];

const CREDENTIALS: &[&str] = &[
    "ca",
    "cert",
    "key",
    "keyPassword",
    "username",
    "password",
    "keytab",
    "awsAccessKeyID",
    "awsAccessKeyId",
    "awsSecretAccessKey",
    "awsSessionToken",
];

/// The settings that only some ways of logging in read.
const LOGIN_SETTINGS: &[&str] = &[
    "saslTokenProvider",
    "scopes",
    "oauthTokenEndpointUri",
    "oauthExtensions",
    "awsRegion",
    "realm",
    "kerberosConfig",
    "kerberosServiceName",
];

const AWS_IDENTITY: &[&str] = &["awsRoleArn", "podIdentity"];

/// `value` is known if it is written out.
pub fn fate(name: &str, value: Option<&str>) -> (Fate, &'static str) {
    let is = |default: &str| value.is_some_and(|value| value.eq_ignore_ascii_case(default));
    let unneeded = UNNEEDED.iter().find(|(known, _)| *known == name);
    match (unneeded, UNSUPPORTED.iter().find(|(known, ..)| *known == name)) {
        (Some((_, why)), _) => (Fate::Unneeded, why),
        (_, Some((_, default, _))) if is(default) => (Fate::Unneeded, "is at its default"),
        (_, Some((.., instead))) => (Fate::Unsupported, instead),
        _ if is_credential(name) || LOGIN_SETTINGS.contains(&name) => {
            (Fate::Unneeded, "unused with this tls and sasl")
        }
        _ if AWS_IDENTITY.contains(&name) => (Fate::Unneeded, "unused without aws_msk_iam"),
        // Every parameter that KEDA's two Kafka scalers read is taken by a rule, or listed here.
        _ => (Fate::Unneeded, "KEDA 2.20 ignores it too"),
    }
}

/// Whether a scaler refers to it in a Secret, where it spells other parameters out.
pub fn is_credential(name: &str) -> bool {
    CREDENTIALS.contains(&name)
}
