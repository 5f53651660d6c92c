//! Reads the cap off a group's assignments, where the assignor's name does not give it.
//!
//! Of a classic group, brokers show each member's subscription and Streams tasks. Of a KIP-848 group they show
//! only the effect: an assignment that the named assignor would not make for members that subscribe alike.

use std::collections::{BTreeMap, BTreeSet};

use super::{Assignor, GroupState, Observation, Replicas, Topic};

/// The assignor that Kafka Streams reports.
pub const STREAMS: &str = "stream";

/// Partitions that one set of members shares out among itself.
#[derive(Default)]
struct Pool {
    partitions: u32,
    holders: BTreeSet<u32>,
}

/// The pods that the group can occupy, or `None` where the assignor's rule holds.
///
/// The observation must show all members of `pods` pods. `before` is the last answer for the same
/// partitions, which stands when this assignment proves nothing.
pub fn judge(
    observation: &Observation,
    pods: Replicas,
    per_pod: u32,
    before: Option<Replicas>,
) -> Option<Replicas> {
    let Some(membership) = observation.membership.as_ref().filter(|_| shows_everything(observation)) else {
        return before;
    };
    let loads = || membership.members.iter().map(|member| member.assigned);
    let members = membership.members.len() as u32;
    let working = loads().filter(|&load| load > 0).count() as u32;
    let topics = || observation.topics.iter().map(pool_of);

    let assignor = Assignor::named(&membership.assignor);
    if let Some(tasks) = membership.members.iter().map(|member| member.tasks).sum::<Option<u32>>() {
        return Some(tasks.max(1).div_ceil(per_pod));
    }
    let subscriptions: Option<Vec<&Vec<String>>> =
        membership.members.iter().map(|member| member.subscription.as_ref()).collect();
    match subscriptions.filter(|_| assignor != Assignor::Other) {
        Some(all) if all.windows(2).any(|pair| pair[0] != pair[1]) => {
            return Some(by_subscription(observation, &all, assignor, pods).max(working.div_ceil(per_pod)));
        }
        // Members that subscribe alike are believed, whatever their assignor calls itself.
        Some(_) if assignor != Assignor::Range => {
            let largest = topics().map(|topic| topic.partitions).max()?;
            let is_uneven = loads().max()? - loads().min()? > 1;
            let shown = if working < members { working } else { largest.max(working) }.div_ceil(per_pod);
            return if is_uneven {
                Some(shown)
            } else {
                before.filter(|&before| before * per_pod >= working)
            };
        }
        Some(_) => return None,
        None => {}
    }

    let pools: Vec<Pool> = match assignor {
        Assignor::Other => {
            let useful = if membership.assignor == STREAMS { fewest_tasks(observation) } else { working };
            let shown = useful.div_ceil(per_pod);
            return if working < members { Some(shown) } else { before.filter(|&before| before >= shown) };
        }
        Assignor::Range => {
            let pools: Vec<Pool> = topics().collect();
            let spread = |pool: &Pool| pool.holders.len() as u32 == pool.partitions.min(members);
            if pools.iter().all(spread) && pools.iter().any(|pool| pool.holders.len() as u32 == working) {
                return None;
            }
            pools
        }
        Assignor::RoundRobin | Assignor::Sticky => {
            let pools = merge_shared(topics());
            if pools.len() == 1 {
                return None;
            }
            if loads().max()? - loads().min()? <= 1 {
                return before;
            }
            pools
        }
    };

    let mut needed = pools.iter().map(|pool| pool.pods_to_fill(pods)).max()?;
    if pools.iter().all(|pool| pool.is_full()) {
        // Idle members belong to no visible pool, so this is only an upper bound.
        needed = needed.min(before.unwrap_or(needed));
    }
    Some(needed.max(working.div_ceil(per_pod)))
}

/// The pods at which each partition of the fullest subscription has a member to itself.
fn by_subscription(
    observation: &Observation,
    subscriptions: &[&Vec<String>],
    assignor: Assignor,
    pods: Replicas,
) -> Replicas {
    let subscribers = |topic: &Topic| Pool {
        partitions: topic.partitions.len() as u32,
        holders: (0..)
            .zip(subscriptions)
            .filter(|(_, topics)| topics.contains(&topic.name))
            .map(|(member, _)| member)
            .collect(),
    };
    let topics = observation.topics.iter().map(subscribers);
    let pools = if assignor == Assignor::Range { topics.collect() } else { merge_shared(topics) };
    let pods_to_fill = |pool: &Pool| {
        (u64::from(pool.partitions) * u64::from(pods)).div_ceil(pool.holders.len().max(1) as u64)
    };
    pools.iter().map(pods_to_fill).max().unwrap_or(1).min(observation.partition_total().into()) as Replicas
}

/// No partition is between owners, and no member works on a topic that is not observed.
fn shows_everything(observation: &Observation) -> bool {
    observation.state() == Some(GroupState::Stable)
        && observation.partitions().all(|partition| partition.owner.is_some())
        && observation.members().iter().map(|m| m.assigned).sum::<u32>() == observation.partition_total()
}

impl Pool {
    fn is_full(&self) -> bool {
        self.holders.len() as u32 >= self.partitions
    }

    /// The pods at which each of the pool's partitions has a member to itself.
    fn pods_to_fill(&self, pods: Replicas) -> Replicas {
        let holders = (self.holders.len() as u32).max(1);
        if self.is_full() {
            self.partitions.div_ceil(holders.div_ceil(pods.max(1)))
        } else {
            (u64::from(self.partitions) * u64::from(pods)).div_ceil(u64::from(holders)) as Replicas
        }
    }
}

fn pool_of(topic: &Topic) -> Pool {
    let holders = topic.partitions.iter().filter_map(|partition| partition.owner).collect();
    Pool { partitions: topic.partitions.len() as u32, holders }
}

/// Joins the topics that have a holder in common.
fn merge_shared(topics: impl Iterator<Item = Pool>) -> Vec<Pool> {
    let mut pools: Vec<Pool> = Vec::new();
    for mut topic in topics {
        let shared: Vec<Pool> =
            pools.extract_if(.., |pool| !pool.holders.is_disjoint(&topic.holders)).collect();
        for mut pool in shared {
            topic.partitions += pool.partitions;
            topic.holders.append(&mut pool.holders);
        }
        pools.push(topic);
    }
    pools
}

/// A task reads one partition number, so a member that holds several numbers has that many tasks, and
/// members that are idle beside it are only warming up their state.
fn fewest_tasks(observation: &Observation) -> u32 {
    let mut numbers: BTreeMap<u32, BTreeSet<usize>> = BTreeMap::new();
    for topic in &observation.topics {
        for (number, partition) in topic.partitions.iter().enumerate() {
            if let Some(owner) = partition.owner {
                numbers.entry(owner).or_default().insert(number);
            }
        }
    }
    numbers.values().map(|held| held.len() as u32).sum()
}
