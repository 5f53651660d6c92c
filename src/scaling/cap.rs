//! The most pods that a group can keep busy.
//!
//! A partition has one owner, so the partition total is the upper bound. Three things lower it: `range`
//! hands out each topic from the first member on, one pod may run several members, and some groups are
//! seen to leave members idle (see [`super::occupancy`]). Workloads that share a group divide its cap.

use super::{Assignor, Observation, Proposal, Reason, Replicas, Sharer, Target, count, occupancy};

/// What the cap depends on.
pub struct Shape<'a> {
    pub partitions: u32,
    pub largest_topic: u32,
    /// Empty until the group has been seen with members.
    pub assignor: &'a str,
    pub members_per_pod: u32,
    /// The pods that the assignments showed the group can occupy, where the assignor's name does not tell.
    pub occupied: Option<Replicas>,
}

/// The cap of a group that nothing else limits.
pub fn partition_total(partitions: u32) -> Proposal {
    let message = format!("the group has only {}", count(partitions, "partition"));
    Proposal::new(partitions, Reason::PartitionCap, message)
}

fn members(shape: &Shape) -> u32 {
    if Assignor::named(shape.assignor) == Assignor::Range { shape.largest_topic } else { shape.partitions }
        .max(1)
}

/// At least 1 and at most the partition total.
pub fn pods(shape: &Shape) -> Replicas {
    shape.occupied.unwrap_or(members(shape).div_ceil(shape.members_per_pod)).clamp(1, shape.partitions.max(1))
}

/// The same with its reason. Below the total, the sentence says what would raise it.
pub fn cap(shape: &Shape) -> Proposal {
    let (total, members, pods) = (shape.partitions.max(1), members(shape), pods(shape));
    let partitions = count(shape.partitions, "partition");
    if pods == total {
        return partition_total(total);
    }

    let mut causes = Vec::new();
    if shape.occupied.is_some() {
        causes.push(match shape.assignor {
            occupancy::STREAMS => "Kafka Streams has no more tasks (more input partitions would add some)",
            name if Assignor::named(name) == Assignor::Other => {
                "its assignor leaves further members idle (another assignor may not)"
            }
            _ if pods == shape.largest_topic.div_ceil(shape.members_per_pod) => {
                "only the largest topic keeps members busy, as when they subscribe to different topics or the \
                 assignor starts anew for each (more partitions there would allow more)"
            }
            _ => "its members subscribe to different topics (more partitions in the busiest would allow more)",
        }.to_owned());
    } else {
        if members < total {
            causes.push(format!(
                "the range assignor uses no more members than the largest topic has partitions \
                 (cooperative-sticky, roundrobin or uniform would allow {})",
                total.div_ceil(shape.members_per_pod)
            ));
        }
        if shape.members_per_pod > 1 {
            causes.push(format!(
                "each pod runs {} members (one in each would allow {members})",
                shape.members_per_pod
            ));
        }
    }
    let message = format!("{partitions} can occupy only {}: {}", count(pods, "pod"), causes.join(", and "));
    Proposal::new(pods, Reason::GroupCap, message)
}

/// The target's part of a cap that it shares evenly, where the others can use theirs. `sharing_pods` are
/// those of the others that are really in the group.
pub fn share(cap: Replicas, sharers: &[Sharer], sharing_pods: Replicas) -> Replicas {
    let mut running: Vec<&Sharer> =
        sharers.iter().filter(|sharer| sharer.replicas > 0 && sharing_pods > 0).collect();
    running.sort_by_key(|sharer| sharer.most.unwrap_or(Replicas::MAX));
    let mut left = cap;
    for (place, sharer) in running.iter().enumerate() {
        let among = (running.len() - place + 1) as u32;
        let even = if sharer.is_older { left.div_ceil(among) } else { left / among };
        // One that scales nothing keeps what it has.
        let is_fixed = sharer.most == Some(sharer.replicas);
        left -=
            if is_fixed { sharer.replicas.min(sharing_pods) } else { even.min(sharer.most.unwrap_or(even)) }
                .min(left);
    }
    left.max(1)
}

/// The same with its reason. `pods_in_group` are those of all workloads, going by the members.
pub fn shared(cap: &Proposal, target: &Target, pods_in_group: Replicas) -> Proposal {
    let own = share(cap.replicas, &target.sharers, target.sharing_pods(pods_in_group));
    if own >= cap.replicas {
        return cap.clone();
    }
    let names: Vec<&str> = target
        .sharers
        .iter()
        .filter(|sharer| sharer.replicas > 0)
        .map(|sharer| sharer.name.as_str())
        .collect();
    let message = format!(
        "{}, and shares them with {}, which leaves {} for this workload",
        cap.why.message,
        names.join(" and "),
        count(own, "pod")
    );
    Proposal::new(own, Reason::SharedGroup, message)
}

/// How many members can work, judged from one look at a group whose pods are unknown.
pub fn useful_members(observation: &Observation) -> Proposal {
    let members = observation.members().len() as u32;
    let mut proposal = cap(&Shape {
        partitions: observation.partition_total(),
        largest_topic: observation.topics.iter().map(|t| t.partitions.len() as u32).max().unwrap_or(0),
        assignor: observation.membership.as_ref().map_or("", |membership| &membership.assignor),
        members_per_pod: 1,
        occupied: occupancy::judge(observation, members, 1, None),
    });
    proposal.why.message = proposal.why.message.replacen(" pod", " consumer", 1);
    proposal
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cap_of(topics: &[u32], assignor: &str, members_per_pod: u32) -> Proposal {
        let largest_topic = topics.iter().copied().max().unwrap_or(0);
        cap(&Shape {
            partitions: topics.iter().sum(),
            largest_topic,
            assignor,
            members_per_pod,
            occupied: None,
        })
    }

    #[test]
    fn the_cap_is_the_partition_total_across_topics() {
        for assignor in ["", "roundrobin", "sticky", "cooperative-sticky", "uniform", "custom"] {
            let cap = cap_of(&[2, 2, 2], assignor, 1);
            assert_eq!((cap.replicas, cap.why.message.as_str()), (6, "the group has only 6 partitions"));
        }
    }

    #[test]
    fn range_stops_at_the_largest_topic_and_says_what_would_allow_more() {
        let cap = cap_of(&[2, 2, 2], "range", 1);
        assert_eq!((cap.replicas, cap.why.reason), (2, Reason::GroupCap));
        assert!(cap.why.message.contains("would allow 6"), "{}", cap.why.message);
    }

    #[test]
    fn several_members_in_a_pod_divide_the_cap_rounding_up() {
        assert_eq!(cap_of(&[24], "range", 4).replicas, 6);
        assert_eq!(cap_of(&[25], "range", 4).replicas, 7);
        assert_eq!(cap_of(&[2], "range", 4).replicas, 1);
    }
}
