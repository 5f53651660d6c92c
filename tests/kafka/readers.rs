//! The processes that read each cluster.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use cgscaler::kafka::{Connection, Login, Pool, Query, Sasl};
use cgscaler::scaling::Reason;
use harness::kafka::relay::{Answer, DESCRIBE_GROUPS, LIST_OFFSETS, Relay, Route, position};
use harness::kafka::{Kafka, readers, unique};
use harness::kubernetes::until;
use tempfile::TempDir;

use crate::watched::{Watched, discovered, each, listed, names, pool, problem};

/// An executable file in `folder`.
pub fn script(folder: &TempDir, body: &str) -> Result<PathBuf> {
    let path = folder.path().join(unique("script"));
    std::fs::write(&path, format!("#!/bin/sh\n{body}\n"))?;
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755))?;
    Ok(path)
}

/// Its readers have these variables, given as `NAME=value NAME=value`.
pub fn pool_with(folder: &TempDir, variables: &str) -> Result<Pool> {
    let program = env!("CARGO_BIN_EXE_cgscaler");
    Ok(Pool::with_program(script(folder, &format!("{variables} exec '{program}' \"$@\""))?))
}

#[tokio::test]
async fn a_killed_reader_starts_again_with_the_topics_that_it_knew_and_ends_with_its_last_group() -> Result<()>
{
    let (kafka, group) = (Kafka::sandbox()?, unique("killed"));
    let topic = kafka.topic("killed", 1).await?;
    let options = harness::kafka::ConsumerOptions::new(&group, &[&topic]);
    let consumer = kafka.consumer(&harness::kafka::ConsumerOptions { commit_interval: None, ..options })?;
    let watched = Watched::new(&kafka, &group, discovered(&[]));
    watched.whole().await?;
    // Nothing at the brokers now shows the group's topic.
    consumer.close().await?;

    let first = watched.subscription.reader_process().context("no reader runs")?;
    readers::signal(first, "KILL")?;
    assert!(watched.problem(Reason::ReaderFailed).await?.ends_with("was killed"));
    assert_eq!(names(&*watched.whole().await?), [&topic]);
    let second = watched.subscription.reader_process().filter(|&id| id != first).context("no new reader")?;

    drop(watched);
    until("the reader to end", async || Ok(readers::status_field(second, "VmRSS:").is_none().then_some(())))
        .await
}

#[tokio::test]
async fn a_reader_that_hangs_is_replaced() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let watched = Watched::new(&kafka, "hung", listed(&[&kafka.topic("hung", 1).await?]));
    watched.whole().await?;
    readers::signal(watched.subscription.reader_process().context("no reader runs")?, "STOP")?;
    assert!(watched.problem(Reason::ReaderFailed).await?.contains("silent"));
    watched.whole().await.map(drop)
}

#[tokio::test]
async fn a_namespace_whose_group_crashes_a_shared_reader_is_parted_from_the_others() -> Result<()> {
    let (kafka, pool) = (Kafka::sandbox()?, pool());
    let topic = kafka.topic("parted", 1).await?;
    let damage = |answer: &mut Answer| {
        if let Some(at) = position(&answer.bytes, b"poison").filter(|_| answer.api_key == DESCRIBE_GROUPS) {
            answer.bytes[at] = b'X';
        }
    };
    let relay = Relay::start(&Route::sandbox()?, damage).await?;
    let watch = |name: &str| {
        Watched::subscribe(
            &pool,
            name,
            Connection::plaintext(&relay.address),
            Query::new(name, listed(&[&topic])),
        )
    };
    let innocent = ["a", "b", "y", "z"].map(watch);
    innocent[0].whole().await?;
    assert_eq!(innocent[0].subscription.reader_process(), innocent[3].subscription.reader_process());

    let guilty = watch("poison");
    guilty.problem(Reason::ReaderFailed).await?;
    for watched in &innocent {
        let mut in_a_row = 0;
        let settled = |reading| {
            in_a_row = if problem(&reading).is_none() { in_a_row + 1 } else { 0 };
            (in_a_row == 2).then_some(())
        };
        watched.find(settled).await?;
    }
    guilty.problem(Reason::ReaderFailed).await.map(drop)
}

#[tokio::test]
async fn credentials_reach_a_reader_by_neither_its_arguments_nor_its_environment() -> Result<()> {
    let relay = Relay::start(&Route::sandbox()?, |_| {}).await?;
    let sasl = Some(Sasl::Plain(Login { username: "name-s3cret".into(), password: "s3cret".into() }));
    let watched = Watched::through(
        &pool(),
        Connection { sasl, ..Connection::plaintext(&relay.address) },
        "g",
        discovered(&[]),
    );
    watched.find(|reading| reading.err().filter(|problem| problem.reason != Reason::Connecting)).await?;
    let reader = watched.subscription.reader_process().context("no reader runs")?;
    let shown = [
        std::fs::read(format!("/proc/{reader}/cmdline"))?,
        std::fs::read(format!("/proc/{reader}/environ"))?,
    ];
    assert!(
        position(&shown[0], relay.address.as_bytes()).is_some()
            && position(&shown.concat(), b"s3cret").is_none()
    );
    Ok(())
}

#[tokio::test]
async fn a_reader_that_talks_nonsense_or_cannot_start_is_named() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let cases = [
        (script(&folder, r"printf '\177\377\377\377'; exec cat >/dev/null")?, "cannot be read"),
        (script(&folder, r"printf '\0\0\0\3\377\377\377'; exec cat >/dev/null")?, "cannot be read"),
        (folder.path().join("missing"), "cannot be started"),
    ];
    for (program, cause) in cases {
        let connection = Connection::plaintext(Kafka::sandbox()?.bootstrap());
        let watched = Watched::through(&Pool::with_program(program), connection, "g", discovered(&[]));
        watched
            .find(|reading| {
                reading.err().filter(|it| it.reason == Reason::ReaderFailed && it.message.contains(cause))
            })
            .await?;
    }
    Ok(())
}

#[tokio::test]
async fn offsets_that_would_overflow_a_sum_are_refused() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let topic = kafka.topic("overflow", 1).await?;
    kafka.produce(&topic, 0, 0x123).await?;
    let inflate = |answer: &mut Answer| {
        if let Some(at) =
            position(&answer.bytes, &0x123u64.to_be_bytes()).filter(|_| answer.api_key == LIST_OFFSETS)
        {
            answer.bytes[at] = 0x7f;
        }
    };
    let relay = Relay::start(&Route::sandbox()?, inflate).await?;
    let watched = Watched::through(&pool(), Connection::plaintext(&relay.address), "g", listed(&[&topic]));
    assert!(watched.problem(Reason::PartialData).await?.ends_with("the offsets are too large"));
    Ok(())
}

#[tokio::test]
async fn a_cluster_past_the_namespaces_limit_is_read_once_another_has_gone() -> Result<()> {
    let (kafka, pool) = (Kafka::sandbox()?, pool());
    let topic = kafka.topic("limit", 1).await?;
    let (mut relays, mut others) = (Vec::new(), Vec::new());
    for _ in 0..32 {
        let relay = relays.push_mut(Relay::endless_frame(&Route::sandbox()?, 100).await?);
        others.push(Watched::through(&pool, Connection::plaintext(&relay.address), "g", listed(&[&topic])));
    }
    let (connection, query) = (Connection::plaintext(kafka.bootstrap()), Query::new("g", listed(&[&topic])));
    let last = Watched::through(&pool, connection.clone(), "g", listed(&[&topic]));
    assert!(last.problem(Reason::LimitExceeded).await?.contains("limit of 32 Kafka clusters"));
    Watched::subscribe(&pool, "elsewhere", connection, query).whole().await?;
    assert_eq!(last.subscription.reading().unwrap_err().reason, Reason::LimitExceeded);

    others.pop();
    assert_eq!(each(&*last.whole().await?, |p| p.log_end), [Some(0)]);
    Ok(())
}
