//! Members and assignments, under each group protocol.

use std::process::Stdio;

use anyhow::Result;
use cgscaler::kafka::{Connection, Inspector};
use cgscaler::scaling::{Commit, GroupState, Member, Observation, Protocol, Reason};
use harness::kafka::{ConsumerOptions, Kafka, unique};

use tokio::io::AsyncWriteExt;

use crate::watched::{Watched, discovered, each, listed, names};

fn settled(seen: &Observation, members: usize) -> bool {
    seen.state() == Some(GroupState::Stable)
        && seen.members().len() == members
        && seen.partitions().all(|partition| partition.owner.is_some())
}

#[tokio::test]
async fn a_classic_group_shows_its_assignor_and_its_idle_and_static_members() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("classic"));
    let topic = kafka.topic("classic", 2).await?;
    let options = ConsumerOptions { assignor: Some("roundrobin"), ..ConsumerOptions::new(&group, &[&topic]) };
    let fixed = ConsumerOptions { instance_id: Some("pod-0".into()), ..options.clone() };
    let _consumers = [kafka.consumer(&options)?, kafka.consumer(&fixed)?];
    let java = kafka.java_consumer(&options)?;

    let watched = Watched::new(&kafka, &group, discovered(&[]));
    let seen = watched.until(|seen| settled(seen, 3)).await?;
    let membership = seen.membership.as_ref().unwrap();
    assert_eq!((membership.protocol, membership.assignor.as_str()), (Protocol::Classic, "roundrobin"));
    assert_eq!((names(&seen), seen.idle_members()), (vec![topic.as_str()], 1));
    assert_eq!(seen.members().iter().flat_map(|m| &m.instance_id).collect::<Vec<_>>(), ["pod-0"]);

    let subscribed =
        |member: &Member| member.subscription == Some(vec![topic.clone()]) && member.tasks.is_none();
    watched.until(|seen| settled(seen, 3) && seen.members().iter().all(subscribed)).await?;

    java.close().await?;
    assert_eq!(watched.until(|seen| settled(seen, 2)).await?.idle_members(), 0);
    Ok(())
}

#[tokio::test]
async fn members_show_what_they_subscribe_to_even_where_they_hold_nothing() -> Result<()> {
    let (kafka, group, later) = (Kafka::sandbox()?, unique("listeners"), unique("c-later"));
    let (a, b) = (kafka.topic("a", 1).await?, kafka.topic("b", 1).await?);
    let start = |topics: &[&str]| {
        let properties = vec![("topic.metadata.refresh.interval.ms", "600000".into())];
        kafka.consumer(&ConsumerOptions { properties, ..ConsumerOptions::new(&group, topics) })
    };
    let _consumers = [start(&[&a])?, start(&[&a])?, start(&[&b, &a])?];
    let subscriptions = |seen: &Observation| {
        let mut all: Vec<_> =
            seen.members().iter().flat_map(|m| &m.subscription).map(|s| s.join(" ")).collect();
        all.sort();
        all
    };
    let watched = Watched::new(&kafka, &group, discovered(&[]));
    watched.until(|seen| subscriptions(seen) == [&*a, &a, &format!("{a} {b}")]).await?;

    // Java's consumer subscribes to a topic that does not exist yet.
    let _java = kafka.java_consumer(&ConsumerOptions::new(&group, &[&later]))?;
    assert_eq!(names(&*watched.until(|seen| subscriptions(seen).contains(&later)).await?)[..2], [&a, &b]);
    kafka.create_topic(&later, 1).await.ok();
    watched.until(|seen| names(seen) == [&a, &b, &later]).await?;
    Ok(())
}

#[tokio::test]
async fn a_streams_member_shows_its_active_tasks() -> Result<()> {
    let (kafka, state) = (Kafka::sandbox()?, harness::kafka::scratch()?);
    let (a, b) = (kafka.topic("a", 3).await?, kafka.topic("b", 3).await?);
    let mut java = tokio::process::Command::new("kafka-tool");
    java.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/operator/Members.java"));
    let mut java = java.stdin(Stdio::piped()).stdout(Stdio::null()).kill_on_drop(true).spawn()?;
    for (topology, tasks) in [("join", 3), ("apart", 6)] {
        let (group, brokers, state) = (unique(topology), kafka.bootstrap(), state.path().display());
        let settings = format!("application.id={group} bootstrap.servers={brokers} state.dir={state}");
        let line = format!("{group} {topology} {a},{b} {settings} group.protocol=classic\n");
        java.stdin.as_mut().unwrap().write_all(line.as_bytes()).await?;
        let watched = Watched::new(&kafka, &group, discovered(&[]));
        let seen = watched.until(|seen| settled(seen, 1) && seen.members()[0].tasks.is_some()).await?;
        assert_eq!((seen.members()[0].assigned, seen.members()[0].tasks), (6, Some(tasks)));
    }
    Ok(())
}

#[tokio::test]
async fn a_kip_848_group_shows_its_members_and_what_each_holds() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("kip848"));
    let topic = kafka.topic("kip848", 7).await?;
    let start = |index: usize| {
        let client_id = Some(index.to_string());
        kafka.consumer(&ConsumerOptions {
            kip_848: true,
            client_id,
            ..ConsumerOptions::new(&group, &[&topic])
        })
    };
    let consumers = (0..7).map(start).collect::<Result<Vec<_>>>()?;

    let seen = Watched::new(&kafka, &group, discovered(&[])).until(|seen| settled(seen, 7)).await?;
    let membership = seen.membership.as_ref().unwrap();
    assert_eq!((membership.protocol, membership.assignor.as_str()), (Protocol::Consumer, "uniform"));
    let inspector = Inspector::connect(&Connection::plaintext(kafka.bootstrap()), None).await.unwrap();
    assert!(inspector.groups().await.unwrap().contains(&group));
    assert_eq!(inspector.read(&[group]).await.remove(0).unwrap().members().len(), 7);
    for (partition, owner) in each(&seen, |p| p.owner.unwrap()).into_iter().enumerate() {
        let consumer = &consumers[seen.members()[owner as usize].client_id.parse::<usize>()?];
        // The brokers count a partition as held a moment before its member does.
        for _ in (0..600).take_while(|_| consumer.holds().is_empty()) {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        assert_eq!(consumer.holds(), [(topic.clone(), partition as u32)]);
    }
    Ok(())
}

#[tokio::test]
async fn consumers_that_call_assign_show_commits_and_no_members() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("assign"));
    let topic = kafka.topic("assign", 1).await?;
    kafka.produce(&topic, 0, 5).await?;
    let _consumer = kafka
        .consumer(&ConsumerOptions { assign: Some(vec![0]), ..ConsumerOptions::new(&group, &[&topic]) })?;

    let watched = Watched::new(&kafka, &group, discovered(&[]));
    watched
        .until(|seen| each(seen, |p| p.commit) == [Commit::At(5)] && seen.state() == Some(GroupState::Empty))
        .await?;
    Ok(())
}

#[tokio::test]
async fn a_group_that_never_ran_is_observed_only_on_topics_that_are_named() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("new"));
    let topic = kafka.topic("new", 1).await?;

    let seen = Watched::new(&kafka, &group, listed(&[&topic])).whole().await?;
    assert_eq!(
        (seen.state(), each(&seen, |p| p.commit)),
        (Some(GroupState::NotFound), vec![Commit::Missing])
    );

    let undiscovered = Watched::new(&kafka, &group, discovered(&[]));
    assert!(undiscovered.problem(Reason::GroupNotFound).await?.contains(&group));
    assert!(undiscovered.subscription.reading().is_err());
    Ok(())
}

#[tokio::test]
async fn a_share_group_is_not_found_or_of_an_unsupported_type() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("share"));
    let topic = kafka.topic("share", 1).await?;
    let _traffic = kafka.traffic(&topic, 5.0).await?;
    let consumed = tokio::process::Command::new("kafka-tool")
        .args([
            "org.apache.kafka.tools.consumer.ConsoleShareConsumer",
            "--bootstrap-server",
            kafka.bootstrap(),
        ])
        .args(["--group", &group, "--topic", &topic, "--max-messages", "1", "--timeout-ms", "120000"])
        .stdin(Stdio::null())
        .output()
        .await?;
    assert_eq!(consumed.stdout, b"record\n", "{consumed:?}");

    let message = Watched::new(&kafka, &group, discovered(&[])).problem(Reason::GroupNotFound).await?;
    assert!(message.contains("unsupported type"), "{message}");
    Ok(())
}
