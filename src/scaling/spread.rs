//! Which member would hold which partition, at counts of pods that the group does not have yet.

use std::cell::OnceCell;

use super::Replicas;
use super::estimate::Estimate;

/// Up to here every count is tried. Above it they lie 3% apart, so that no search is quadratic.
const EVERY_COUNT_UP_TO: Replicas = 64;
/// A count must lighten the busiest member by this factor to be better than a smaller one.
pub const BETTER: f64 = 0.99;

/// An assignment is unlucky when its busiest member has this many times what dealing in turn would give it.
const UNLUCKY: f64 = 1.5;

pub struct Spread<'a> {
    estimate: &'a Estimate<'a>,
    /// Each partition's place when the heaviest come first.
    ranks: OnceCell<Vec<u32>>,
    is_unlucky: OnceCell<bool>,
}

/// The counts worth trying, from 1 to `most`.
pub fn counts(most: Replicas) -> Vec<Replicas> {
    let next = |&pods: &Replicas| (pods < most).then(|| most.min(pods + 1 + pods / EVERY_COUNT_UP_TO * 2));
    let mut counts: Vec<Replicas> = std::iter::successors(Some(1), next).collect();
    if most > EVERY_COUNT_UP_TO {
        // With even load, only the counts that take a partition off every member help.
        counts.extend((1..=EVERY_COUNT_UP_TO).map(|each| most.div_ceil(each)));
        counts.sort_unstable();
        counts.dedup();
    }
    counts
}

impl<'a> Spread<'a> {
    pub fn new(estimate: &'a Estimate) -> Self {
        Self { estimate, ranks: OnceCell::new(), is_unlucky: OnceCell::new() }
    }

    /// The group's members when the target has `pods`. Another scaler of the group sees the same traffic, so
    /// its workload is expected to be as large.
    pub fn members(&self, pods: Replicas) -> u32 {
        let Estimate { members_per_pod, others, sharers, loads, .. } = self.estimate;
        let theirs = |pods_of: &dyn Fn(&super::Sharer) -> Replicas| {
            sharers
                .iter()
                .filter(|sharer| sharer.replicas > 0)
                .map(pods_of)
                .sum::<u32>()
                .saturating_mul(*members_per_pod)
        };
        let present = theirs(&|sharer| sharer.replicas);
        let others = match present <= *others {
            true => {
                others - present
                    + theirs(&|sharer| {
                        sharer
                            .most
                            .map_or(pods, |most| if most == sharer.replicas { most } else { most.min(pods) })
                    })
            }
            false => *others,
        };
        pods.saturating_mul(*members_per_pod).saturating_add(others).clamp(1, loads.len().max(1) as u32)
    }

    /// The member of each partition. Where the assignor's rule does not fix it, the heaviest are dealt first.
    pub fn owners(&self, pods: Replicas) -> Vec<Option<u32>> {
        let (estimate, members) = (self.estimate, self.members(pods));
        if let Some(owners) = estimate.assignor.owners(estimate.topic_sizes.iter().copied(), members) {
            return owners.map(Some).collect();
        }
        let ranks = self.ranks.get_or_init(|| {
            let weight = |index: usize| {
                estimate.loads[index].share * estimate.rate * estimate.allowed
                    + estimate.loads[index].queue.backlog
                    + estimate.loads[index].share
            };
            let mut order: Vec<usize> = (0..estimate.loads.len()).collect();
            order.sort_by(|&a, &b| weight(b).total_cmp(&weight(a)));
            let mut ranks = vec![0; order.len()];
            order.into_iter().zip(0..).for_each(|(index, rank)| ranks[index] = rank);
            ranks
        });
        let dealt = |members: u32| ranks.iter().map(|rank| Some(rank % members)).collect::<Vec<_>>();
        // Where the heavy ones share a member now, that member will keep them.
        let shares = || estimate.loads.iter().map(|load| load.share);
        let present = estimate.owners.iter().flatten().max().map_or(1, |last| last + 1);
        let is_unlucky = self.is_unlucky.get_or_init(|| {
            estimate.has_all_members
                && busiest(estimate.owners, shares()) > UNLUCKY * busiest(&dealt(present), shares())
        });
        match *is_unlucky && members > present {
            true => ranks.iter().map(|rank| Some(rank / (ranks.len() as u32).div_ceil(members))).collect(),
            false => dealt(members),
        }
    }
}

/// Sums a figure of each partition by the member that holds it.
pub fn by_member(owners: &[Option<u32>], figures: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut sums = vec![0.0; owners.iter().flatten().max().map_or(0, |&last| last as usize + 1)];
    for (owner, figure) in owners.iter().zip(figures) {
        owner.iter().for_each(|&owner| sums[owner as usize] += figure);
    }
    sums
}

/// The largest of those sums.
pub fn busiest(owners: &[Option<u32>], figures: impl IntoIterator<Item = f64>) -> f64 {
    by_member(owners, figures).into_iter().fold(0.0, f64::max)
}
