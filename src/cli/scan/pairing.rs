//! Finds the workloads that run each group: by its members, and failing that by hints.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::inventory::Inventory;
use crate::matching::{Candidates, Evidence, Match, Matching, PodIndex, Role};
use crate::scaling::{Observation, count};

/// A group, and the pods of one workload that run it.
pub struct Pairing {
    pub group: usize,
    pub workload: usize,
    /// What named the workload, where no member did.
    pub hint: Option<&'static str>,
    pub evidence: BTreeSet<Evidence>,
    /// For each of the workload's pods, its role and the number of its members.
    pub pods: Vec<(Role, u32)>,
    /// The other workloads that run members.
    pub sharers: Vec<usize>,
    /// The members whose pod was not found.
    pub strays: usize,
}

/// A group for which no workload was found.
pub struct Unpaired {
    pub group: usize,
    pub reason: String,
    pub candidates: Vec<usize>,
}

/// Each group's members among all pods.
pub fn match_members(inventory: &Inventory, groups: &[Observation]) -> Vec<Matching> {
    let index = PodIndex::new(inventory.pods.iter().map(|pod| pod.identity.clone()), Candidates::Any);
    groups.iter().map(|group| index.match_members(&group.group, group.members())).collect()
}

pub fn workloads_of(inventory: &Inventory, matching: &Matching) -> BTreeSet<usize> {
    matching.pods().map(|pod| inventory.pods[pod].workload).collect()
}

pub fn pair(
    inventory: &Inventory,
    groups: &[Observation],
    matchings: &[Matching],
) -> (Vec<Pairing>, Vec<Unpaired>) {
    let seen: Vec<_> = matchings.iter().map(|matching| workloads_of(inventory, matching)).collect();
    let named = Named::new(inventory, &seen);
    let proxies = named.proxies(groups, &seen);
    let (mut pairings, mut unpaired) = (Vec::new(), Vec::new());
    for (number, (group, matching)) in groups.iter().zip(matchings).enumerate() {
        let workloads: Vec<usize> = seen[number].difference(&proxies).copied().collect();
        for &workload in &workloads {
            let pods = inventory.workloads[workload].pods.iter().copied();
            let sharers = workloads.iter().copied().filter(|&other| other != workload).collect();
            pairings.push(Pairing { sharers, ..Pairing::new(number, workload, matching, pods) });
        }
        if workloads.is_empty() {
            match named.pair(inventory, number, group, matching) {
                Ok(pairing) => pairings.push(pairing),
                Err((reason, candidates)) => unpaired.push(Unpaired { group: number, reason, candidates }),
            }
        }
    }
    (pairings, unpaired)
}

impl Pairing {
    /// `pods` are the workload's, as `matching` numbers them.
    fn new(
        group: usize,
        workload: usize,
        matching: &Matching,
        pods: impl Iterator<Item = usize> + Clone,
    ) -> Self {
        let own = pods.clone().flat_map(|pod| matching.members_of(pod));
        let how = |found: &Match| if let Match::Pod { by, .. } = found { Some(*by) } else { None };
        Self {
            group,
            workload,
            hint: None,
            evidence: own.filter_map(|&member| how(&matching.matches[member])).collect(),
            pods: pods.map(|pod| (matching.role(pod), matching.members_of(pod).len() as u32)).collect(),
            sharers: Vec::new(),
            strays: matching.matches.iter().filter(|found| how(found).is_none()).count(),
        }
    }
}

/// The workloads that name each group.
struct Named<'a> {
    by_autoscaler: HashMap<&'a str, BTreeSet<usize>>,
    by_environment: HashMap<&'a str, BTreeSet<usize>>,
}

impl<'a> Named<'a> {
    fn new(inventory: &'a Inventory, seen: &[BTreeSet<usize>]) -> Self {
        let visible: BTreeSet<&usize> = seen.iter().flatten().collect();
        let mut named = Self { by_autoscaler: HashMap::new(), by_environment: HashMap::new() };
        // The brokers can tell a visible workload's members, so a group that shows none is not its own.
        for (number, workload) in
            inventory.workloads.iter().enumerate().filter(|(number, _)| !visible.contains(number))
        {
            for group in workload.autoscalers.iter().flat_map(|autoscaler| &autoscaler.groups) {
                named.by_autoscaler.entry(group).or_default().insert(number);
            }
            for group in &workload.hints.groups {
                named.by_environment.entry(group).or_default().insert(number);
            }
        }
        named
    }

    fn of(&self, group: &str) -> Option<(&'static str, &BTreeSet<usize>)> {
        (self.by_autoscaler.get(group).map(|workloads| ("autoscaler", workloads)))
            .or_else(|| self.by_environment.get(group).map(|workloads| ("environment", workloads)))
    }

    /// Workloads at whose addresses the members of several others appear.
    fn proxies(&self, groups: &[Observation], seen: &[BTreeSet<usize>]) -> BTreeSet<usize> {
        let mut behind = BTreeMap::<usize, BTreeSet<usize>>::new();
        for (group, workloads) in groups.iter().zip(seen) {
            let Some((_, owners)) = self.of(&group.group).filter(|(_, owners)| owners.len() == 1) else {
                continue;
            };
            workloads.iter().for_each(|&workload| behind.entry(workload).or_default().extend(owners));
        }
        behind.into_iter().filter(|(_, owners)| owners.len() > 1).map(|(workload, _)| workload).collect()
    }

    /// For a group none of whose members was found. The error is the reason and the candidates.
    fn pair(
        &self,
        inventory: &Inventory,
        number: usize,
        group: &Observation,
        matching: &Matching,
    ) -> Result<Pairing, (String, Vec<usize>)> {
        let members = group.members();
        let Some((hint, workloads)) = self.of(&group.group) else {
            return Err(unnamed(inventory, group, matching));
        };
        let candidates = Vec::from_iter(workloads.iter().copied());
        let [workload] = candidates[..] else {
            return Err((
                format!("no member was found in a pod, and the {hint} of several workloads names it"),
                candidates,
            ));
        };
        let pods = &inventory.workloads[workload].pods;
        // Each pod of a workload runs as many members as the next.
        if !members.len().is_multiple_of(pods.len()) || members.is_empty() != pods.is_empty() {
            let [members, pods] =
                [(members.len(), "member"), (pods.len(), "pod")].map(|(n, noun)| count(n as u64, noun));
            return Err((
                format!("it has {members}, but the workload whose {hint} names it has {pods}"),
                candidates,
            ));
        }
        let index = PodIndex::new(
            pods.iter().map(|&pod| inventory.pods[pod].identity.clone()),
            Candidates::RunTheGroup,
        );
        let matching = index.match_members(&group.group, members);
        Ok(Pairing { hint: Some(hint), ..Pairing::new(number, workload, &matching, 0..pods.len()) })
    }
}

fn unnamed(inventory: &Inventory, group: &Observation, matching: &Matching) -> (String, Vec<usize>) {
    let fitting = matching
        .matches
        .iter()
        .flat_map(|found| if let Match::Ambiguous(pods) = found { &pods[..] } else { &[] });
    let candidates: BTreeSet<usize> = fitting.map(|&pod| inventory.pods[pod].workload).collect();
    let reason = match group.members().first() {
        None => "it has no members".into(),
        Some(_) if !candidates.is_empty() => "its members' addresses and ids fit several pods".into(),
        Some(member) => format!(
            "no pod has the address or the name of any of its members, such as {} at {}",
            member.client_id,
            member.host.trim_start_matches('/')
        ),
    };
    (reason, candidates.into_iter().collect())
}
