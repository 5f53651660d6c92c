//! Learns how many members each pod adds to a group.
//!
//! Members over pods is wrong whenever the two are out of step: a ready pod may not have joined yet, a
//! deleted pod's members stay until their session times out, and a canary is no pod of the target.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{GroupState, Observation, Replicas, Target, Time};

/// Longer than the default session timeout, and than a ready pod should need to join.
const SETTLE: Duration = Duration::from_secs(60);
/// The longest session timeout that brokers allow by default, which static members may use.
const STATIC_LINGER: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Debug, Default)]
pub struct PerPod {
    known: Option<u32>,
    restored: bool,
    /// The members and the pod template that `known` was counted on.
    counted: Option<(u32, u64)>,
    /// The target's replicas, pods and ready pods at the last observation, and those of its sharers.
    sizes: Option<[Replicas; 4]>,
    departure: Option<Time>,
    /// Members and pods, and since when both have stood still.
    steady: Option<(u32, Replicas, Time)>,
}

impl PerPod {
    pub fn restore(known: Option<u32>) -> Self {
        Self { known, restored: true, ..Self::default() }
    }

    pub fn known(&self) -> Option<u32> {
        self.known
    }

    /// Returns whether the group's members are all there, and no former pod's.
    pub fn observe(&mut self, observation: &Observation, target: &Target) -> bool {
        let now = observation.at;
        // A pod can join and leave without ever being counted as ready, so a fall of any size counts.
        let sizes = [target.replicas, target.pods, target.ready, target.sharing_pods(Replicas::MAX)];
        let fell = |before: [Replicas; 4]| sizes.iter().zip(before).any(|(&size, before)| size < before);
        // After a restart, pods may have left just before.
        let shrank = self.sizes.replace(sizes).map_or(self.restored, fell);
        if shrank || target.rolling || target.pods > target.replicas {
            self.departure = Some(now);
        }

        let members = observation.members();
        let total = members.len() as u32;
        if observation.state() != Some(GroupState::Stable) || !target.is_settled() || target.pods == 0 {
            self.steady = None;
            return false;
        }
        let since = match self.steady {
            Some((members, pods, since)) if (members, pods) == (total, target.pods) => since,
            _ => now,
        };
        self.steady = Some((total, target.pods, since));

        let hosts = members.iter().map(|member| &member.host).collect::<BTreeSet<_>>().len() as u32;
        let seen = (total / (target.pods + target.sharing_pods(total)).max(hosts)).max(1);
        let linger = if members.iter().any(|m| m.instance_id.is_some()) { STATIC_LINGER } else { SETTLE };
        let believable = match self.known {
            Some(known) if seen < known => now - since >= SETTLE,
            known if seen > known.unwrap_or(1) => {
                let only_pods_fell = self
                    .counted
                    .is_some_and(|(counted, revision)| total <= counted && revision == target.revision);
                !only_pods_fell && self.departure.is_none_or(|at| now - at >= linger)
            }
            _ => true,
        };
        if believable {
            self.known = Some(seen);
            self.counted = Some((total, target.revision));
        }
        believable && total >= target.pods
    }
}
