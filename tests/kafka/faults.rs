//! Faults that crash or mislead a plain librdkafka client, injected by its mock cluster.

use std::time::Duration;

use anyhow::Result;
use cgscaler::clock::now;
use cgscaler::kafka::{Connection, Pool};
use cgscaler::scaling::{Commit, Observation, Reason};
use harness::kafka::Kafka;
use rdkafka::mocking::{MockCluster, MockCoordinator};
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::RDKafkaApiKey;
use rdkafka::types::RDKafkaRespErr::*;

use crate::watched::{Watched, each, listed};

/// Longer than the reader waits for a broker.
const HUNG: Duration = Duration::from_secs(12);

/// Three brokers. Broker `n` coordinates group `gn` and leads topic `tn`, of which the group has
/// committed 3 records out of 10.
struct Mock {
    cluster: MockCluster<'static, DefaultProducerContext>,
    pool: Pool,
}

impl Mock {
    async fn start() -> Result<Self> {
        let cluster = MockCluster::new(3)?;
        for broker in 1..=3 {
            cluster.create_topic(&format!("t{broker}"), 1, 3)?;
            cluster.partition_leader(&format!("t{broker}"), 0, Some(broker))?;
            cluster.coordinator(MockCoordinator::Group(format!("g{broker}")), broker)?;
        }
        let kafka = Kafka::at(&cluster.bootstrap_servers())?;
        for broker in 1..=3 {
            kafka.produce(&format!("t{broker}"), 0, 10).await?;
            kafka.set_commits(&format!("g{broker}"), &format!("t{broker}"), &[3]).await?;
        }
        Ok(Self { cluster, pool: crate::watched::pool() })
    }

    async fn watch(&self, group: &str, topic: &str) -> Result<Watched> {
        let connection = Connection::plaintext(&self.cluster.bootstrap_servers());
        let watched = Watched::through(&self.pool, connection, group, listed(&[topic]));
        watched.whole().await?;
        Ok(watched)
    }
}

/// Waits for a whole reading taken from now on. Every one before it must be true, or unknown.
async fn reads_again(watched: &Watched) -> Result<()> {
    let from = now();
    let true_or_unknown = |seen: &Observation| {
        for partition in seen.partitions() {
            let whole = partition.commit == Commit::At(3) && partition.log_end == Some(10);
            assert!(matches!(partition.commit, Commit::At(3) | Commit::Unknown), "{seen:?}");
            assert!(matches!(partition.log_end, Some(10) | None), "{seen:?}");
            assert!(whole || seen.problem.is_some(), "{seen:?}");
        }
        seen.problem.is_none() && seen.commits_at > from
    };
    watched.find(|reading| reading.ok().filter(|seen| true_or_unknown(seen))).await.map(drop)
}

#[tokio::test]
async fn brokers_that_cannot_describe_groups_still_give_offsets() -> Result<()> {
    let mock = Mock::start().await?;
    let seen = mock.watch("g1", "t1").await?.whole().await?;
    assert_eq!(
        (&seen.membership, each(&seen, |p| (p.commit, p.log_end))),
        (&None, vec![(Commit::At(3), Some(10))])
    );
    Ok(())
}

#[tokio::test]
async fn a_coordinator_that_disowns_a_group_makes_its_commits_unknown() -> Result<()> {
    let mock = Mock::start().await?;
    let watched = mock.watch("g1", "t1").await?;
    let errors = [
        RD_KAFKA_RESP_ERR_NOT_COORDINATOR,
        RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE,
        RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS,
    ];
    for error in errors {
        mock.cluster.request_errors(RDKafkaApiKey::OffsetFetch, &[error; 100]);
        let message = watched.problem(Reason::PartialData).await?;
        assert_eq!(message, r#"the coordinator of group "g1" is not available"#);
        mock.cluster.clear_request_errors(RDKafkaApiKey::OffsetFetch);
        reads_again(&watched).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_answer_that_comes_after_its_timeout_does_no_harm() -> Result<()> {
    let mock = Mock::start().await?;
    let watched = mock.watch("g1", "t1").await?;
    // Past the request's timeout, but short of the socket's, so that the answer does arrive.
    mock.cluster.broker_round_trip_time(-1, Duration::from_secs(9))?;
    watched.find(|reading| reading.err()).await?;
    mock.cluster.broker_round_trip_time(-1, Duration::ZERO)?;
    reads_again(&watched).await
}

#[tokio::test]
async fn a_coordinator_that_comes_back_after_the_timeout_does_no_harm() -> Result<()> {
    let mock = Mock::start().await?;
    let watched = mock.watch("g2", "t2").await?;
    mock.cluster.broker_down(-1)?;
    watched.problem(Reason::BrokersUnreachable).await?;
    mock.cluster.broker_up(-1)?;
    reads_again(&watched).await
}

#[tokio::test]
async fn a_dead_or_hung_leader_leaves_its_offsets_unknown_and_other_groups_whole() -> Result<()> {
    let check = async |dead: bool| {
        let mock = Mock::start().await?;
        let (hit, spared) = (mock.watch("g2", "t2").await?, mock.watch("g3", "t3").await?);
        match dead {
            true => mock.cluster.broker_down(2)?,
            false => mock.cluster.broker_round_trip_time(2, HUNG)?,
        }
        let unknown =
            hit.find(|reading| reading.ok().filter(|seen| each(seen, |p| p.log_end) == [None])).await?;
        assert_eq!(unknown.problem.as_ref().map(|problem| problem.reason), Some(Reason::PartialData));
        reads_again(&spared).await?;

        mock.cluster.partition_leader("t2", 0, Some(1))?;
        mock.cluster.coordinator(MockCoordinator::Group("g2".into()), 1)?;
        reads_again(&hit).await
    };
    tokio::try_join!(check(true), check(false)).map(drop)
}

#[tokio::test]
async fn a_new_leader_or_epoch_is_followed() -> Result<()> {
    let mock = Mock::start().await?;
    let watched = mock.watch("g1", "t1").await?;
    for leader in [1, 3] {
        mock.cluster.partition_leader("t1", 0, Some(leader))?;
        reads_again(&watched).await?;
    }
    mock.cluster.partition_leader("t1", 0, None)?;
    assert_eq!(
        watched.problem(Reason::PartialData).await?,
        r#"no leader gave the offsets of partition "t1-0""#
    );
    mock.cluster.partition_leader("t1", 0, Some(2))?;
    reads_again(&watched).await
}

#[tokio::test]
async fn a_partition_without_a_leader_leaves_the_rest_of_its_topic_read() -> Result<()> {
    let mock = Mock::start().await?;
    mock.cluster.create_topic("three", 3, 3)?;
    Kafka::at(&mock.cluster.bootstrap_servers())?.produce_evenly("three", 6).await?;
    let watched = mock.watch("g1", "three").await?;
    mock.cluster.partition_leader("three", 1, None)?;
    let seen = watched.find(|reading| reading.ok().filter(|seen| seen.problem.is_some())).await?;
    assert_eq!(each(&seen, |p| p.log_end), [Some(2), None, Some(2)]);
    Ok(())
}

#[tokio::test]
async fn a_dead_cluster_holds_up_no_other_in_the_pool() -> Result<()> {
    let (dead, live) = (MockCluster::new(1)?, Mock::start().await?);
    dead.broker_round_trip_time(1, HUNG)?;
    let waiting =
        Watched::through(&live.pool, Connection::plaintext(&dead.bootstrap_servers()), "g", listed(&["t"]));
    live.watch("g1", "t1").await?;
    assert!(waiting.problem(Reason::BrokersUnreachable).await?.ends_with("the brokers do not answer"));
    Ok(())
}

#[tokio::test]
async fn a_group_too_large_for_one_call_is_read_whole() -> Result<()> {
    let mock = Mock::start().await?;
    mock.cluster.create_topic("wide", 3_000, 1)?;
    let kafka = Kafka::at(&mock.cluster.bootstrap_servers())?;
    let commits: Vec<_> = (0..3_000).collect();
    kafka.set_commits("g2", "wide", &commits).await?;
    kafka.produce("wide", 2_999, 4).await?;

    let seen = mock.watch("g2", "wide").await?.whole().await?;
    assert!(seen.partitions().map(|p| p.commit).eq(commits.into_iter().map(Commit::At)));
    assert_eq!(seen.topics[0].partitions[2_999].log_end, Some(4));
    assert_eq!(seen.partitions().filter(|p| p.log_end == Some(0)).count(), 2_999);
    Ok(())
}
