//! Reads one group: members, then topics, then commits, then log ends.

mod commits;
mod describe;
mod members;
mod offsets;
mod topics;
mod waiting;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::members::Members;
use self::waiting::Waits;
use super::coordinator::Route;
use super::intervals::{PollHints, ago};
use super::logs::{Edge, TopicList};
use super::messages::{Layout, PartitionOffset};
use super::selection::Selection;
use super::session::Session;
use crate::clock;
use crate::scaling::{Commit, GroupState, Observation, Partition, Problem, Reading, Reason, Time, Topic};

/// Commits that moved this recently without members are taken for consumers that call `assign()`.
const MEMBERLESS_FOR: Duration = Duration::from_secs(60);

pub struct GroupReader {
    session: Arc<Session>,
    group: String,
    route: Route,
    selection: Selection,
    remembered: Vec<String>,
    /// The cluster's topics as they were last offered to `selection`.
    offered: Arc<TopicList>,
    /// How long a reading waits for subscriptions and for the ages of waiting records. With `None`,
    /// neither they nor stable offsets are read.
    patience: Option<Duration>,
    waits: Waits,
    /// When each topic last showed an open transaction.
    transactional: BTreeMap<String, Instant>,
    members: Members,
    /// All of the group's commits, where they were read to find its topics and need no second reading.
    all_commits: Option<Vec<PartitionOffset>>,
    moved_without_members: Option<Instant>,
    last: Option<Arc<Observation>>,
}

/// What one reading may take from earlier ones.
#[derive(Clone, Copy)]
pub struct Freshness {
    pub members: Duration,
    pub hints: PollHints,
    pub hurried: bool,
}

impl GroupReader {
    pub fn new(
        session: Arc<Session>,
        group: String,
        selection: Selection,
        patience: Option<Duration>,
    ) -> Self {
        Self {
            session,
            route: Route::new(&group),
            group,
            selection,
            remembered: Vec::new(),
            offered: Arc::default(),
            patience,
            waits: Waits::new(patience.unwrap_or_default()),
            transactional: BTreeMap::new(),
            members: Members::default(),
            all_commits: None,
            moved_without_members: None,
            last: None,
        }
    }

    /// Members are coming or going, so the next reading should be soon.
    pub fn is_changing(&self) -> bool {
        self.members.is_changing() || self.selection.is_in_doubt()
    }

    /// Gives them once after each change.
    pub fn topics_to_remember(&mut self) -> Option<Vec<String>> {
        let is_same = self.selection.to_remember().eq(&self.remembered);
        (!is_same).then(|| {
            self.remembered = self.selection.to_remember().cloned().collect();
            self.remembered.clone()
        })
    }

    pub async fn read(&mut self, freshness: Freshness) -> Reading {
        self.session.brokers.reachable().await?;
        self.route.hurried = freshness.hurried;
        let described = self.members.is_older_than(freshness.members);
        if described {
            self.describe().await?;
        }
        self.read_subscriptions().await;
        let (hints, layouts) = (freshness.hints, self.session.intervals.layouts(freshness.hints));
        let mut observation = self.observe(hints, ago(layouts), described).await?;
        if observation.problem.as_ref().is_some_and(|problem| problem.reason == Reason::PartialData) {
            // Most often a leader or the coordinator has just moved, or a topic was deleted.
            observation = self.observe(hints, Instant::now(), described).await?;
        }
        self.session.brokers.reachable().await?;
        Ok(self.last.insert(Arc::new(observation)).clone())
    }

    async fn observe(
        &mut self,
        hints: PollHints,
        layouts_since: Instant,
        described: bool,
    ) -> Result<Observation, Problem> {
        let (layouts, topic_problem) = self.resolve_topics(hints, layouts_since, described).await?;
        let mut topics: Vec<_> = layouts.iter().map(|layout| blank(layout)).collect();

        let commit_problem = self.read_commits(&mut topics).await?;
        let commits_at = clock::now();
        if self.commits_moved(&topics) && self.members.are_none() {
            // Members that joined unseen must not pass for consumers that call `assign()`.
            if !described && self.moved_without_members.is_none_or(|at| at.elapsed() > MEMBERLESS_FOR) {
                self.describe().await?;
            }
            self.moved_without_members = self.members.are_none().then(Instant::now);
        }

        let (at, offset_problem) = self.read_offsets(&layouts, &mut topics).await;
        if self.patience.is_some() {
            self.read_stable_ends(&layouts, &mut topics).await;
            self.waits.fill(&self.session.timestamps, &layouts, &mut topics, at).await;
        }
        let member_problem = self.members.place(&mut topics);
        // KIP-1071's streams groups have commits, but no call that librdkafka knows describes them.
        let committed = || partitions(&topics).any(|partition| partition.commit.offset().is_some());
        let membership = self
            .members
            .membership
            .clone()
            .filter(|known| known.state != GroupState::NotFound || !committed());
        let problem = topic_problem.or(commit_problem).or(offset_problem).or(member_problem);
        Ok(Observation { group: self.group.clone(), at, commits_at, membership, topics, problem, past: None })
    }

    /// Reads only partitions and log ends. If they are as in `known`, says as of when.
    pub async fn unchanged(&mut self, known: &[Topic], hints: PollHints, since: Instant) -> Option<Time> {
        self.session.brokers.reachable().await.ok()?;
        let (layouts, _) = self.layouts(hints, ago(self.session.intervals.layouts(hints))).await.ok()?;
        let ends = self
            .offsets(&self.session.logs.ends, layouts.iter().map(|layout| (Edge::End(layout.clone()), since)))
            .await;
        let same = layouts.len() == known.len()
            && known.iter().zip(&layouts).zip(&ends).all(|((topic, layout), ends)| {
                topic.name == layout.name && topic.partitions.iter().map(|p| &p.log_end).eq(&ends.values)
            });
        same.then(|| offsets::latest(&ends))
    }

    fn last_topic(&self, name: &str) -> Option<&Topic> {
        let topics = &self.last.as_ref()?.topics;
        topics.get(topics.binary_search_by(|topic| topic.name.as_str().cmp(name)).ok()?)
    }

    fn commits_moved(&self, topics: &[Topic]) -> bool {
        let moved = |(now, before): (&Partition, &Partition)| {
            matches!(now.commit, Commit::At(_)) && now.commit != before.commit
        };
        topics.iter().any(|topic| {
            self.last_topic(&topic.name)
                .is_some_and(|last| topic.partitions.iter().zip(&last.partitions).any(moved))
        })
    }
}

fn blank(layout: &Layout) -> Topic {
    Topic { name: layout.name.clone(), partitions: vec![Partition::default(); layout.leaders.len()] }
}

fn partitions(topics: &[Topic]) -> impl Iterator<Item = &Partition> {
    topics.iter().flat_map(|topic| &topic.partitions)
}

/// Writes `topic "a"`, or `topics "a", "b", "c" and 2 more`.
fn named(noun: &str, names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 3;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("{:?}", name.as_ref())).collect();
    let more = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    format!("{noun}{} {}{more}", if names.len() == 1 { "" } else { "s" }, shown.join(", "))
}

fn denied(resource: &str) -> Problem {
    Problem::new(Reason::NotAuthorized, format!("the credential lacks the Describe ACL on {resource}"))
}
