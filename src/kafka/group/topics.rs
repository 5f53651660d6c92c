//! From a group's selection of topics to their partitions.

use std::sync::Arc;

use tokio::time::Instant;

use super::{GroupReader, denied, named};
use crate::kafka::intervals::{PollHints, ago};
use crate::kafka::limits::MAX_PARTITIONS;
use crate::kafka::messages::{Code, Layout};
use crate::kafka::query::is_topic_name;
use crate::scaling::{GroupState, Problem, Reason, grouped};

/// The topics that can be read, sorted by name, and why any other cannot.
type Resolved = (Vec<Arc<Layout>>, Option<Problem>);

impl GroupReader {
    /// Gives at least one topic. Looks for new ones in the commits only if `thorough`, or there is none.
    pub(super) async fn resolve_topics(
        &mut self,
        hints: PollHints,
        since: Instant,
        thorough: bool,
    ) -> Result<Resolved, Problem> {
        let (mut layouts, mut problem) = self.layouts(hints, since).await?;
        if self.selection.needs_commits()
            && (thorough || layouts.is_empty() || self.selection.is_everything())
        {
            match self.commits(None).await? {
                Some(commits) => {
                    let committed = commits.iter().filter(|commit| matches!(commit.offset, Ok(Some(_))));
                    self.selection.offer(committed.map(|commit| commit.topic.as_str()));
                    self.all_commits = self.selection.is_everything().then_some(commits);
                    (layouts, problem) = self.layouts(hints, since).await?;
                }
                None => problem = problem.or(Some(self.no_coordinator())),
            }
        }
        // A group without a topic cannot be scaled, but it can be shown.
        let exists = self.members.state().is_some_and(|state| state != GroupState::NotFound);
        if layouts.is_empty() && !(exists && self.selection.is_everything()) {
            return Err(problem.or(self.members.problem.clone()).unwrap_or_else(|| self.no_topics()));
        }
        Ok((layouts, problem))
    }

    pub(super) async fn layouts(&mut self, hints: PollHints, since: Instant) -> Result<Resolved, Problem> {
        let session = self.session.clone();
        let window = session.intervals.window();
        let mut unlisted = None;
        if self.selection.pattern().is_some() {
            let age = session.intervals.topic_list(hints, self.offered.partitions);
            match session.logs.topics.get(&(), ago(age), window).await {
                Ok(Ok(list)) if Arc::ptr_eq(&list, &self.offered) => {}
                Ok(Ok(list)) => {
                    self.selection.offer(list.names.iter().map(String::as_str));
                    self.offered = list;
                }
                _ => unlisted = Some(session.brokers.explain("the brokers did not list their topics")),
            }
        }
        self.check_size(self.selection.names().count())?;

        let ask = |name: &String| {
            (name.clone(), is_topic_name(name).then(|| session.logs.layouts.get(name, since, window)))
        };
        let asked: Vec<_> = self.selection.names().map(ask).collect();
        let (mut layouts, mut missing, mut hidden, mut unknown) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (name, answer) in asked {
            let answer = match answer {
                Some(answer) => answer.await.unwrap_or(Err(Code::Fail)),
                None => Err(Code::InvalidTopic),
            };
            match answer {
                Ok(layout) if layout.internal && self.selection.pattern().is_some() => {}
                Ok(layout) => {
                    self.selection.mark_present(&name);
                    layouts.push(layout);
                }
                Err(Code::UnknownTopicOrPartition | Code::InvalidTopic) if self.selection.is_listed() => {
                    missing.push(name)
                }
                Err(Code::UnknownTopicOrPartition | Code::InvalidTopic) => {
                    self.selection.mark_absent(&name, Instant::now())
                }
                Err(Code::TopicAuthorizationFailed) => hidden.push(name),
                Err(_) => unknown.push(name),
            }
        }
        self.selection.forget_oldest_absent();
        self.check_size(layouts.iter().map(|layout| layout.leaders.len()).sum())?;

        let problem = if !hidden.is_empty() {
            Some(denied(&named("topic", &hidden)))
        } else if !missing.is_empty() {
            Some(Problem::new(
                Reason::TopicNotFound,
                format!("the brokers have no {}", named("topic", &missing)),
            ))
        } else if !unknown.is_empty() {
            Some(
                session.brokers.explain(format!("the brokers did not describe {}", named("topic", &unknown))),
            )
        } else {
            unlisted
        };
        Ok((layouts, problem))
    }

    fn check_size(&self, partitions: usize) -> Result<(), Problem> {
        if partitions <= MAX_PARTITIONS {
            return Ok(());
        }
        let limit = grouped(MAX_PARTITIONS as u64);
        let message = format!("group {:?} reads more than the limit of {limit} partitions", self.group);
        Err(Problem::new(Reason::TooManyPartitions, message))
    }

    fn no_topics(&self) -> Problem {
        if let Some(pattern) = self.selection.pattern() {
            let message = format!("no topic that the credential may describe matches {pattern:?}");
            return Problem::new(Reason::TopicNotFound, message);
        }
        let absent = self.selection.absent();
        if !absent.is_empty() {
            return Problem::new(
                Reason::TopicNotFound,
                format!("the brokers have no {}", named("topic", &absent)),
            );
        }
        let (reason, cause) = match self.members.state() {
            Some(GroupState::Rebalancing) => {
                (Reason::PartialData, "is rebalancing, and has no commits to show its topics")
            }
            Some(GroupState::Stable) => {
                (Reason::TopicNotFound, "has members, but they hold no partition of any topic")
            }
            Some(GroupState::Empty) => (
                Reason::GroupNotFound,
                "has no members, and no commits on a topic that the credential may describe",
            ),
            Some(GroupState::NotFound) | None => {
                (Reason::GroupNotFound, "is not found, or is of an unsupported type such as a share group")
            }
        };
        Problem::new(reason, format!("group {:?} {cause}", self.group))
    }
}
