//! Judges one workload from the groups that it runs.

use std::cmp::Reverse;

use super::findings::Finding;
use super::inventory::Inventory;
use super::pairing::Pairing;
use crate::cli::brokers::delay;
use crate::matching::Role;
use crate::scaling::{GroupState, Observation, count, useful_members};

/// One of the workload's groups.
struct Share<'a> {
    pairing: &'a Pairing,
    group: &'a Observation,
}

impl Share<'_> {
    /// Assignments mean nothing in a rebalance.
    fn is_settled(&self) -> bool {
        self.group.state() == Some(GroupState::Stable) || self.pairing.pods.is_empty()
    }

    fn members_per_pod(&self) -> u32 {
        let pods = &self.pairing.pods;
        match self.pairing.hint {
            Some(_) => self.group.members().len().checked_div(pods.len()).unwrap_or(1) as u32,
            None => pods.iter().map(|&(_, members)| members).max().unwrap_or(1).max(1),
        }
    }

    fn cap(&self) -> Option<(u32, String)> {
        let is_whole = self.group.problem.is_none() && !self.group.topics.is_empty();
        let (useful, per_pod) = (is_whole.then(|| useful_members(self.group))?, self.members_per_pod());
        let each = if per_pod > 1 { format!(", and each pod runs {per_pod} members") } else { String::new() };
        Some((useful.replicas.div_ceil(per_pod), useful.why.message + &each))
    }

    /// As in Kafka's tool, a partition without a commit adds none.
    fn lag(&self) -> Option<u64> {
        let lags =
            self.group.partitions().filter_map(|it| Some(it.log_end?.saturating_sub(it.commit.offset()?)));
        lags.reduce(u64::saturating_add).filter(|_| self.group.problem.is_none())
    }

    fn notes(&self, inventory: &Inventory) -> impl Iterator<Item = String> {
        let Self { pairing, group } = self;
        let name = &group.group;
        let sharers = pairing.sharers.iter().map(|&other| inventory.workloads[other].name.to_string());
        let notes = [
            group.problem.as_ref().map(|problem| format!("Group {name} was not read whole: {}", problem.message)),
            (!self.is_settled()).then(|| format!("Group {name} is rebalancing, so its idle pods are unknown: scan again")),
            (!pairing.sharers.is_empty())
                .then(|| format!("Group {name} and its cap are shared with {}", Vec::from_iter(sharers).join(", "))),
            pairing.hint.map(|hint| format!("No member of group {name} was found by its address or ids; only the workload's {hint} names the group")),
            (pairing.hint.is_none() && pairing.strays > 0)
                .then(|| format!("No pod was found for {} of group {name}", count(pairing.strays as u64, "member"))),
        ];
        notes.into_iter().flatten()
    }
}

/// `pairings` are all of one workload's, and at least one.
pub fn assess(inventory: &Inventory, groups: &[Observation], pairings: &[Pairing]) -> Finding {
    let workload = &inventory.workloads[pairings[0].workload];
    let mut shares: Vec<_> =
        pairings.iter().map(|pairing| Share { pairing, group: &groups[pairing.group] }).collect();
    shares.sort_by_cached_key(|share| Reverse(share.cap().map(|(cap, _)| cap)));
    let (main, is_settled) = (&shares[0], shares.iter().all(Share::is_settled));
    let mut notes: Vec<String> = shares.iter().flat_map(|share| share.notes(inventory)).collect();

    // A pod that works for any of its groups is not idle.
    let roles = |index: usize| shares.iter().map(move |share| share.pairing.pods[index].0);
    let pods = || workload.pods.iter().map(|&pod| &inventory.pods[pod]).enumerate().filter(|_| is_settled);
    let is_absent = |index| roles(index).all(|role| role == Role::Absent);
    let is_idle =
        |index| !is_absent(index) && roles(index).all(|role| matches!(role, Role::Idle | Role::Absent));
    let mut idle: Vec<_> = pods().filter(|&(index, _)| is_idle(index)).map(|(_, pod)| pod).collect();
    idle.sort_by_key(|pod| &pod.identity.name);
    let absent = pods().filter(|&(index, _)| is_absent(index)).count() as u64;
    if absent > 0 {
        notes.push(format!(
            "No member runs in {}, which may be starting or failing; those do not count as idle",
            count(absent, "pod")
        ));
    }
    // Each pod that works has a member that does, so the rest are idle even where they cannot be named.
    let mut unnamed = 0;
    if is_settled && shares.iter().all(|share| share.pairing.hint.is_some()) {
        let working =
            shares.iter().flat_map(|share| share.group.members()).filter(|member| member.assigned > 0);
        unnamed = workload.pods.len().saturating_sub(working.count() + idle.len());
    }
    let smallest = pods().map(|(_, pod)| pod.requests).min().unwrap_or_default();

    let caps: Option<Vec<_>> = shares.iter().map(Share::cap).collect();
    let (cap, cap_message) = caps.map(|mut caps| caps.swap_remove(0)).unzip();
    let hints = shares.iter().filter_map(|share| share.pairing.hint).map(String::from);
    let evidence = shares.iter().flat_map(|share| &share.pairing.evidence).map(ToString::to_string);
    let delays: Option<Vec<_>> = shares.iter().map(|share| delay(share.group)).collect();
    let is_alone = shares.len() == 1
        && main.pairing.sharers.is_empty()
        && (main.pairing.strays == 0 || main.pairing.hint.is_some());
    Finding {
        workload: workload.name.clone(),
        groups: shares.iter().map(|share| share.group.group.clone()).collect(),
        matched_by: hints.chain(evidence).collect(),
        pods: workload.pods.len() as u32,
        partitions: cap.map(|_| main.group.partition_total()),
        cap,
        cap_message,
        idle: is_settled.then_some((idle.len() + unnamed) as u32),
        idle_requests: idle
            .iter()
            .map(|pod| pod.requests)
            .chain(std::iter::repeat_n(smallest, unnamed))
            .sum(),
        idle_pods: idle.iter().map(|pod| pod.identity.name.clone()).collect(),
        lag: shares.iter().map(Share::lag).sum(),
        delay_seconds: delays
            .and_then(|delays| delays.into_iter().max())
            .map(|delay| delay.as_secs_f64().round()),
        autoscalers: workload.autoscalers.clone(),
        sees_autoscalers: inventory.sees_autoscalers,
        notes,
        replay: None,
        members_per_pod: main.members_per_pod(),
        only_group: is_alone.then_some(main.pairing.group),
        brokers: workload.hints.brokers.clone(),
    }
}
