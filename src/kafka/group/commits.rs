//! A group's commits.

use futures::future::try_join_all;
use rdkafka::TopicPartitionList;

use super::{GroupReader, denied, named, partitions};
use crate::kafka::messages::{Code, PartitionOffset, Request, partition_list};
use crate::scaling::{Commit, Partition, Problem, Topic};

/// librdkafka's time for a call grows with the square of its partitions.
const PARTITIONS_PER_CALL: usize = 500;

impl GroupReader {
    pub(super) async fn read_commits(&mut self, topics: &mut [Topic]) -> Result<Option<Problem>, Problem> {
        let commits = match self.all_commits.take() {
            Some(commits) => {
                topics
                    .iter_mut()
                    .flat_map(|topic| &mut topic.partitions)
                    .for_each(|p| p.commit = Commit::Missing);
                commits
            }
            None => self.commits_on(topics).await?,
        };
        let mut hidden = Vec::new();
        for PartitionOffset { topic, partition, offset } in commits {
            if let Some(partition) = partition_mut(topics, &topic, partition) {
                partition.commit =
                    offset.map_or(Commit::Unknown, |offset| offset.map_or(Commit::Missing, Commit::At));
            }
            if offset == Err(Code::TopicAuthorizationFailed) {
                hidden.push(topic);
            }
        }
        hidden.sort();
        hidden.dedup();
        if !hidden.is_empty() {
            return Ok(Some(denied(&named("topic", &hidden))));
        }
        Ok(partitions(topics)
            .any(|partition| partition.commit == Commit::Unknown)
            .then(|| self.no_coordinator()))
    }

    /// Names each partition, because a request for all of them silently leaves out the topics that
    /// the credential may not describe, which would look like missing commits.
    async fn commits_on(&self, topics: &[Topic]) -> Result<Vec<PartitionOffset>, Problem> {
        let mut wanted = Vec::new();
        for topic in topics {
            wanted.extend((0..topic.partitions.len()).map(|partition| (topic.name.as_str(), partition)));
        }
        let lists: Vec<_> = wanted.chunks(PARTITIONS_PER_CALL).map(partition_list).collect();
        let answers = try_join_all(lists.iter().map(|list| self.commits(Some(list)))).await?;
        Ok(answers.into_iter().flatten().flatten().collect())
    }

    /// `None` when the coordinator did not answer.
    pub(super) async fn commits(
        &self,
        partitions: Option<&TopicPartitionList>,
    ) -> Result<Option<Vec<PartitionOffset>>, Problem> {
        let request = Request::Commits { group: &self.group, partitions };
        match self.session.coordinators.ask(&self.route, request, |event| event.commits()).await {
            Err(Code::GroupAuthorizationFailed) => Err(denied(&named("group", &[&self.group]))),
            answer => Ok(answer.ok()),
        }
    }
}

/// `topics` is sorted by name.
fn partition_mut<'a>(topics: &'a mut [Topic], name: &str, partition: usize) -> Option<&'a mut Partition> {
    let index = topics.binary_search_by(|topic| topic.name.as_str().cmp(name)).ok()?;
    topics[index].partitions.get_mut(partition)
}
