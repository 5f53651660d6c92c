//! Which topics count for a group.

use anyhow::Result;
use cgscaler::kafka::{Connection, Query, Topics, Urgency};
use cgscaler::scaling::{GroupState, Reason};
use harness::kafka::relay::{LIST_OFFSETS, Relay, Route, position};
use harness::kafka::{ConsumerOptions, Kafka, unique};

use crate::watched::{Watched, discovered, listed, matching, names, pool};

#[tokio::test]
async fn a_topic_with_only_stale_commits_stops_counting_once_members_read_another() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("moved"));
    let (old, new) = (kafka.topic("a-old", 4).await?, kafka.topic("b-new", 2).await?);
    for topic in [&old, &new] {
        kafka.set_commits(&group, topic, &[0]).await?;
    }
    let watched = Watched::new(&kafka, &group, discovered(&[]));
    assert_eq!(names(&*watched.whole().await?), [&old, &new]);

    let consumer = kafka.consumer(&ConsumerOptions::new(&group, &[&new]))?;
    watched.until(|seen| names(seen) == [&new]).await?;
    assert_eq!(names(&*Watched::new(&kafka, &group, discovered(&[])).whole().await?), [&new]);

    consumer.close().await?;
    let asleep = watched.until(|seen| seen.state() == Some(GroupState::Empty)).await?;
    assert_eq!(names(&asleep), [&new]);
    assert_eq!(names(&*Watched::new(&kafka, &group, discovered(&[&new])).whole().await?), [&new]);
    Ok(())
}

#[tokio::test]
async fn no_topic_drops_out_while_partitions_change_hands() -> Result<()> {
    let check = async |assignor, kip_848| {
        let (kafka, group) = (Kafka::sandbox()?, unique("handover"));
        let (a, b) = (kafka.topic("a", 1).await?, kafka.topic("b", 1).await?);
        let options =
            ConsumerOptions { assignor: Some(assignor), kip_848, ..ConsumerOptions::new(&group, &[&a, &b]) };
        let mut consumer = kafka.consumer(&options)?;
        let watched = Watched::new(&kafka, &group, discovered(&[]));
        watched.until(|seen| names(seen) == [&a, &b]).await?;
        watched.subscription.expect_change();
        let members = async |count| {
            let settled = |reading: cgscaler::scaling::Reading| {
                let seen = reading.ok().filter(|seen| seen.problem.is_none())?;
                assert_eq!(names(&seen), [&a, &b]);
                (seen.members().len() == count && seen.members().iter().all(|m| m.assigned > 0)).then_some(())
            };
            watched.find(settled).await
        };
        for _ in 0..2 {
            let next = kafka.consumer(&options)?;
            members(2).await?;
            std::mem::replace(&mut consumer, next).close().await?;
            members(1).await?;
        }
        anyhow::Ok(())
    };
    tokio::try_join!(check("roundrobin", false), check("cooperative-sticky", false), check("uniform", true))
        .map(drop)
}

#[tokio::test]
async fn a_sleeping_groups_deleted_topic_drops_out_and_counts_again_when_it_returns() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("deleted"));
    let (gone, kept) = (kafka.topic("a-gone", 1).await?, kafka.topic("b-kept", 1).await?);
    let watched = Watched::new(&kafka, &group, discovered(&[&gone, &kept]));
    assert_eq!(names(&*watched.whole().await?), [&gone, &kept]);

    kafka.delete_topic(&gone).await?;
    watched.until(|seen| names(seen) == [&kept]).await?;
    let restarted = Watched::new(&kafka, &group, discovered(&[&gone, &kept]));
    assert_eq!(names(&*restarted.whole().await?), [&kept]);
    let only = Watched::new(&kafka, &group, discovered(&[&gone]));
    assert!(only.problem(Reason::TopicNotFound).await?.contains(&gone));
    [&restarted, &only].iter().for_each(|watched| watched.subscription.set_urgency(Urgency::Urgent));

    let kafka = Kafka::sandbox()?;
    kafka.create_topic(&gone, 1).await?;
    kafka.produce(&gone, 0, 7).await?;
    for watched in [watched, restarted, only] {
        watched
            .until(|seen| names(seen)[0] == gone && seen.topics[0].partitions[0].log_end == Some(7))
            .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_deleted_topic_drops_out_while_a_member_still_holds_it() -> Result<()> {
    let (kafka, group) = (Kafka::sandbox()?, unique("held"));
    let (gone, kept) = (kafka.topic("a-gone", 1).await?, kafka.topic("b-kept", 1).await?);
    // It fetches nothing that would tell it of the deletion.
    let properties =
        vec![("topic.metadata.refresh.interval.ms", "600000".into()), ("queued.min.messages", "1".into())];
    let options =
        ConsumerOptions { speed: Some(0.001), properties, ..ConsumerOptions::new(&group, &[&gone, &kept]) };
    for topic in [&gone, &kept] {
        kafka.produce(topic, 0, 100).await?;
    }
    let _consumer = kafka.consumer(&options)?;
    let watched = Watched::new(&kafka, &group, discovered(&[]));
    watched
        .until(|seen| names(seen) == [&gone, &kept] && seen.partitions().all(|p| p.owner.is_some()))
        .await?;

    kafka.delete_topic(&gone).await?;
    let seen = watched.until(|seen| names(seen) == [&kept]).await?;
    assert_eq!(seen.members().iter().map(|member| member.assigned).collect::<Vec<_>>(), [2]);
    Ok(())
}

#[tokio::test]
async fn excluded_topics_are_left_out_of_discovery_and_of_a_pattern() -> Result<()> {
    let (kafka, prefix) = (Kafka::sandbox()?, unique("excluded"));
    let [main, retry, dead] = ["main", "retry-1", "dead"].map(|name| format!("{prefix}.{name}"));
    for topic in [&main, &retry, &dead] {
        kafka.create_topic(topic, 1).await?;
        kafka.set_commits(&prefix, topic, &[0]).await?;
    }
    for topics in [discovered(&[]), discovered(&[&main, &dead]), matching(&format!("{prefix}.*"), &[&retry])]
    {
        let query = Query { excluded: Some(r".*\.(retry-\d|dead|ma)".into()), ..Query::new(&prefix, topics) };
        assert_eq!(names(&*Watched::asking(&kafka, query).whole().await?), [&main]);
    }
    Ok(())
}

#[tokio::test]
async fn a_listed_topic_that_does_not_exist_is_named_and_not_created() -> Result<()> {
    let (kafka, group, missing) = (Kafka::sandbox()?, unique("missing"), unique("missing"));
    let present = kafka.topic("present", 1).await?;
    let watched = Watched::new(&kafka, &group, listed(&[&present, &missing]));
    assert_eq!(
        watched.problem(Reason::TopicNotFound).await?,
        format!("the brokers have no topic \"{missing}\"")
    );
    let first = cgscaler::clock::now();
    let later = watched.find(|reading| reading.ok().filter(|seen| seen.commits_at > first)).await?;
    assert_eq!(names(&later), [&present]);
    assert_eq!(kafka.partitions(&missing).await?, 0);

    kafka.create_topic(&missing, 1).await?;
    watched.until(|seen| names(seen) == [&missing, &present]).await?;
    Ok(())
}

#[tokio::test]
async fn a_pattern_takes_in_new_topics_whose_whole_name_matches_and_no_internal_one() -> Result<()> {
    let (kafka, prefix) = (Kafka::sandbox()?, unique("pattern"));
    let watched = Watched::new(&kafka, &prefix, matching(&format!(r"__.*|{prefix}\.\d"), &[]));
    watched.subscription.set_urgency(Urgency::Urgent);
    watched.problem(Reason::TopicNotFound).await?;

    let [longer, first, second] = ["1-dlq", "1", "2"].map(|suffix| format!("{prefix}.{suffix}"));
    for topic in [&longer, &first] {
        kafka.create_topic(topic, 1).await?;
    }
    kafka.set_commits(&prefix, &first, &[0]).await?;
    watched.until(|seen| names(seen) == [&first]).await?;
    kafka.create_topic(&second, 1).await?;
    watched.until(|seen| names(seen) == [&first, &second]).await?;
    Ok(())
}

#[tokio::test]
async fn a_sleeping_pattern_looks_at_log_ends_far_more_often_than_it_lists_all_topics() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let (own, unrelated) = (kafka.topic("own", 1).await?, kafka.topic("unrelated", 1).await?);
    let (count, mut counts) = tokio::sync::watch::channel((0, 0));
    let relay = Relay::start(&Route::sandbox()?, move |answer| {
        let lists_all = position(&answer.bytes, unrelated.as_bytes()).is_some();
        count.send_modify(|(looks, lists)| {
            (*looks, *lists) =
                (*looks + u32::from(answer.api_key == LIST_OFFSETS), *lists + u32::from(lists_all));
        });
    })
    .await?;
    let watched = Watched::through(&pool(), Connection::plaintext(&relay.address), "g", matching(&own, &[]));
    watched.subscription.set_urgency(Urgency::Urgent);
    watched.whole().await?;
    let (start, before) = (std::time::Instant::now(), *counts.borrow());
    let (_, lists) = *counts.wait_for(|&(looks, _)| looks >= before.0 + 20).await?;
    assert!(before.1 > 0 && u64::from(lists - before.1) <= start.elapsed().as_secs() / 3 + 2);
    Ok(())
}

#[tokio::test]
async fn impossible_names_and_sizes_are_refused_with_the_cause() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let refusal = async |group, topics, reason| Watched::new(&kafka, group, topics).problem(reason).await;
    assert!(refusal("a\0b", discovered(&[]), Reason::InvalidSpec).await?.contains("NUL"));
    assert!(refusal("g", matching("(", &[]), Reason::InvalidSpec).await?.contains("unclosed group"));
    assert!(refusal("g", listed(&["", "a\nb\0"]), Reason::TopicNotFound).await?.ends_with(r#""", "a\nb\0""#));
    let many = Topics::Listed((0..50_001).map(|index| format!("t{index}")).collect());
    assert!(refusal("g", many, Reason::TooManyPartitions).await?.contains("50,000"));
    Ok(())
}
