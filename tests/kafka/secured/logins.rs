//! TLS, mutual TLS and passwords, and what is said when they fail.

use anyhow::Result;
use cgscaler::kafka::{Connection, Identity, Sasl, Tls};
use cgscaler::scaling::Reason::{self, AuthenticationFailed, BrokersUnreachable, SecretUnusable, TlsFailed};
use futures::future::try_join_all;
use harness::kafka::free_port;

use super::{Secured, login};
use crate::readers::pool_with;
use crate::watched::{Watched, discovered};

impl Secured {
    fn mutual(&self, certificate: &str, key: &str, password: Option<&str>) -> Connection {
        let (certificate, key) = (self.file(certificate), self.file(key).into());
        let identity = Some(Identity { certificate, key, key_password: password.map(Into::into) });
        Connection {
            tls: Some(Tls { ca: Some(self.file("ca.crt")), with_public_roots: false, identity }),
            ..self.connection("MUTUAL", None)
        }
    }

    fn trusting(&self, ca: Option<String>) -> Connection {
        Connection {
            tls: Some(Tls { ca, with_public_roots: false, identity: None }),
            ..self.connection("TLS", None)
        }
    }
}

#[tokio::test]
async fn tls_takes_a_private_ca_however_its_file_was_saved() -> Result<()> {
    let secured = Secured::get().await;
    let (ca, other) = (secured.file("ca.crt"), secured.file("other-ca.crt"));
    let forms = [
        format!("# two\n{other}\n# and\n{ca}\n\n"),
        format!("\u{feff}{}", ca.replace('\n', "\r\n")),
        ca.trim().into(),
    ];
    try_join_all(forms.map(|ca| secured.reads(secured.trusting(Some(ca))))).await.map(drop)
}

#[tokio::test]
async fn a_ca_replaces_the_public_roots_unless_it_is_to_join_them() -> Result<()> {
    let (secured, folder) = (Secured::get().await, tempfile::tempdir()?);
    let watch = |roots: &str, ca, with_public_roots| {
        let pool =
            pool_with(&folder, &format!("SSL_CERT_FILE='{}'", secured.broker.files().join(roots).display()))?;
        let tls = Some(Tls { ca: Some(secured.file(ca)), with_public_roots, identity: None });
        let connection = Connection { tls, ..secured.connection("TLS", None) };
        anyhow::Ok(Watched::through(&pool, connection, &secured.group, discovered(&[])))
    };
    watch("ca.crt", "other-ca.crt", false)?.problem(cgscaler::scaling::Reason::TlsFailed).await?;
    watch("ca.crt", "other-ca.crt", true)?.whole().await?;
    watch("other-ca.crt", "ca.crt", true)?.whole().await.map(drop)
}

#[tokio::test]
async fn mutual_tls_takes_plain_and_encrypted_keys_and_chains() -> Result<()> {
    let secured = Secured::get().await;
    let connections = [
        secured.mutual("reader.crt", "reader.key", None),
        secured.mutual("reader.crt", "reader-pkcs1.key", None),
        secured.mutual("reader.crt", "reader-encrypted.key", Some("key-s3cret")),
        secured.mutual("chained.crt", "chained.key", None),
    ];
    try_join_all(connections.map(|connection| secured.reads(connection))).await.map(drop)
}

#[tokio::test]
async fn plain_and_scram_log_in() -> Result<()> {
    let secured = Secured::get().await;
    let scram = login("reader", "scram-s3cret");
    let connections = [
        secured.connection("SASL", Some(Sasl::Plain(login("reader", "plain-s3cret")))),
        secured.connection("SASL", Some(Sasl::ScramSha256(scram.clone()))),
        secured.connection("SASL", Some(Sasl::ScramSha512(scram.clone()))),
        Connection { tls: None, ..secured.connection("CLEAR", Some(Sasl::ScramSha512(scram))) },
    ];
    try_join_all(connections.map(|connection| secured.reads(connection))).await.map(drop)
}

#[tokio::test]
async fn a_wrong_password_never_rides_on_the_client_of_a_right_one() -> Result<()> {
    let (secured, pool) = (Secured::get().await, crate::watched::pool());
    let watch = |password| {
        let connection = secured.connection("SASL", Some(Sasl::Plain(login("reader", password))));
        Watched::through(&pool, connection, &secured.group, discovered(&[]))
    };
    let right = watch("plain-s3cret");
    right.whole().await?;
    let wrong = watch("wrong-s3cret");
    wrong.problem(AuthenticationFailed).await?;
    assert_eq!(pool.clients(), 2);
    Ok(())
}

#[tokio::test]
async fn each_way_to_fail_has_its_own_steady_message() -> Result<()> {
    let secured = Secured::get().await;
    let on = |listener, sasl| secured.connection(listener, sasl);
    let clear = |listener, sasl| Connection { tls: None, ..on(listener, sasl) };
    let wrong = login("reader", "wrong-s3cret");
    let by_name = vec![secured.addresses["TLS"].replace("127.0.0.1", "localhost")];
    // The resolver refuses an empty label without asking any server.
    let unknown_host = Connection::plaintext("no..such.invalid:9092");
    let cases = [
        (on("SASL", Some(Sasl::Plain(wrong.clone()))), AuthenticationFailed, "PLAIN username or password"),
        (
            on("SASL", Some(Sasl::ScramSha512(wrong.clone()))),
            AuthenticationFailed,
            "SCRAM-SHA-512 username or password",
        ),
        (
            clear("CLEAR", Some(Sasl::Plain(wrong))),
            AuthenticationFailed,
            "does not offer the SASL mechanism PLAIN",
        ),
        (secured.trusting(Some(secured.file("other-ca.crt"))), TlsFailed, "unknown CA"),
        (secured.trusting(None), TlsFailed, "unknown CA"),
        (Connection { bootstrap_servers: by_name, ..on("TLS", None) }, TlsFailed, "not for this host name"),
        (on("MUTUAL", None), TlsFailed, "client certificate"),
        (secured.mutual("stranger.crt", "stranger.key", None), TlsFailed, "client certificate"),
        (on("PLAINTEXT", None), TlsFailed, "check that this listener uses TLS"),
        (clear("TLS", None), BrokersUnreachable, "may need TLS"),
        (on("SASL", None), BrokersUnreachable, "may need SASL"),
        (unknown_host, Reason::UnknownHost, "the host name no..such.invalid does not resolve"),
        (
            Connection::plaintext(&format!("127.0.0.1:{}", free_port()?)),
            BrokersUnreachable,
            "refuse connections",
        ),
        (secured.trusting(Some("text".into())), SecretUnusable, "the CA is not"),
        (
            secured.mutual("reader.crt", "reader-encrypted.key", Some("wrong-s3cret")),
            SecretUnusable,
            "password",
        ),
        (secured.mutual("reader.crt", "reader-encrypted.key", None), SecretUnusable, "password"),
        (secured.mutual("reader.crt", "stranger.key", None), SecretUnusable, "does not belong"),
        (secured.mutual("reader.key", "reader.key", None), SecretUnusable, "certificate is not in PEM form"),
    ];
    let outcomes = futures::future::join_all(cases.map(|(connection, reason, cause)| async move {
        secured.refuses(connection, reason, cause).await.err().map(|error| format!("{cause}: {error}"))
    }));
    assert_eq!(outcomes.await.into_iter().flatten().collect::<Vec<_>>(), [""; 0]);
    Ok(())
}
