//! Puts the rules in order. From the strongest:
//!
//! 1. `Observe`, `Suspend`, a rival, or a target that a person stopped: write nothing.
//! 2. `maxReplicas`, and the cap plus spares.
//! 3. `minReplicas`.
//! 4. Unknown data: never lower, and rise to the fallback.
//! 5. Delays and step limits.
//! 6. Demand, or sleep.

use super::group::Group;
use super::limits::Limits;
use super::pace::Pace;
use super::sleep::{Sleep, Verdict};
use super::{
    Decision, Figures, Goal, Memory, Mode, Policy, Proposal, Reading, Reason, Span, Target, Time, Why,
};

/// What a scaler has seen so far. [`Self::memory`] is the part that should survive a restart.
#[derive(Clone, Debug, Default)]
pub struct History {
    groups: Vec<Group>,
    sleep: Sleep,
    pace: Pace,
    limits: Limits,
    unreadable_since: Option<Time>,
}

impl History {
    pub fn restore(memory: &Memory) -> Self {
        Self {
            groups: memory.groups.iter().map(Group::restore).collect(),
            sleep: Sleep::restore(memory),
            ..Self::default()
        }
    }

    /// The decision's count was written to the target.
    pub fn wrote(&mut self, _replicas: super::Replicas, _now: Time) {}

    /// Whether the group at this index has no record of its traffic yet, and would use its [`super::Past`].
    pub fn lacks_past(&self, _group: usize) -> bool {
        true
    }

    pub fn memory(&self) -> Memory {
        Memory { groups: self.groups.iter().map(Group::memory).collect(), ..self.sleep.memory() }
    }
}

/// Decides the target's count. `readings` has one entry for each of the scaler's groups, in a fixed order.
///
/// Calling it again with the same readings is harmless, and it learns of writes only from `target`, so a
/// write that failed needs no undoing.
pub fn decide(
    policy: &Policy,
    target: &Target,
    readings: &[Reading],
    history: &mut History,
    now: Time,
) -> Decision {
    let current = target.replicas;
    let in_charge = policy.mode == Mode::Auto && target.rival.is_none();
    history.groups.resize_with(readings.len(), Group::default);
    for (group, reading) in history.groups.iter_mut().zip(readings) {
        group.read(reading, policy, target, now);
    }
    history.pace.follow(current, now);
    history.sleep.follow(&mut history.groups, policy, target, in_charge, now);

    let verdict = history.sleep.judge(&history.groups, readings, policy, target, now);
    let cap = largest(history.groups.iter().filter_map(|group| group.cap(policy)));
    let demand = largest(history.groups.iter_mut().filter_map(|group| group.demand(policy, target, now)));
    let figures = history.groups.iter().map(Group::figures).reduce(Figures::beside).unwrap_or_default();

    let wanted = want(demand.clone(), cap.as_ref(), &verdict, policy, target, history, now);
    let (wanted, mut inactive) = hold(wanted, policy, target, history, now);
    let ceiling = history.limits.ceiling(&history.groups, cap.as_ref(), policy, current, now);
    let mut chosen = history.limits.bound(wanted, ceiling, policy, current);

    let late = matches!(policy.goal, Goal::MaxDelay(goal) if figures.delay.is_some_and(|delay| delay > goal));
    let late_at_cap = cap.as_ref().filter(|cap| late && chosen.replicas >= cap.replicas);
    let mut limit =
        Some(&chosen).filter(|chosen| is_limit(chosen.why.reason)).or(late_at_cap).map(|p| p.why.clone());

    let forbidden = forbidden(policy, target, &verdict);
    if let Some(why) = &forbidden {
        chosen = Proposal { replicas: current, why: why.clone() };
        (inactive, limit) = (forbidden.clone(), None);
    } else if in_charge && chosen.replicas == 0 {
        history.sleep.record(&mut history.groups, policy, target, now);
    }

    Decision {
        replicas: chosen.replicas,
        why: chosen.why,
        scale: in_charge && chosen.replicas != current,
        demand,
        fault: inactive.clone().filter(|why| {
            use Reason::{Learning, ManualAssignment, NoCommits, Settling, StoppedByUser, Suspended};
            !matches!(
                why.reason,
                Suspended | StoppedByUser | ManualAssignment | NoCommits | Learning | Settling
            )
        }),
        timeliness: super::Timeliness {
            on_time: figures.delay.map(|delay| delay <= policy.goal.max_delay()),
            ..Default::default()
        },
        outlook: super::Outlook::default(),
        urgent: forbidden.is_none()
            && (current == 0
                || (policy.min_replicas == 0
                    && figures.arrival_rate.map_or(figures.lag == Some(0), |rate| rate < 0.01))),
        inactive,
        limit,
        cap,
        diagnoses: history.groups.iter_mut().flat_map(|group| group.diagnoses(policy, target, now)).collect(),
        figures,
    }
}

/// The first of the largest, so that the main group speaks in a tie.
fn largest(proposals: impl Iterator<Item = Proposal>) -> Option<Proposal> {
    proposals.min_by_key(|proposal| std::cmp::Reverse(proposal.replicas))
}

/// Rules 6 and 5.
fn want(
    demand: Option<Proposal>,
    cap: Option<&Proposal>,
    verdict: &Verdict,
    policy: &Policy,
    target: &Target,
    history: &mut History,
    now: Time,
) -> Option<Proposal> {
    let current = target.replicas;
    let paced = demand.map(|mut demand| {
        // Below the cap every pod gets partitions, so spares exist only above it. Pods beyond those are
        // for the ceiling to remove, when it is sure.
        if let Some(cap) = cap.filter(|cap| demand.replicas >= cap.replicas) {
            demand.replicas =
                demand.replicas.max(cap.replicas.saturating_add(policy.spare_replicas)).max(current);
        }
        match policy.goal {
            Goal::LagPerReplica(_) => {
                history.pace.delay(demand, current, policy.behavior.fixed_scale_down_delay(), now)
            }
            Goal::MaxDelay(_) | Goal::OnePerPartition => demand,
        }
    });
    let wanted = match (verdict, paced) {
        (Verdict::Asleep(why), _) => Proposal { replicas: 0, why: why.clone() },
        (Verdict::Wake(why), Some(demand)) if demand.replicas > 1 => {
            Proposal::new(demand.replicas, why.reason, format!("{}; {}", why.message, demand.why.message))
        }
        (Verdict::Unsafe(_), Some(demand)) if demand.replicas > 1 => demand,
        (Verdict::Wake(why) | Verdict::Unsafe(why), _) => Proposal { replicas: 1, why: why.clone() },
        (Verdict::Awake | Verdict::Stopped, demand) => demand?,
    };
    Some(history.pace.step(wanted, current, &policy.behavior, now))
}

/// Rule 4, and the groups that no rescale would help. Also returns why demand is not followed.
fn hold(
    wanted: Option<Proposal>,
    policy: &Policy,
    target: &Target,
    history: &mut History,
    now: Time,
) -> (Proposal, Option<Why>) {
    let current = target.replicas;
    let doubt = history.groups.iter().find_map(Group::doubt);
    let freeze = history.groups.iter().find_map(|group| group.freeze(target)).filter(|_| current > 0);
    let unreadable =
        doubt.as_ref().filter(|why| !matches!(why.reason, Reason::GroupNotFound | Reason::TopicNotFound));
    history.unreadable_since = unreadable.map(|_| history.unreadable_since.unwrap_or(now));

    let rising = wanted.clone().filter(|wanted| wanted.replicas > current && freeze.is_none());
    let Some(why) = doubt.clone().or(freeze) else {
        return (
            wanted.unwrap_or_else(|| Proposal::new(current, Reason::Connecting, "no group to read")),
            None,
        );
    };
    history.pace.restart_delay();
    let held = rising.unwrap_or(Proposal { replicas: current, why: why.clone() });
    let fallback = policy.fallback.zip(history.unreadable_since).and_then(|(fallback, since)| {
        (now - since >= fallback.after && fallback.replicas >= held.replicas).then(|| {
            let message = format!("Kafka has been unreadable for {}: {}", Span(fallback.after), why.message);
            Proposal::new(fallback.replicas, Reason::Fallback, message)
        })
    });
    (fallback.unwrap_or(held), Some(why))
}

/// Rule 1. `Observe` is not here: it decides as ever, and only the write is left out.
fn forbidden(policy: &Policy, target: &Target, verdict: &Verdict) -> Option<Why> {
    match (policy.mode, &target.rival, verdict) {
        (Mode::Suspend, ..) => {
            Some(Why::new(Reason::Suspended, "mode is Suspend, so the target is left alone"))
        }
        (Mode::Auto, Some(rival), _) => {
            Some(Why::new(Reason::RivalAutoscaler, format!("{rival} also scales this target")))
        }
        (_, _, Verdict::Stopped) => Some(Why::new(
            Reason::StoppedByUser,
            "someone else scaled the target to 0, so it stays there until they raise it",
        )),
        _ => None,
    }
}

fn is_limit(reason: Reason) -> bool {
    use Reason::{GroupCap, MaxReplicas, MinReplicas, PartitionCap, SleepUnsafe, StepLimit};
    matches!(reason, PartitionCap | GroupCap | MaxReplicas | MinReplicas | StepLimit | SleepUnsafe)
}
