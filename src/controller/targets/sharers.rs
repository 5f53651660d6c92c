//! Scalers that run the same group on different workloads, as blue and green Deployments do.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use k8s_openapi::jiff::Timestamp;
use tokio::sync::Notify;

use super::key::TargetKey;
use crate::controller::api_server::Name;
use crate::controller::connections::Brokers;
use crate::lock::lock;
use crate::scaling::{Replicas, Sharer};

/// More workloads than this in one group are not told apart.
const MOST: usize = 64;

/// By group id.
#[derive(Default)]
pub struct Sharers(Mutex<HashMap<String, Vec<Entry>>>);

/// One scaler's part in a group.
#[derive(Clone, PartialEq)]
pub struct Stake {
    pub brokers: Arc<Brokers>,
    pub target: TargetKey,
    pub replicas: Replicas,
    pub max_replicas: Option<Replicas>,
    /// Whether it writes to its target.
    pub is_in_charge: bool,
    /// Anyone can name another namespace's group. Only a scaler whose own credentials read it counts there.
    pub has_read: bool,
}

struct Entry {
    /// Tells scalers apart, too.
    task: Arc<Notify>,
    seniority: (Option<Timestamp>, Name),
    stake: Stake,
}

/// A scaler's place among [`Sharers`]. Dropping it gives the place up.
pub struct Share {
    sharers: Arc<Sharers>,
    group: String,
    seniority: (Option<Timestamp>, Name),
    task: Arc<Notify>,
}

impl Sharers {
    /// `task` is notified when another scaler's stake in the group changes.
    pub fn join(
        self: &Arc<Self>,
        group: &str,
        created: Option<Timestamp>,
        scaler: &Name,
        task: &Arc<Notify>,
    ) -> Share {
        Share {
            sharers: self.clone(),
            group: group.into(),
            seniority: (created, scaler.clone()),
            task: task.clone(),
        }
    }
}

impl Share {
    pub fn group(&self) -> &str {
        &self.group
    }

    /// Records this scaler's stake, or that it has none, and returns the other workloads of its group.
    pub fn update(&self, stake: Option<Stake>) -> Vec<Sharer> {
        let mut groups = lock(&self.sharers.0);
        let entries = groups.entry(self.group.clone()).or_default();
        let ours = entries.iter().position(|entry| Arc::ptr_eq(&entry.task, &self.task));
        let before = ours.map(|index| entries.swap_remove(index).stake);
        if before != stake {
            let is_concerned =
                |it: &&Entry| before.iter().chain(&stake).any(|our| our.same_cluster(&it.stake));
            entries.iter().filter(is_concerned).for_each(|entry| entry.task.notify_one());
        }
        let others = stake.as_ref().map_or_else(Vec::new, |stake| self.others(stake, entries));
        entries.extend(stake.map(|stake| Entry {
            task: self.task.clone(),
            seniority: self.seniority.clone(),
            stake,
        }));
        if entries.is_empty() {
            groups.remove(&self.group);
        }
        others
    }

    fn others(&self, ours: &Stake, entries: &[Entry]) -> Vec<Sharer> {
        let is_near = |stake: &Stake| stake.target.name.0 == ours.target.name.0;
        let counts =
            |it: &Stake| it.target != ours.target && (is_near(it) || it.has_read) && it.same_cluster(ours);
        let mut others: Vec<_> = entries.iter().filter(|entry| counts(&entry.stake)).collect();
        // Of several scalers of one workload, the one that writes to it speaks for it.
        others.sort_by_key(|entry| (&entry.stake.target, !entry.stake.is_in_charge, &entry.seniority));
        others.dedup_by_key(|entry| &entry.stake.target);
        let sharer = |Entry { stake, seniority, .. }: &Entry| Sharer {
            name: if is_near(stake) {
                stake.target.to_string()
            } else {
                "a workload in another namespace".into()
            },
            replicas: stake.replicas,
            most: if stake.is_in_charge { stake.max_replicas } else { Some(stake.replicas) },
            is_older: *seniority < self.seniority,
        };
        others.into_iter().take(MOST).map(sharer).collect()
    }
}

impl Stake {
    fn same_cluster(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|stake| &stake.brokers.kafka.bootstrap_servers);
        ours.iter().any(|our| theirs.iter().any(|their| our.eq_ignore_ascii_case(their)))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.update(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Kafka;

    fn stake(namespace: &str, target: &str, servers: &str) -> Stake {
        let kafka =
            Kafka { bootstrap_servers: servers.split(',').map(Into::into).collect(), ..Kafka::default() };
        Stake {
            brokers: Arc::new(Brokers { kafka, namespace: namespace.into(), is_cluster_wide: false }),
            target: TargetKey::new((namespace.into(), target.into()), "apps/v1", "Deployment"),
            replicas: 2,
            max_replicas: Some(9),
            is_in_charge: true,
            has_read: true,
        }
    }

    #[test]
    fn another_workload_on_the_same_brokers_counts_once_and_is_named_only_within_its_namespace() {
        let sharers = Arc::new(Sharers::default());
        let join = |name: &str, stake: Stake| {
            let share = sharers.join("g", None, &(stake.target.name.0.clone(), name.into()), &Arc::default());
            share.update(Some(stake));
            share
        };
        let blue = join("blue", stake("shop", "blue", "a:1,b:1"));
        let others = [
            join("twin", stake("shop", "blue", "a:1")),
            join("elsewhere", stake("shop", "copy", "c:1")),
            join("a-observer", Stake { is_in_charge: false, ..stake("shop", "green", "a:1") }),
            join("green", stake("shop", "green", "B:1")),
            join("far", Stake { is_in_charge: false, ..stake("audit", "far", "a:1") }),
            join("stranger", Stake { has_read: false, ..stake("other", "stranger", "a:1") }),
        ];
        let seen = || blue.update(Some(stake("shop", "blue", "a:1,b:1")));
        let sharer = |name: &str, most, is_older| Sharer {
            name: name.into(),
            replicas: 2,
            most: Some(most),
            is_older,
        };
        assert_eq!(
            seen(),
            [sharer("a workload in another namespace", 2, true), sharer("Deployment green", 9, false)]
        );
        drop(others);
        assert_eq!(seen(), []);
    }
}
