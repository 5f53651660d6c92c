//! What a missing ACL does to a reading.

use anyhow::Result;
use cgscaler::kafka::{Pool, Sasl, Topics};
use cgscaler::scaling::{Commit, Reason};
use harness::kafka::{ConsumerOptions, unique};

use super::{Secured, login};
use crate::watched::{Watched, discovered, each, listed, matching, names, problem};

fn watch(secured: &Secured, pool: &Pool, group: &str, topics: Topics) -> Watched {
    let connection = secured.connection("SASL", Some(Sasl::Plain(login("reader", "plain-s3cret"))));
    Watched::through(pool, connection, group, topics)
}

#[tokio::test]
async fn a_missing_acl_names_its_resource_and_hinders_no_other_group() -> Result<()> {
    let (secured, pool) = (Secured::get().await, crate::watched::pool());
    let group = watch(secured, &pool, "closed-group", discovered(&[]));
    let message = group.problem(Reason::NotAuthorized).await?;
    assert_eq!(message, r#"the credential lacks the Describe ACL on group "closed-group""#);

    let topic = watch(secured, &pool, &secured.group, listed(&["closed-topic"]));
    let message = topic.problem(Reason::NotAuthorized).await?;
    assert_eq!(message, r#"the credential lacks the Describe ACL on topic "closed-topic""#);

    watch(secured, &pool, &secured.group, discovered(&[])).whole().await.map(drop)
}

#[tokio::test]
async fn losing_describe_on_one_topic_is_a_problem_and_never_a_smaller_group() -> Result<()> {
    let (secured, pool) = (Secured::get().await, crate::watched::pool());
    let (kafka, prefix) = (&secured.kafka, unique("open"));
    let [kept, lost] = ["kept", "lost"].map(|name| format!("{prefix}.{name}"));
    let [empty, classic, kip_848] = ["open-empty", "open-classic", "open-kip848"].map(unique);
    for topic in [&kept, &lost] {
        kafka.create_topic(topic, 1).await?;
        for group in [&empty, &classic, &kip_848] {
            kafka.set_commits(group, topic, &[0]).await?;
        }
    }
    let _consumers = [
        kafka.consumer(&ConsumerOptions::new(&classic, &[&kept, &lost]))?,
        kafka.consumer(&ConsumerOptions {
            kip_848: true,
            ..ConsumerOptions::new(&kip_848, &[&kept, &lost])
        })?,
    ];
    let pattern = format!(r"{prefix}\..*");
    let all = [
        (watch(secured, &pool, &empty, discovered(&[])), 0),
        (watch(secured, &pool, &empty, matching(&pattern, &[])), 0),
        (watch(secured, &pool, &classic, discovered(&[])), 1),
        (watch(secured, &pool, &kip_848, discovered(&[])), 1),
    ];
    for (watched, members) in &all {
        watched.until(|seen| names(seen) == [&kept, &lost] && seen.members().len() == *members).await?;
    }

    secured.acl(&format!("--add --deny-principal User:reader --topic {lost}")).await?;
    let never_smaller = async |watched: &Watched| {
        let mut times_named = 0;
        let named_thrice = |reading: cgscaler::scaling::Reading| {
            match problem(&reading) {
                Some(problem)
                    if problem.reason == Reason::NotAuthorized && problem.message.contains(&lost) =>
                {
                    let kept_partition = reading.as_ref().unwrap().topics[0].partitions[0];
                    assert_eq!((kept_partition.commit, kept_partition.log_end), (Commit::At(0), Some(0)));
                    times_named += 1
                }
                Some(_) => {}
                None => assert_eq!(each(reading.as_ref().unwrap(), |p| p.commit), [Commit::At(0); 2]),
            }
            (times_named == 3).then_some(())
        };
        watched.find(named_thrice).await
    };
    futures::future::try_join_all(all.iter().map(|(watched, _)| never_smaller(watched))).await?;
    for (group, remembered) in [(&classic, &[][..]), (&kip_848, &[]), (&empty, &[kept.as_str(), &lost])] {
        watch(secured, &pool, group, discovered(remembered)).problem(Reason::NotAuthorized).await?;
    }
    watch(secured, &pool, &empty, matching(&pattern, &[&kept, &lost])).problem(Reason::NotAuthorized).await?;

    secured.acl(&format!("--remove --deny-principal User:reader --topic {lost}")).await?;
    for (watched, _) in &all {
        assert_eq!(names(&*watched.whole().await?), [&kept, &lost]);
    }
    Ok(())
}
