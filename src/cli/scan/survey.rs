//! From the groups and the pods that were read to a finding for each workload.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use super::assess::assess;
use super::findings::{Finding, Leftover, Scan, Total};
use super::inventory::Inventory;
use super::pairing::{match_members, pair, workloads_of};
use crate::api::timestamp;
use crate::cli::brokers::still_read;
use crate::clock;
use crate::matching::Matching;
use crate::scaling::{Observation, Reading};

pub struct Survey {
    pub groups: Vec<Observation>,
    /// One for each of `groups`.
    matchings: Vec<Matching>,
    /// Each group that could not be read, and why.
    unread: Vec<(String, String)>,
}

impl Survey {
    pub fn new(inventory: &Inventory, readings: Vec<(String, Reading)>) -> Self {
        let (mut groups, mut unread) = (Vec::new(), Vec::new());
        for (name, reading) in readings {
            match reading {
                Ok(group) if group.membership.is_some() => groups.push(still_read(&group)),
                Ok(_) => unread.push((name, "the brokers do not show its members".into())),
                Err(problem) => unread.push((name, problem.message)),
            }
        }
        Self { matchings: match_members(inventory, &groups), groups, unread }
    }

    /// The workloads whose ConfigMaps are worth reading: while a group's members are missing, those in
    /// which no member was found. With `found_too`, the others as well.
    pub fn needing_hints(&self, inventory: &Inventory, found_too: bool) -> Vec<usize> {
        let found: BTreeSet<usize> =
            self.matchings.iter().flat_map(|it| workloads_of(inventory, it)).collect();
        let is_missing = |it: &Matching| !it.matches.is_empty() && it.pods().next().is_none();
        let any_missing = self.matchings.iter().any(is_missing);
        (0..inventory.workloads.len())
            .filter(|it| if found.contains(it) { found_too } else { any_missing })
            .collect()
    }

    pub fn scan(&self, inventory: &Inventory, place: String, late_after: Duration) -> Scan {
        let (mut pairings, unpaired) = pair(inventory, &self.groups, &self.matchings);
        pairings.sort_by_key(|pairing| pairing.workload);
        let by_workload = pairings.chunk_by(|a, b| a.workload == b.workload);
        let workloads: Vec<_> =
            by_workload.map(|pairings| assess(inventory, &self.groups, pairings)).collect();

        let unpaired = unpaired.into_iter().map(|it| Leftover {
            group: self.groups[it.group].group.clone(),
            members: Some(self.groups[it.group].members().len()),
            reason: it.reason,
            candidates: it
                .candidates
                .iter()
                .map(|&workload| inventory.workloads[workload].name.clone())
                .collect(),
        });
        let unread = self.unread.iter().cloned();
        let unread =
            unread.map(|(group, reason)| Leftover { group, members: None, reason, candidates: Vec::new() });
        let (unmatched, ambiguous) =
            unread.chain(unpaired).partition(|leftover| leftover.candidates.is_empty());
        Scan {
            time: timestamp(clock::now()),
            place,
            late_after_seconds: late_after.as_secs(),
            total: Total::of(&workloads),
            workloads,
            ambiguous,
            unmatched,
            warnings: inventory.warnings.clone(),
        }
    }
}

/// The most wasteful first: by the requests of their idle pods, then by their number, then by the saving.
pub fn rank(findings: &mut [Finding]) {
    findings.sort_by_cached_key(|finding| {
        let saved = finding.replay.as_ref().map_or(0, |replay| (replay.saved_pod_hours * 3600.0) as u64);
        (
            Reverse((finding.idle_requests, finding.idle, saved)),
            finding.workload.namespace.clone(),
            finding.workload.name.clone(),
        )
    });
}
