//! Finds the pod that runs each member of a consumer group. No I/O.
//!
//! Brokers show a member's address, client id and instance id. Each can mislead: NAT and proxies change
//! the address, and an id can hold a pod's name by accident. So only a match that fits one pod counts.

mod names;
mod pod;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;

use crate::scaling::Member;
use names::Names;
pub use pod::{Evidence, PodIdentity};

/// What the caller knows of the pods that it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Candidates {
    /// They run the group, so a member that comes from a node's address belongs to their pod on that node.
    RunTheGroup,
    /// They may run anything. A node's address then proves nothing, even for a pod with `hostNetwork`.
    Any,
}

/// Pods are numbered in the order in which [`PodIndex::new`] was given them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Match {
    Pod {
        pod: usize,
        by: Evidence,
    },
    /// The evidence fits each of these pods.
    Ambiguous(Vec<usize>),
    Unmatched,
}

/// Built once for a set of pods. A group is then matched in time that depends on its members alone.
pub struct PodIndex {
    candidates: Candidates,
    names: Names,
    by_address: HashMap<IpAddr, Vec<usize>>,
    by_node: HashMap<IpAddr, Vec<usize>>,
}

impl PodIndex {
    pub fn new(pods: impl IntoIterator<Item = PodIdentity>, candidates: Candidates) -> Self {
        let (names, by_address, by_node) = Default::default();
        let mut index = Self { candidates, names, by_address, by_node };
        for (number, pod) in pods.into_iter().enumerate().filter(|(_, pod)| !pod.has_ended) {
            for address in pod.own_addresses() {
                index.by_address.entry(address).or_default().push(number);
            }
            for &address in &pod.node_addresses {
                index.by_node.entry(address).or_default().push(number);
            }
            index.names.insert(pod.name, number);
        }
        index
    }

    pub fn match_members(&self, group: &str, members: &[Member]) -> Matching {
        let named = self.names.named_by(group, members);
        let addresses: Vec<_> = members.iter().map(|member| pod::address(&member.host)).collect();

        let mut named_from: HashMap<IpAddr, BTreeSet<usize>> = HashMap::new();
        for (address, named) in addresses.iter().zip(&named) {
            if let (Some(address), Some((pods, _))) = (address, named)
                && let [pod] = pods[..]
            {
                named_from.entry(*address).or_default().insert(pod);
            }
        }
        let find = |(address, named): (Option<IpAddr>, Option<(Vec<usize>, Evidence)>)| {
            let at_address = pods_at(&self.by_address, address);
            // Members of several other pods come from the address of a proxy.
            let is_proxy = address
                .and_then(|address| named_from.get(&address))
                .is_some_and(|pods| pods.len() > 1 && !at_address.iter().any(|pod| pods.contains(pod)));
            self.decide(named, if is_proxy { &[] } else { at_address }, pods_at(&self.by_node, address))
        };
        Matching::new(addresses.into_iter().zip(named).map(find).collect(), members)
    }

    fn decide(
        &self,
        named: Option<(Vec<usize>, Evidence)>,
        at_address: &[usize],
        on_node: &[usize],
    ) -> Match {
        let Some((named, by)) = named else {
            return match (at_address, self.candidates) {
                ([], Candidates::RunTheGroup) => only(on_node.to_vec(), Evidence::NodeAddress),
                _ => only(at_address.to_vec(), Evidence::Address),
            };
        };
        let also_in = |pods: &[usize]| -> Vec<usize> {
            pods.iter().copied().filter(|pod| named.binary_search(pod).is_ok()).collect()
        };
        if !at_address.is_empty() {
            let agreed = also_in(at_address);
            let pods = if agreed.is_empty() { [&named, at_address].concat() } else { agreed };
            return only(pods, Evidence::Address);
        }
        let agreed = also_in(on_node);
        only(if agreed.is_empty() { named } else { agreed }, by)
    }
}

fn pods_at(index: &HashMap<IpAddr, Vec<usize>>, address: Option<IpAddr>) -> &[usize] {
    address.and_then(|address| index.get(&address)).map_or(&[], Vec::as_slice)
}

fn only(mut pods: Vec<usize>, by: Evidence) -> Match {
    pods.sort_unstable();
    match pods[..] {
        [] => Match::Unmatched,
        [pod] => Match::Pod { pod, by },
        _ => Match::Ambiguous(pods),
    }
}

/// What a pod does for a group. It is meaningful only while the group is stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// One of its members holds a partition.
    Working,
    /// It has members, and none holds a partition.
    Idle,
    /// It runs no member: every member of the group was found in another pod.
    Absent,
    /// A member whose pod was not found may be its own.
    Unknown,
}

/// A group's members, each with its pod.
#[derive(Clone, Debug, Default)]
pub struct Matching {
    /// One for each member, in their order.
    pub matches: Vec<Match>,
    members_of: BTreeMap<usize, Vec<usize>>,
    working: BTreeSet<usize>,
    /// Pods that an ambiguous member with partitions may belong to.
    maybe_working: BTreeSet<usize>,
    is_whole: bool,
}

impl Matching {
    fn new(matches: Vec<Match>, members: &[Member]) -> Self {
        let mut matching = Self { is_whole: true, ..Self::default() };
        for (number, (found, member)) in matches.iter().zip(members).enumerate() {
            let works = member.assigned > 0;
            match found {
                Match::Pod { pod, .. } => {
                    matching.members_of.entry(*pod).or_default().push(number);
                    matching.working.extend(works.then_some(pod));
                }
                Match::Ambiguous(pods) if works => matching.maybe_working.extend(pods),
                Match::Ambiguous(_) | Match::Unmatched => {}
            }
            matching.is_whole &= matches!(found, Match::Pod { .. });
        }
        Self { matches, ..matching }
    }

    /// The pods that run a member, in order.
    pub fn pods(&self) -> impl Iterator<Item = usize> {
        self.members_of.keys().copied()
    }

    /// The members that `pod` runs, numbered as [`crate::scaling::Partition::owner`] numbers them.
    pub fn members_of(&self, pod: usize) -> &[usize] {
        self.members_of.get(&pod).map_or(&[], Vec::as_slice)
    }

    pub fn role(&self, pod: usize) -> Role {
        if self.working.contains(&pod) {
            Role::Working
        } else if self.maybe_working.contains(&pod) {
            Role::Unknown
        } else if self.members_of.contains_key(&pod) {
            Role::Idle
        } else if self.is_whole {
            Role::Absent
        } else {
            Role::Unknown
        }
    }
}
