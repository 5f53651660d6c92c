//! GSSAPI, against MIT's KDC.

use std::time::Duration;

use anyhow::Result;
use cgscaler::kafka::{Connection, Kerberos, Keytab, Pool, Sasl};
use cgscaler::scaling::Reason::{AuthenticationFailed, InvalidSpec, NotAuthorized, SecretUnusable};
use futures::future::try_join_all;
use harness::kafka::{free_port, scratch};

use super::{Secured, shell};
use crate::readers::script;
use crate::watched::{Watched, discovered, pool};

const TICKET_LIFETIME: Duration = Duration::from_secs(15);

fn identity(secured: &Secured, name: &str, keytab: &str) -> Result<Kerberos> {
    Ok(Kerberos {
        principal: format!("{name}@TEST.INVALID"),
        keytab: Some(Keytab(std::fs::read(secured.broker.files().join(keytab))?)),
        service_name: "kafka".into(),
        realm: None,
        kdcs: vec![secured.kdc.clone()],
    })
}

fn connection(secured: &Secured, identity: Kerberos) -> Connection {
    secured.connection("KERBEROS", Some(Sasl::Gssapi(identity)))
}

#[tokio::test]
async fn two_identities_keep_their_own_rights_and_outlive_their_tickets() -> Result<()> {
    let (secured, pool) = (Secured::get().await, pool());
    let watch = |name| {
        let connection = connection(secured, identity(secured, name, "both.keytab")?);
        anyhow::Ok(Watched::through(&pool, connection, &secured.group, discovered(&[])))
    };
    let (reader, stranger) = (watch("reader")?, watch("stranger")?);
    let first = reader.whole().await?;
    stranger.problem(NotAuthorized).await?;

    // The broker ends each session after ten seconds, so this takes new tickets.
    let process = reader.subscription.reader_process();
    reader.until(|seen| seen.commits_at > first.at + 2 * TICKET_LIFETIME).await?;
    stranger.problem(NotAuthorized).await?;
    assert_eq!(reader.subscription.reader_process(), process);
    let log = secured.file("kdc.log");
    let is_login = |line: &&str| ["AS_REQ", "ISSUE", "stranger@"].iter().all(|word| line.contains(word));
    assert!(log.lines().filter(is_login).count() >= 2, "{log}");
    Ok(())
}

#[tokio::test]
async fn each_failure_is_named_and_no_value_can_add_a_setting() -> Result<()> {
    let secured = Secured::get().await;
    let good = identity(secured, "reader", "both.keytab")?;
    let no_kdc = vec![format!("127.0.0.1:{}", free_port()?)];
    let cases = [
        (identity(secured, "rekeyed", "outdated.keytab")?, AuthenticationFailed, "no Kerberos ticket"),
        (Kerberos { kdcs: no_kdc, ..good.clone() }, AuthenticationFailed, "no Kerberos ticket"),
        (Kerberos { service_name: "other".into(), ..good.clone() }, AuthenticationFailed, "the service name"),
    ];
    let refused =
        cases.map(|(identity, reason, cause)| secured.refuses(connection(secured, identity), reason, cause));
    try_join_all(refused).await?;

    let cases = [
        (identity(secured, "absent", "both.keytab")?, SecretUnusable, "no key for absent@TEST.INVALID"),
        (identity(secured, "reader", "ca.crt")?, SecretUnusable, "format"),
        (Kerberos { keytab: None, ..good.clone() }, InvalidSpec, "needs a keytab"),
        (Kerberos { principal: "reader;true@TEST.INVALID".into(), ..good.clone() }, InvalidSpec, "principal"),
        (Kerberos { realm: Some("A\nmodule x:y".into()), ..good.clone() }, InvalidSpec, "realm"),
        (Kerberos { kdcs: vec!["kdc\ninclude /x".into()], ..good.clone() }, InvalidSpec, "KDC"),
        (Kerberos { kdcs: vec!["/run/socket".into()], ..good }, InvalidSpec, "KDC"),
    ];
    for (identity, reason, cause) in cases {
        let message = secured.watch(connection(secured, identity)).problem(reason).await?;
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}

/// The reader sees the image's files and nothing else: no shell, no /tmp and no krb5.conf.
#[tokio::test]
async fn the_images_files_are_enough_to_log_in() -> Result<()> {
    let (secured, folder) = (Secured::get().await, scratch()?);
    let (project, program) = (env!("CARGO_MANIFEST_DIR"), env!("CARGO_BIN_EXE_cgscaler"));
    shell(folder.path(), &format!("'{project}/packaging/gather-rootfs' '{program}' root && mkdir root/proc"))
        .await?;
    let isolated =
        "unshare $([ $(id -u) = 0 ] || echo --map-root-user) --mount --pid --kill-child --mount-proc";
    let root = folder.path().join("root");
    let program = script(
        &folder,
        &format!("exec env -i {isolated} --root '{}' /usr/local/bin/cgscaler \"$@\"", root.display()),
    )?;
    let connection = connection(secured, identity(secured, "reader", "both.keytab")?);
    Watched::through(&Pool::with_program(program), connection, &secured.group, discovered(&[]))
        .whole()
        .await
        .map(drop)
}
