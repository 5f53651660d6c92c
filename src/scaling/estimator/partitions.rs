//! The group's topics, with one cursor for each partition, and how old their records are.

use std::collections::BTreeMap;

use super::cursor::{Cursor, Habits};
use super::ends::Ends;
use super::markers::Markers;
use super::standing::Standing;
use crate::scaling::{
    Commit, GroupMemory, Observation, Offset, OffsetReset, Partition, Secs, Time, TopicMemory, duration,
};

/// Deleted topics are remembered, so that the group is woken if one returns.
const MOST_DELETED_TOPICS: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct TopicState {
    pub name: String,
    pub size: u32,
    pub markers: Markers,
    pub standing: Standing,
    /// From before a restart: where the partitions without a commit began to count.
    unread_from: Option<Offset>,
}

#[derive(Clone, Debug, Default)]
pub struct Partitions {
    /// Sorted by name.
    pub topics: Vec<TopicState>,
    /// Topic by topic.
    pub cursors: Vec<Cursor>,
    pub ends: Ends,
    pub habits: Habits,
    /// When the log ends were last read.
    pub at: Secs,
    deleted: Vec<String>,
}

/// Whether the brokers gave all that the lag depends on.
pub fn is_whole(partition: &Partition) -> bool {
    let caught_up = partition.commit.offset() >= partition.log_end;
    partition.log_end.is_some()
        && partition.commit != Commit::Unknown
        && (partition.log_start.is_some() || caught_up)
}

impl Partitions {
    pub fn restore(memory: &GroupMemory) -> Self {
        let topic = |topic: &TopicMemory| TopicState {
            name: topic.name.clone(),
            size: topic.partitions,
            markers: Markers::restore(topic.ends_in_markers),
            standing: Standing::restore(topic.standing_delay),
            unread_from: topic.unread_from,
        };
        let (deleted, topics): (Vec<_>, Vec<_>) =
            memory.topics.iter().map(topic).partition(|topic| topic.size == 0);
        let total = topics.iter().map(|topic| topic.size as usize).sum();
        let habits = Habits {
            isolation: memory.learned.isolation,
            from_earliest: memory.learned.from_earliest,
            waited_at: None,
        };
        Self {
            topics,
            cursors: vec![Cursor::remembered(memory.commits_renewed); total],
            habits,
            deleted: deleted.into_iter().map(|topic| topic.name).collect(),
            ..Self::default()
        }
    }

    pub fn memory(&self) -> Vec<TopicMemory> {
        let topic = |(topic, cursors): (&TopicState, &[Cursor])| {
            let unread =
                cursors.iter().filter_map(|cursor| cursor.joined_at_offset.filter(|&at| at < cursor.end));
            TopicMemory {
                name: topic.name.clone(),
                partitions: topic.size,
                ends_in_markers: topic.markers.are_proven(),
                standing_delay: topic.standing.delay.map(duration),
                unread_from: unread.min().or(topic.unread_from),
            }
        };
        let deleted =
            self.deleted.iter().map(|name| TopicMemory { name: name.clone(), ..TopicMemory::default() });
        self.by_topic().map(topic).chain(deleted).collect()
    }

    pub fn by_topic(&self) -> impl Iterator<Item = (&TopicState, &[Cursor])> {
        let mut rest = self.cursors.as_slice();
        self.topics
            .iter()
            .map(move |topic| (topic, rest.split_off(..topic.size as usize).unwrap_or_default()))
    }

    /// Takes in all that could be read. Returns whether the topics or their sizes changed.
    pub fn observe(&mut self, observation: &Observation, reset: OffsetReset, commit_interval: Secs) -> bool {
        let reshaped = self.follow_topics(observation);
        let (at, has_members) = (observation.at.as_secs_f64(), observation.may_have_members());
        let mut cursors = self.cursors.iter_mut().enumerate();
        for (number, topic) in self.topics.iter_mut().enumerate() {
            let shown = observation.topic(&topic.name).map_or(&[][..], |topic| &topic.partitions);
            let unread_from = topic.unread_from.take();
            for (place, (index, cursor)) in cursors.by_ref().take(topic.size as usize).enumerate() {
                let whole = shown.get(place).filter(|partition| is_whole(partition));
                (cursor.topic, cursor.is_known, cursor.moved_from) = (number, whole.is_some(), None);
                let Some(now) = whole else { continue };
                let log_end = now.log_end.unwrap_or(0);
                if cursor.last.log_end.is_none_or(|before| log_end < before) {
                    // A log that was made anew, or added to a topic, holds only what came during the watch.
                    let is_young = cursor.last.log_end.is_some() || cursor.joined_at_offset.is_some();
                    // An end that fell only a little was cut off by a change of leader.
                    let first_end = if cursor.last.log_end > Some(2 * log_end) { 0 } else { log_end };
                    *cursor = Cursor::remembered(cursor.renewed.filter(|_| !is_young));
                    (cursor.topic, cursor.is_known, cursor.first_seen) = (number, true, (at, first_end));
                    cursor.joined_at_offset = if is_young { Some(0) } else { unread_from };
                    cursor.is_purged =
                        topic.name.starts_with(&observation.group) && topic.name.ends_with("-repartition");
                    self.ends.restart(index, first_end);
                }
                if let Some((commit, since)) = now.commit.offset().zip(now.waiting_since) {
                    cursor.oldest = Some((commit, since.as_secs_f64()));
                }
                let before = if cursor.last.log_end.is_some() { cursor.last } else { *now };
                topic.markers.follow(&mut cursor.gap, [&before, now], at, commit_interval);
                let facts = [reset == OffsetReset::Earliest, has_members, topic.markers.are_proven()];
                cursor.advance(now, observation.at, &mut self.habits, facts);
            }
        }
        self.at = at;
        self.ends.push(at, self.cursors.iter().map(|cursor| cursor.last.log_end.unwrap_or(0)).collect());
        reshaped
    }

    /// An incomplete observation may add topics and partitions, but takes none away.
    fn follow_topics(&mut self, observation: &Observation) -> bool {
        let mut sizes: BTreeMap<&str, u32> = BTreeMap::new();
        let shown =
            || observation.topics.iter().map(|topic| (topic.name.as_str(), topic.partitions.len() as u32));
        let known = || self.topics.iter().map(|topic| (topic.name.as_str(), topic.size));
        if shown().eq(known()) {
            return false;
        }
        for (name, size) in shown().chain(known().filter(|_| observation.problem.is_some())) {
            sizes.entry(name).and_modify(|most| *most = size.max(*most)).or_insert(size);
        }
        if sizes.iter().map(|(&name, &size)| (name, size)).eq(known()) {
            return false;
        }

        let mut first = 0;
        let place = |topic: &TopicState| {
            (
                topic.name.clone(),
                (topic.clone(), {
                    first += topic.size as usize;
                    first - topic.size as usize
                }),
            )
        };
        let mut old: BTreeMap<String, (TopicState, usize)> = self.topics.iter().map(place).collect();
        let (mut topics, mut former, mut cursors) = (Vec::new(), Vec::new(), Vec::new());
        for (name, size) in sizes {
            let (topic, first) = old.remove(name).unwrap_or_default();
            let mut added = Cursor::default();
            added.joined_at_offset = (topic.size > 0 && self.at > 0.0).then_some(0);
            for place in 0..size {
                let index = (place < topic.size).then_some(first + place as usize);
                cursors.push(index.map_or(added, |index| self.cursors[index]));
                former.push(index);
            }
            topics.push(TopicState { name: name.to_owned(), size, ..topic });
        }
        // A topic that members have left is not worth a look; one that they still ask for was deleted.
        let wanted = |name: &String| {
            let mut subscriptions = observation.members().iter().map(|member| &member.subscription);
            observation.members().is_empty()
                || subscriptions.any(|topics| topics.iter().any(|topics| topics.contains(name)))
        };
        self.deleted.extend(old.into_keys().filter(wanted));
        self.deleted.retain(|name| observation.topic(name).is_none());
        self.deleted.truncate(MOST_DELETED_TOPICS);
        self.ends.rearrange(&former);
        (self.topics, self.cursors) = (topics, cursors);
        true
    }

    /// How long the record at `offset` has been there to read, as of the latest reading.
    pub fn age(&self, index: usize, offset: Offset) -> Secs {
        let cursor = &self.cursors[index];
        let (first_seen, first_end) = cursor.first_seen;
        let age = match cursor.oldest.filter(|&(oldest, _)| oldest <= offset) {
            _ if offset >= cursor.end => 0.0,
            _ if offset >= first_end => self.ends.age(index, offset),
            // The records from before the watch came at today's rate, or at once, but none before the oldest.
            Some((oldest, written)) => {
                let (watched, later, longest) =
                    (self.at - first_seen, (first_end - offset) as f64, first_seen - written);
                let at_this_rate = later * watched / (cursor.last.log_end.unwrap_or(0) - first_end) as f64;
                watched
                    + at_this_rate.min(longest).max(longest * later / (first_end - oldest) as f64).max(0.0)
            }
            None => self.at - first_seen,
        };
        let release =
            cursor.release.filter(|release| (release.offsets.0..release.offsets.1).contains(&offset));
        release.map_or(age, |release| age.min(self.at - release.at))
    }

    /// The first offset from the position on that is younger than `age`.
    pub fn first_younger(&self, index: usize, age: Secs) -> Offset {
        let (mut low, mut high) = (self.cursors[index].position, self.cursors[index].end);
        if self.age(index, low) < age {
            return low;
        }
        while low < high {
            let middle = low.midpoint(high);
            if self.age(index, middle) < age { high = middle } else { low = middle + 1 }
        }
        low
    }

    /// The records that retention deleted before the group committed them.
    pub fn deleted_unread(&self, cursor: &Cursor) -> u64 {
        let marker = u64::from(self.topics[cursor.topic].markers.are_proven());
        if cursor.is_purged {
            0
        } else {
            crate::scaling::lag::deleted_unread(&cursor.last).saturating_sub(marker)
        }
    }

    /// The longest wait in this partition that shows no queue.
    pub fn standing(&self, index: usize) -> Secs {
        self.topics[self.cursors[index].topic].standing.longest(self.at)
    }

    pub fn lag(&self) -> u64 {
        self.cursors.iter().map(Cursor::lag).sum()
    }

    pub fn has_commits(&self) -> bool {
        self.cursors.iter().any(|cursor| cursor.last.commit.offset().is_some())
    }

    /// Every commit was written since then; `None` when one's age is unknown.
    pub fn commits_renewed(&self) -> Option<Time> {
        let committed = self.cursors.iter().filter(|cursor| cursor.last.commit != Commit::Missing);
        committed.map(|cursor| cursor.renewed).min().flatten()
    }

    /// Such as `orders-3`.
    pub fn name(&self, mut index: usize) -> String {
        for topic in &self.topics {
            if index < topic.size as usize {
                return format!("{}-{index}", topic.name);
            }
            index -= topic.size as usize;
        }
        String::new()
    }
}
