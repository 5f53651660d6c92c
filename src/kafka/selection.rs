//! Which topics count for a group.
//!
//! A topic that is left out lowers the lag and the cap, so one goes only on evidence: the brokers
//! say that it does not exist, or a stable group has long been assigned elsewhere. One that does not
//! exist is still asked for, so that it counts again as soon as it returns.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use regex::bytes::Regex;
use tokio::time::Instant;

use super::query::{Query, Topics};
use crate::pattern::compile;
use crate::scaling::{GroupState, Problem, Reason};

/// A cooperative rebalance looks stable between its two rounds, with the moving partitions unowned.
const UNASSIGNED_FOR: Duration = Duration::from_secs(20);

/// The same for a topic that was only ever seen in commits.
const NEVER_ASSIGNED_FOR: Duration = Duration::from_secs(3);

/// The most topics that are awaited after they were deleted.
const MAX_ABSENT: usize = 100;

pub struct Selection {
    rule: Rule,
    excluded: Option<Regex>,
    topics: BTreeMap<String, Evidence>,
}

enum Rule {
    Listed,
    Pattern(String, Regex),
    Discover,
    /// All that are assigned or have commits, as Kafka's own tool shows.
    Everything,
}

#[derive(Default)]
struct Evidence {
    was_assigned: bool,
    unassigned_since: Option<Instant>,
    absent_since: Option<Instant>,
}

impl Selection {
    pub fn new(query: &Query) -> Result<Self, Problem> {
        let invalid =
            |what, cause| Problem::new(Reason::InvalidSpec, format!("{what} is not valid: {cause}"));
        let (rule, names) = match &query.topics {
            Topics::Listed(names) => (Rule::Listed, &names[..]),
            Topics::Pattern { pattern, remembered } => {
                let regex = compile(pattern)
                    .map_err(|cause| invalid(format!("the topic pattern {pattern:?}"), cause))?;
                (Rule::Pattern(pattern.clone(), regex), &remembered[..])
            }
            Topics::Discover { remembered } => (Rule::Discover, &remembered[..]),
        };
        let excluded = query.excluded.as_deref().map(compile).transpose();
        let excluded = excluded.map_err(|cause| invalid("the list of excluded topics".into(), cause))?;
        let mut selection = Self { rule, excluded, topics: BTreeMap::new() };
        for name in names {
            if selection.is_listed() || selection.admits(name) {
                selection.topics.insert(name.clone(), Evidence { was_assigned: true, ..Evidence::default() });
            }
        }
        Ok(selection)
    }

    pub fn everything() -> Self {
        Self { rule: Rule::Everything, excluded: None, topics: BTreeMap::new() }
    }

    /// Sorted.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.topics.keys()
    }

    /// Those that could not be found again from the spec, or from commits.
    pub fn to_remember(&self) -> impl Iterator<Item = &String> {
        let matters = |topic: &Evidence| match self.rule {
            Rule::Listed | Rule::Everything => false,
            Rule::Pattern(..) => true,
            Rule::Discover => topic.was_assigned || topic.absent_since.is_some(),
        };
        self.topics.iter().filter(move |(_, topic)| matters(topic)).map(|(name, _)| name)
    }

    pub fn is_everything(&self) -> bool {
        matches!(self.rule, Rule::Everything)
    }

    pub fn is_listed(&self) -> bool {
        matches!(self.rule, Rule::Listed)
    }

    pub fn pattern(&self) -> Option<&str> {
        let Rule::Pattern(pattern, _) = &self.rule else { return None };
        Some(pattern)
    }

    /// Whether the topics that have commits should be offered.
    pub fn needs_commits(&self) -> bool {
        match self.rule {
            Rule::Discover => {
                !self.topics.values().any(|topic| topic.was_assigned && topic.absent_since.is_none())
            }
            Rule::Everything => true,
            Rule::Listed | Rule::Pattern(..) => false,
        }
    }

    /// Adds those of `names` that the rule admits.
    pub fn offer<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        for name in names {
            if !self.topics.contains_key(name) && self.admits(name) {
                self.topics.insert(name.to_owned(), Evidence::default());
            }
        }
    }

    /// Takes in the topics that members hold, or are about to.
    pub fn assigned(&mut self, names: &BTreeSet<&str>, state: GroupState, now: Instant) {
        self.offer(names.iter().copied());
        if !matches!(self.rule, Rule::Discover) {
            return;
        }
        let settled = state == GroupState::Stable && !names.is_empty();
        self.topics.retain(|name, topic| {
            let assigned = names.contains(name.as_str());
            topic.was_assigned |= assigned;
            topic.unassigned_since = (settled && !assigned && topic.absent_since.is_none())
                .then(|| topic.unassigned_since.unwrap_or(now));
            let grace = if topic.was_assigned { UNASSIGNED_FOR } else { NEVER_ASSIGNED_FOR };
            topic.unassigned_since.is_none_or(|since| now - since < grace)
        });
    }

    /// A topic may be about to drop out.
    pub fn is_in_doubt(&self) -> bool {
        self.topics.values().any(|topic| topic.unassigned_since.is_some())
    }

    /// The brokers say that the topic does not exist.
    pub fn mark_absent(&mut self, name: &str, now: Instant) {
        if let Some(topic) = self.topics.get_mut(name) {
            topic.absent_since.get_or_insert(now);
            topic.unassigned_since = None;
        }
    }

    pub fn mark_present(&mut self, name: &str) {
        if let Some(topic) = self.topics.get_mut(name) {
            topic.absent_since = None;
        }
    }

    pub fn absent(&self) -> Vec<&String> {
        self.topics.iter().filter(|(_, topic)| topic.absent_since.is_some()).map(|(name, _)| name).collect()
    }

    pub fn forget_oldest_absent(&mut self) {
        let mut absent: Vec<_> = self.absent().into_iter().cloned().collect();
        absent.sort_by_key(|name| std::cmp::Reverse(self.topics[name].absent_since));
        for name in absent.iter().skip(MAX_ABSENT) {
            self.topics.remove(name);
        }
    }

    fn admits(&self, name: &str) -> bool {
        let fits = match &self.rule {
            Rule::Listed => false,
            Rule::Pattern(_, regex) => regex.is_match(name.as_bytes()),
            Rule::Discover | Rule::Everything => true,
        };
        fits && !self.excluded.as_ref().is_some_and(|excluded| excluded.is_match(name.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use GroupState::{Empty, Rebalancing, Stable};

    use super::*;

    /// The topics after each (second, state, assigned topics), starting with `a` and `b` remembered.
    fn after(steps: &[(u64, GroupState, &[&str])]) -> Vec<String> {
        let mut selection =
            Selection::new(&Query::new("g", Topics::Discover { remembered: vec!["a".into(), "b".into()] }))
                .unwrap();
        let start = Instant::now();
        for &(second, state, names) in steps {
            selection.assigned(&names.iter().copied().collect(), state, start + Duration::from_secs(second));
        }
        selection.names().cloned().collect()
    }

    #[test]
    fn a_topic_outlasts_rebalances_and_sleep() {
        assert_eq!(after(&[(0, Rebalancing, &["a"]), (600, Rebalancing, &["a"])]), ["a", "b"]);
        assert_eq!(after(&[(0, Empty, &[]), (600, Empty, &[])]), ["a", "b"]);
        assert_eq!(after(&[(0, Stable, &[]), (600, Stable, &[])]), ["a", "b"]);
        assert_eq!(after(&[(0, Stable, &["a"]), (15, Rebalancing, &[]), (30, Stable, &["a"])]), ["a", "b"]);
    }

    #[test]
    fn a_topic_drops_out_once_a_stable_group_has_long_left_it() {
        assert_eq!(after(&[(0, Stable, &["b", "c"]), (10, Stable, &["b", "c"])]), ["a", "b", "c"]);
        assert_eq!(after(&[(0, Stable, &["b", "c"]), (20, Stable, &["b", "c"])]), ["b", "c"]);
    }

    #[test]
    fn a_pattern_must_match_the_whole_name() {
        let remembered = vec!["payouts".to_owned(), "former".to_owned()];
        let matching = |pattern: &str| {
            Selection::new(&Query::new(
                "g",
                Topics::Pattern { pattern: pattern.into(), remembered: remembered.clone() },
            ))
        };
        let mut selection = matching("orders|pay.*").unwrap();
        selection.offer(["orders", "orders-dlq", "payments", "prepay"]);
        assert_eq!(selection.names().collect::<Vec<_>>(), ["orders", "payments", "payouts"]);
        assert!(matching("a)|(b").is_err());
    }
}
