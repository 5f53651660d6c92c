//! Kafka's assignors.
//!
//! Kept apart from the decision's own idea of them, so that a mistake there shows in a simulation.

use super::Workload;
use crate::scaling::Assignor;

/// The member that gets each partition. `previous` has the owners that are still in the group.
pub fn assign(workload: &Workload, members: usize, previous: &[Option<usize>]) -> Vec<usize> {
    let total = previous.len();
    let quota = |member: usize, total: usize| total / members + usize::from(member < total % members);
    match workload.assignor {
        Assignor::Range => {
            let runs = |&size: &u32| {
                (0..members.min(size as usize))
                    .flat_map(move |member| std::iter::repeat_n(member, quota(member, size as usize)))
            };
            workload.topic_sizes().iter().flat_map(runs).collect()
        }
        Assignor::RoundRobin => (0..total).map(|partition| partition % members).collect(),
        Assignor::Sticky | Assignor::Other => {
            let mut room: Vec<usize> = (0..members).map(|member| quota(member, total)).collect();
            let mut take =
                |member: usize| room[member].checked_sub(1).map(|left| room[member] = left).is_some();
            let kept: Vec<_> = previous.iter().map(|owner| owner.filter(|&member| take(member))).collect();
            let mut turns = (0..members).cycle();
            kept.into_iter()
                .filter_map(|owner| owner.or_else(|| turns.find(|&member| take(member))))
                .collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_assignor_deals_as_kafka_does() {
        let assign = |assignor, members, previous: &[Option<usize>]| {
            assign(
                &Workload { assignor, partitions: previous.len() as u32, ..Workload::default() },
                members,
                previous,
            )
        };
        assert_eq!(assign(Assignor::Range, 3, &[None; 7]), [0, 0, 0, 1, 1, 2, 2]);
        assert_eq!(assign(Assignor::RoundRobin, 3, &[None; 7]), [0, 1, 2, 0, 1, 2, 0]);
        assert_eq!(assign(Assignor::Sticky, 3, &[0, 1, 0, 1, 0, 1].map(Some)), [0, 1, 0, 1, 2, 2]);
    }

    #[test]
    fn range_deals_each_topic_from_the_first_member_on() {
        let workload = Workload { partitions: 5, topics: vec![3, 2], ..Workload::default() };
        assert_eq!(assign(&workload, 4, &[None; 5]), [0, 1, 2, 0, 1]);
    }
}
