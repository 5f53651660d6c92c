//! Commits, log starts and log ends.

use anyhow::Result;
use cgscaler::kafka::{Connection, Inspector, Urgency};
use cgscaler::scaling::{Commit, GroupState, Observation};
use harness::kafka::{ConsumerOptions, Kafka, ToolRow, unique};

use crate::watched::{Watched, discovered, each, listed};

fn rows(observation: &Observation) -> Vec<ToolRow> {
    let mut rows = Vec::new();
    for topic in &observation.topics {
        for (index, partition) in topic.partitions.iter().enumerate() {
            let member = partition.owner.map(|owner| &observation.members()[owner as usize]);
            let (commit, log_end) = (partition.commit.offset(), partition.log_end);
            rows.push(ToolRow {
                topic: topic.name.clone(),
                partition: index as u32,
                commit,
                log_end,
                lag: log_end.zip(commit).map(|(end, commit)| end as i64 - commit as i64),
                member: member.map(|member| member.id.clone()),
                host: member.map(|member| member.host.clone()),
                client_id: member.map(|member| member.client_id.clone()),
            });
        }
    }
    rows
}

#[tokio::test]
async fn offsets_and_owners_equal_those_of_kafkas_own_tool() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("oracle"));
    let (left, read) = (kafka.topic("a-left", 2).await?, kafka.topic("b-read", 3).await?);
    kafka.produce_evenly(&left, 9).await?;
    kafka.produce_evenly(&read, 100).await?;
    kafka.set_commits(&group, &left, &[1, 4]).await?;
    kafka.set_commits(&group, &read, &[34, 7]).await?;
    let options = ConsumerOptions { commit_interval: None, ..ConsumerOptions::new(&group, &[&read]) };
    let _consumers = [kafka.consumer(&options)?, kafka.consumer(&options)?];

    let watched = Watched::new(&kafka, &group, listed(&[&read, &left]));
    let seen =
        watched.until(|seen| seen.members().len() == 2 && seen.state() == Some(GroupState::Stable)).await?;
    let inspector = Inspector::connect(&Connection::plaintext(kafka.bootstrap()), None).await.unwrap();
    let inspected = inspector.read(std::slice::from_ref(&group)).await.remove(0).unwrap();

    let expected = kafka.describe(&group).await?;
    assert_eq!(
        expected.iter().map(|row| row.lag).collect::<Vec<_>>(),
        [Some(4), Some(0), Some(0), Some(26), None]
    );
    assert_eq!(rows(&seen), expected);
    assert_eq!(rows(&inspected), expected);
    assert!(inspector.groups().await.unwrap().contains(&group));
    // Now from the listing's own descriptions.
    assert_eq!(rows(&inspector.read(&[group]).await.remove(0).unwrap()), expected);
    Ok(())
}

#[tokio::test]
async fn an_open_transaction_shows_as_a_stable_end_below_the_log_end() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("open"));
    let topic = kafka.topic("open", 1).await?;
    kafka.produce(&topic, 0, 200).await?;
    kafka.set_commits(&group, &topic, &[200]).await?;
    let ends = |seen: &Observation| each(seen, |p| (p.stable_end, p.log_end));
    let earlier = Watched::new(&kafka, &group, discovered(&[]));
    assert_eq!(ends(&*earlier.whole().await?), [(None, Some(200))]);
    let transaction = kafka.transaction().await?;
    transaction.produce(&topic, 0, 50).await?;

    let open = [(Some(200), Some(250))];
    assert_eq!(ends(&*Watched::new(&kafka, &group, discovered(&[])).whole().await?), open);
    let inspector = Inspector::connect(&Connection::plaintext(kafka.bootstrap()), None).await.unwrap();
    assert_eq!(ends(&inspector.thorough().read(std::slice::from_ref(&group)).await.remove(0).unwrap()), open);
    assert_eq!(ends(&*earlier.until(|seen| each(seen, |p| p.log_end) == [Some(250)]).await?), open);

    // As `read_uncommitted` consumers do.
    kafka.set_commits(&group, &topic, &[250]).await?;
    assert_eq!(ends(&*earlier.until(|seen| each(seen, |p| p.commit) == [Commit::At(250)]).await?), open);
    transaction.commit().await?;
    earlier.until(|seen| ends(seen) == [(None, Some(251))]).await?;
    Ok(())
}

#[tokio::test]
async fn records_that_arrive_during_a_reading_fake_no_open_transaction() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("racing"));
    let topic = kafka.topic("racing", 1).await?;
    kafka.set_commits(&group, &topic, &[0]).await?;
    let _traffic = kafka.traffic(&topic, 500.0).await?;
    let inspector =
        Inspector::connect(&Connection::plaintext(kafka.bootstrap()), None).await.unwrap().thorough();
    let mut log_ends = std::collections::BTreeSet::new();
    while log_ends.len() < 20 {
        let seen = inspector.read(std::slice::from_ref(&group)).await.remove(0).unwrap();
        assert_eq!(each(&seen, |p| p.stable_end), [None]);
        log_ends.extend(each(&seen, |p| p.log_end));
    }
    Ok(())
}

#[tokio::test]
async fn the_log_start_is_followed_where_a_commit_lags_or_is_missing() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("start"));
    let (lagging, unread) = (kafka.topic("a-lagging", 1).await?, kafka.topic("b-unread", 1).await?);
    for topic in [&lagging, &unread] {
        kafka.produce(topic, 0, 100).await?;
    }
    kafka.set_commits(&group, &lagging, &[10]).await?;
    let watched = Watched::new(&kafka, &group, listed(&[&lagging, &unread]));
    assert_eq!(each(&*watched.whole().await?, |p| p.commit), [Commit::At(10), Commit::Missing]);

    kafka.delete_records(&lagging, 0, 60).await?;
    kafka.delete_records(&unread, 0, 100).await?;
    let deleted = cgscaler::clock::now();
    let next = watched.until(|seen| seen.commits_at > deleted).await?;
    assert_eq!(each(&next, |p| p.log_start), [Some(60), Some(100)]);
    Ok(())
}

#[tokio::test]
async fn groups_on_one_connection_share_a_client_and_keep_their_own_commits() -> Result<()> {
    let (kafka, pool) = (Kafka::sandbox()?, crate::watched::pool());
    let topic = kafka.topic("shared", 1).await?;
    kafka.produce(&topic, 0, 10).await?;
    let mut watched = Vec::new();
    for commit in [3, 8] {
        let group = unique("shared");
        kafka.set_commits(&group, &topic, &[commit]).await?;
        watched.push(Watched::through(
            &pool,
            Connection::plaintext(kafka.bootstrap()),
            &group,
            discovered(&[]),
        ));
    }
    assert_eq!(each(&*watched[0].whole().await?, |p| p.commit), [Commit::At(3)]);
    assert_eq!(each(&*watched[1].whole().await?, |p| p.commit), [Commit::At(8)]);
    assert_eq!(pool.clients(), 1);

    drop(watched);
    tokio::task::yield_now().await;
    assert_eq!(pool.clients(), 0);
    Ok(())
}

#[tokio::test]
async fn a_quiet_group_is_reported_again_and_shows_a_new_record_or_partition_at_either_pace() -> Result<()> {
    let check = async |pace| {
        let (kafka, group) = (Kafka::sandbox()?, unique("quiet"));
        let topic = kafka.topic("quiet", 1).await?;
        kafka.set_commits(&group, &topic, &[0]).await?;
        let watched = Watched::new(&kafka, &group, discovered(&[]));
        watched.subscription.set_urgency(pace);
        let first = watched.whole().await?;
        assert_eq!(watched.until(|seen| seen.at > first.at).await?.topics, first.topics);
        kafka.produce(&topic, 0, 1).await?;
        watched.until(|seen| each(seen, |p| p.log_end) == [Some(1)]).await?;
        kafka.grow_topic(&topic, 3).await?;
        let grown = watched.until(|seen| seen.partition_total() == 3).await?;
        assert_eq!(each(&grown, |p| p.commit), [Commit::At(0), Commit::Missing, Commit::Missing]);
        anyhow::Ok(())
    };
    tokio::try_join!(check(Urgency::Normal), check(Urgency::Urgent)).map(drop)
}

#[tokio::test]
async fn a_topic_that_is_made_anew_is_read_from_its_new_start() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("anew"));
    let topic = kafka.topic("anew", 2).await?;
    kafka.produce(&topic, 0, 50).await?;
    kafka.delete_records(&topic, 0, 40).await?;
    kafka.set_commits(&group, &topic, &[50, 0]).await?;
    let watched = Watched::new(&kafka, &group, listed(&[&topic]));
    watched.whole().await?;

    kafka.delete_topic(&topic).await?;
    let kafka = Kafka::sandbox()?;
    kafka.create_topic(&topic, 1).await?;
    kafka.produce(&topic, 0, 5).await?;
    let expected = [(Some(0), Some(5), Commit::Missing)];
    watched.until(|seen| each(seen, |p| (p.log_start, p.log_end, p.commit)) == expected).await?;
    Ok(())
}
