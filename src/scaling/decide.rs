//! Puts the rules in order. From the strongest:
//!
//! 1. `Observe`, `Suspend`, a rival, or a target that a person stopped: write nothing.
//! 2. `maxReplicas`, and the cap plus spares.
//! 3. The floor: `minReplicas` and `schedules`.
//! 4. Unknown data: never lower, and rise to the fallback.
//! 5. Delays, running jobs and step limits.
//! 6. Demand, or sleep.

use super::group::{Demand, Doubt, Group};
use super::limits::Limits;
use super::pace::Pace;
use super::planner::Plan;
use super::resets::Resets;
use super::sleep::{Sleep, Verdict};
use super::{
    Decision, Figures, Goal, Memory, Mode, Outlook, Policy, Proposal, Reading, Reason, Replicas, Span,
    Target, Time, Timeliness, Why,
};

/// With fewer messages a second than this, a group that may sleep is watched as if it did.
const NEARLY_IDLE: f64 = 0.01;

/// What a scaler has seen so far. [`Self::memory`] is the part that should survive a restart.
#[derive(Clone, Debug, Default)]
pub struct History {
    groups: Vec<Group>,
    sleep: Sleep,
    pace: Pace,
    limits: Limits,
    resets: Resets,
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
    pub fn wrote(&mut self, replicas: Replicas, now: Time) {
        self.resets.wrote(replicas, now);
    }

    /// Whether the group at this index has little record of its traffic, and would use its [`super::Past`].
    pub fn lacks_past(&self, group: usize) -> bool {
        self.groups.get(group).is_none_or(Group::lacks_past)
    }

    pub fn memory(&self) -> Memory {
        Memory { groups: self.groups.iter().map(Group::memory).collect(), ..self.sleep.memory() }
    }
}

/// Decides the target's count, and adds the readings to `history`. There is one reading for each of the
/// scaler's groups, in a fixed order.
///
/// Calling it again with the same readings is harmless, and a write that failed needs no undoing.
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
    history.resets.observe(target, now);
    history.sleep.follow(&mut history.groups, policy, target, in_charge, now);

    let demands: Vec<Demand> =
        history.groups.iter_mut().filter_map(|group| group.demand(policy, target, now)).collect();
    let verdict = history.sleep.judge(&history.groups, &demands, policy, target, now);
    let cap = largest(history.groups.iter().filter_map(|group| group.cap(policy)), |cap| cap.replicas);
    let figures = history
        .groups
        .iter()
        .map(|group| group.figures(policy, now))
        .reduce(Figures::beside)
        .unwrap_or_default();
    let plan = largest(demands.iter().map(|demand| &demand.plan), |plan| plan.proposal.replicas);
    let job_in_hand = demands.iter().find_map(|demand| demand.job_in_hand.as_ref());

    let (wanted, paced) =
        want(plan, job_in_hand, cap.as_ref(), &verdict, policy, target, history, now).unzip();
    let (wanted, doubt) = hold(wanted, policy, target, history, now);
    let ceiling = history.limits.ceiling(&history.groups, cap.as_ref(), policy, target, now);
    let is_late =
        matches!(policy.goal, Goal::MaxDelay(goal) if figures.delay.is_some_and(|delay| delay > goal));
    let is_short = is_late || plan.is_some_and(|plan| plan.is_limited);
    let (mut chosen, limit) = history.limits.bound(wanted, is_short, ceiling, policy, current, now);
    let mut limit = limit.or(paced.flatten().filter(|why| *why == chosen.why));
    let (mut inactive, mut fault) = (
        doubt.as_ref().map(|doubt| doubt.why.clone()),
        doubt.filter(|doubt| doubt.is_fault).map(|doubt| doubt.why),
    );

    let forbidden = forbidden(policy, target, &verdict);
    if let Some(Doubt { why, is_fault, .. }) = &forbidden {
        chosen = Proposal { replicas: current, why: why.clone() };
        (inactive, fault, limit) = (Some(why.clone()), is_fault.then(|| why.clone()), None);
    } else if in_charge && chosen.replicas == 0 {
        history.sleep.record(&mut history.groups, policy, target, now);
    }

    let is_idle = figures.arrival_rate.map_or(figures.lag == Some(0), |rate| rate < NEARLY_IDLE);
    let diagnoses = history.groups.iter_mut().flat_map(|group| group.diagnoses(policy, target, now));
    Decision {
        replicas: chosen.replicas,
        why: chosen.why,
        scale: in_charge && chosen.replicas != current && !(current > 0 && history.resets.is_pausing(now)),
        demand: plan.map(|plan| plan.proposal.clone()),
        inactive,
        fault,
        limit,
        cap,
        diagnoses: diagnoses.chain(history.resets.diagnosis(now)).collect(),
        figures,
        timeliness: history
            .groups
            .iter_mut()
            .map(|group| group.timeliness(policy))
            .reduce(Timeliness::beside)
            .unwrap_or_default(),
        outlook: history
            .groups
            .iter()
            .map(|group| group.outlook(now))
            .reduce(Outlook::beside)
            .unwrap_or_default(),
        urgent: forbidden.is_none() && (current == 0 || (policy.min_replicas == 0 && is_idle)),
    }
}

/// The first of the largest, so that the main group speaks in a tie.
fn largest<T>(items: impl Iterator<Item = T>, replicas: impl Fn(&T) -> Replicas) -> Option<T> {
    items.min_by_key(|item| std::cmp::Reverse(replicas(item)))
}

/// Rules 6 and 5. Also returns the limit that keeps the count from what is wanted.
#[expect(clippy::too_many_arguments, reason = "each is one rule's input")]
fn want(
    plan: Option<&Plan>,
    job_in_hand: Option<&Why>,
    cap: Option<&Proposal>,
    verdict: &Verdict,
    policy: &Policy,
    target: &Target,
    history: &mut History,
    now: Time,
) -> Option<(Proposal, Option<Why>)> {
    let current = target.replicas;
    let paced = plan.map(|plan| {
        let mut demand = plan.proposal.clone();
        // Below the cap every pod gets partitions, so spares exist only above it. Pods beyond those are
        // for the ceiling to remove, when it is sure.
        if let Some(cap) = cap.filter(|cap| demand.replicas >= cap.replicas) {
            demand.replicas =
                demand.replicas.max(cap.replicas.saturating_add(policy.spare_replicas)).max(current);
        }
        if let Goal::LagPerReplica(_) = policy.goal {
            demand = history.pace.delay(demand, current, policy.behavior.fixed_scale_down_delay(), now);
        }
        match job_in_hand.filter(|_| demand.replicas < current) {
            Some(job) => {
                Proposal::new(current, job.reason, format!("{}, but {}", demand.why.message, job.message))
            }
            None => demand,
        }
    });
    let (wanted, limit) = match (verdict, paced) {
        (Verdict::Asleep(why), _) => (Proposal { replicas: 0, why: why.clone() }, None),
        (Verdict::Wake(why), Some(demand)) if demand.replicas > 1 && demand.why.reason != why.reason => (
            Proposal::new(demand.replicas, why.reason, format!("{}; {}", why.message, demand.why.message)),
            None,
        ),
        (Verdict::Wake(_) | Verdict::Unsafe(_), Some(demand)) if demand.replicas > 1 => (demand, None),
        (Verdict::Wake(why), _) => (Proposal { replicas: 1, why: why.clone() }, None),
        (Verdict::Unsafe(why), _) => (Proposal { replicas: 1, why: why.clone() }, Some(why.clone())),
        (Verdict::Awake | Verdict::Stopped, demand) => (demand?, None),
    };
    Some(match history.pace.limit_step(&wanted, current, &policy.behavior, now) {
        Some(step) => (step.clone(), Some(step.why)),
        None => (wanted, limit),
    })
}

/// Rule 4, and the groups that no rescale would help. Also returns why demand is not followed.
fn hold(
    wanted: Option<Proposal>,
    policy: &Policy,
    target: &Target,
    history: &mut History,
    now: Time,
) -> (Proposal, Option<Doubt>) {
    let current = target.replicas;
    let doubts: Vec<Doubt> = history.groups.iter().filter_map(Group::doubt).collect();
    let freeze = history.groups.iter().find_map(|group| group.freeze(target)).filter(|_| current > 0);
    let is_unreadable = doubts.iter().any(|doubt| !doubt.is_absence);
    history.unreadable_since = is_unreadable.then(|| history.unreadable_since.unwrap_or(now));

    let rising = wanted.clone().filter(|wanted| wanted.replicas > current && freeze.is_none());
    let frozen = freeze.map(|why| Doubt { why, is_absence: true, is_fault: false });
    let Some(doubt) = frozen.into_iter().chain(doubts).min_by_key(|doubt| !doubt.is_fault) else {
        return (
            wanted.unwrap_or_else(|| Proposal::new(current, Reason::Connecting, "no group to read")),
            None,
        );
    };
    history.pace.restart_delay();
    let held = rising.unwrap_or(Proposal { replicas: current, why: doubt.why.clone() });
    let fallback = policy.fallback.zip(history.unreadable_since).and_then(|(fallback, since)| {
        (now - since >= fallback.after && fallback.replicas >= held.replicas).then(|| {
            let message =
                format!("Kafka has been unreadable for {}: {}", Span(fallback.after), doubt.why.message);
            Proposal::new(fallback.replicas, Reason::Fallback, message)
        })
    });
    (fallback.unwrap_or(held), Some(doubt))
}

/// Rule 1. `Observe` is not here: it decides as ever, and only the write is left out.
fn forbidden(policy: &Policy, target: &Target, verdict: &Verdict) -> Option<Doubt> {
    let (reason, message, is_fault) = match (policy.mode, &target.rival, verdict) {
        (Mode::Suspend, ..) => {
            (Reason::Suspended, "mode is Suspend, so the target is left alone".into(), false)
        }
        (Mode::Auto, Some(rival), _) => {
            (Reason::RivalAutoscaler, format!("{rival} also scales this target"), true)
        }
        (_, _, Verdict::Stopped) => (
            Reason::StoppedByUser,
            "someone else scaled the target to 0, so it stays there until they raise it".into(),
            false,
        ),
        _ => return None,
    };
    Some(Doubt { why: Why::new(reason, message), is_absence: true, is_fault })
}
