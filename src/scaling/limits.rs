//! The bounds on the count: the floor, `maxReplicas`, and the cap plus spares.

use std::time::Duration;

use super::group::Group;
use super::{Policy, Proposal, Reason, Replicas, Span, Target, Time, Why, cap, count};

/// A new Streams member is idle while it warms up its state, which Streams checks every 10 minutes.
const STREAMS_WARM_UP: Duration = Duration::from_secs(25 * 60);

#[derive(Clone, Debug, Default)]
pub struct Limits {
    above_cap_since: Option<Time>,
}

impl Limits {
    /// The most replicas that the cap allows now. It never cuts on unknown data.
    pub fn ceiling(
        &mut self,
        groups: &[Group],
        cap: Option<&Proposal>,
        policy: &Policy,
        target: &Target,
        now: Time,
    ) -> Option<Proposal> {
        let current = target.replicas;
        let main = groups.first()?;
        let pods_in_group = main.seen.members().len() as u32 / main.members_per_pod(policy);
        let with_spares = |mut cap: Proposal| {
            if policy.spare_replicas > 0 {
                cap.replicas = cap.replicas.saturating_add(policy.spare_replicas);
                cap.why.message += &format!(", plus {}", count(policy.spare_replicas, "spare"));
            }
            cap
        };
        let cap = with_spares(cap::shared(cap?, target, pods_in_group));
        // The topics of a group that is not found may not be those of the target's consumers.
        let known = groups.iter().all(|group| group.unknown.is_none() && !group.is_missing());
        if current <= cap.replicas || !known {
            self.above_cap_since = None;
            return Some(Proposal { replicas: cap.replicas.max(current), ..cap });
        }

        let default = if groups.iter().any(Group::is_streams) { Some(STREAMS_WARM_UP) } else { None };
        let delay =
            policy.behavior.scale_down_delay.or(default).unwrap_or(policy.behavior.fixed_scale_down_delay());
        if now - *self.above_cap_since.get_or_insert(now) >= delay {
            return Some(cap);
        }
        // The partition total is a fact and applies at once. A lower cap is an inference, and waits.
        let total = cap::partition_total(groups.iter().map(Group::partitions).max()?);
        let total = with_spares(cap::shared(&total, target, pods_in_group));
        Some(if current > total.replicas {
            total
        } else {
            let message = format!("{}; going down to it waits for {}", cap.why.message, Span(delay));
            Proposal::new(current, cap.why.reason, message)
        })
    }

    /// Brings `wanted` within the bounds, of which the upper ones win. Also returns the bound that binds, as
    /// one that is only reached does while the group `is_short` of pods.
    pub fn bound(
        &self,
        wanted: Proposal,
        is_short: bool,
        ceiling: Option<Proposal>,
        policy: &Policy,
        current: Replicas,
        now: Time,
    ) -> (Proposal, Option<Why>) {
        let mut floor = policy.floor(now, wanted.replicas > 0);
        // Without a cap, raising the count to the floor could start pods that have no partition.
        floor.replicas = if ceiling.is_some() { floor.replicas } else { floor.replicas.min(current.max(1)) };
        let (min, is_raised) = (floor.replicas, wanted.replicas < floor.replicas);
        let ceiling = ceiling.map(|mut ceiling| {
            if ceiling.replicas < min {
                ceiling.why.message += &format!(", which wins although {}", floor.why.message);
            }
            (ceiling, self.above_cap_since.is_some())
        });
        let max = policy.max_replicas.map(|max| {
            (Proposal::new(max, Reason::MaxReplicas, format!("maxReplicas is {max}")), current > max)
        });
        let bounded = if is_raised { floor } else { wanted };

        let lowest =
            ceiling.into_iter().chain(max).min_by_key(|(limit, is_above)| (limit.replicas, !is_above));
        match lowest {
            // A limit that the count is above explains the outcome even where demand agrees with it.
            Some((mut limit, is_above))
                if limit.replicas < bounded.replicas || (limit.replicas == bounded.replicas && is_above) =>
            {
                if limit.replicas > current && limit.replicas >= min {
                    limit.why.message = format!("{}, but {}", bounded.why.message, limit.why.message);
                }
                (limit.clone(), Some(limit.why))
            }
            Some((limit, _))
                if is_short
                    && (limit.replicas == bounded.replicas
                        || policy.max_replicas == Some(limit.replicas)) =>
            {
                (bounded, Some(limit.why))
            }
            _ => (bounded.clone(), is_raised.then_some(bounded.why)),
        }
    }
}
