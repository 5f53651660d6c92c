//! The oldest Kafka that is tested.

use anyhow::Result;
use cgscaler::kafka::{Connection, Inspector, Query};
use cgscaler::scaling::{Commit, GroupState, Reason};
use harness::kafka::{Broker, ConsumerOptions, Kafka};

use crate::history::{ago, kept_topic};
use crate::watched::{Watched, discovered, each};

#[tokio::test]
async fn kafka_3_3_shows_everything_that_the_decision_needs() -> Result<()> {
    let (_broker, address) = Broker::start_old().await?;
    let kafka = Kafka::at(&address)?;
    let topic = kept_topic(&kafka, 2).await?;
    kafka.produce_dated(&topic, 0, [ago(900.0), ago(600.0), ago(300.0)]).await?;
    kafka.set_commits("old", &topic, &[1, 0]).await?;
    let transaction = kafka.transaction().await?;
    transaction.produce(&topic, 1, 5).await?;
    let _consumer = kafka
        .consumer(&ConsumerOptions { commit_interval: None, ..ConsumerOptions::new("old", &[&topic]) })?;

    let watched = Watched::asking(&kafka, Query { read_past: true, ..Query::new("old", discovered(&[])) });
    let subscribed = |seen: &cgscaler::scaling::Observation| {
        seen.state() == Some(GroupState::Stable)
            && seen.members()[0].subscription == Some(vec![topic.clone()])
    };
    let seen = watched.until(|seen| subscribed(seen) && seen.past.is_some()).await?;
    assert_eq!(
        each(&seen, |p| (p.commit, p.stable_end, p.log_end, p.owner)),
        [(Commit::At(1), None, Some(3), Some(0)), (Commit::At(0), Some(0), Some(5), Some(0))]
    );
    assert!(seen.topics[0].partitions[0].waiting_since.is_some_and(|since| since.0 < ago(480.0)));
    Watched::new(&kafka, "unknown", discovered(&[])).problem(Reason::GroupNotFound).await?;

    let inspector = Inspector::connect(&Connection::plaintext(&address), None).await.unwrap();
    assert_eq!(inspector.groups().await.unwrap(), ["old"]);
    assert_eq!(inspector.read(&["old".into()]).await.remove(0).unwrap().members().len(), 1);
    Ok(())
}
