//! Setting and reading what the brokers hold of a group, without cgscaler's own reader.

use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use super::{Kafka, PATIENCE, config, java};

/// A member of a classic group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupMember {
    pub id: String,
    pub client_id: String,
}

/// A row of `kafka-consumer-groups.sh --describe`. A dash is `None`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ToolRow {
    pub topic: String,
    pub partition: u32,
    pub commit: Option<u64>,
    pub log_end: Option<u64>,
    pub lag: Option<i64>,
    pub member: Option<String>,
    pub host: Option<String>,
    pub client_id: Option<String>,
}

impl Kafka {
    /// Commits `offsets[p]` on each partition `p`. The group must have no members.
    pub async fn set_commits(&self, group: &str, topic: &str, offsets: &[u64]) -> Result<()> {
        let mut list = TopicPartitionList::new();
        for (partition, &offset) in offsets.iter().enumerate() {
            list.add_partition_offset(topic, partition as i32, Offset::Offset(offset as i64))?;
        }
        self.as_group(group, move |consumer| consumer.commit(&list, CommitMode::Sync)).await
    }

    /// The commit on each partition.
    pub async fn commits(&self, group: &str, topic: &str) -> Result<Vec<Option<u64>>> {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, self.partitions(topic).await? as i32 - 1);
        let list =
            self.as_group(group, move |consumer| consumer.committed_offsets(list.clone(), PATIENCE)).await?;
        let offset = |offset: Offset| offset.to_raw().and_then(|raw| u64::try_from(raw).ok());
        Ok(list.elements().iter().map(|partition| offset(partition.offset())).collect())
    }

    /// The members of a classic group. For a KIP-848 group, use [`Self::describe`].
    pub async fn members(&self, group: &str) -> Result<Vec<GroupMember>> {
        let group = group.to_owned();
        self.blocking(move |kafka| {
            let list = kafka.admin.inner().fetch_group_list(Some(&group), PATIENCE)?;
            let members = list.groups().iter().flat_map(|group| group.members());
            Ok(members.map(|m| GroupMember { id: m.id().into(), client_id: m.client_id().into() }).collect())
        })
        .await
    }

    /// Whether a classic group has finished its rebalance.
    pub async fn is_stable(&self, group: &str) -> Result<bool> {
        let group = group.to_owned();
        self.blocking(move |kafka| {
            let list = kafka.admin.inner().fetch_group_list(Some(&group), PATIENCE)?;
            Ok(list.groups().iter().any(|group| group.state() == "Stable"))
        })
        .await
    }

    /// What Kafka's own ConsumerGroupCommand shows, sorted. It starts a JVM, so don't poll it.
    pub async fn describe(&self, group: &str) -> Result<Vec<ToolRow>> {
        let arguments =
            ["--bootstrap-server", &self.bootstrap, "--describe", "--group", group, "--timeout", "60000"];
        let table =
            java::tool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", &arguments).await?;
        let mut rows: Vec<_> = table.lines().filter_map(tool_row).collect();
        rows.sort();
        Ok(rows)
    }

    /// Retries, since a coordinator may still be loading, or not yet know of a new topic.
    async fn as_group<T: Send + 'static>(
        &self,
        group: &str,
        call: impl Fn(&BaseConsumer) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T> {
        let group = group.to_owned();
        self.blocking(move |kafka| {
            let consumer: BaseConsumer = config(&kafka.bootstrap)
                .set("group.id", group)
                .set("enable.auto.commit", "false")
                .create()?;
            let start = Instant::now();
            loop {
                match call(&consumer) {
                    Err(_) if start.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(250)),
                    result => return Ok(result?),
                }
            }
        })
        .await
    }
}

fn tool_row(line: &str) -> Option<ToolRow> {
    let cells: Vec<_> = line.split_whitespace().collect();
    let [_group, topic, partition, commit, log_end, lag, member, host, client_id] = cells[..] else {
        return None;
    };
    let text = |cell: &str| (cell != "-").then(|| cell.to_owned());
    Some(ToolRow {
        topic: topic.to_owned(),
        partition: partition.parse().ok()?,
        commit: commit.parse().ok(),
        log_end: log_end.parse().ok(),
        lag: lag.parse().ok(),
        member: text(member),
        host: text(host),
        client_id: text(client_id),
    })
}
