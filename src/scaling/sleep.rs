//! When a target may rest at zero, and when it must wake.
//!
//! Sleep needs proof that nothing waits, and must never cost a record or a commit. A consumer without a usable commit follows its offset reset,
//! and brokers expire the commits of a group without members, after 7 days by default.

use std::time::Duration;

use super::group::{Demand, Group};
use super::{
    Commit, Memory, Observation, OffsetReset, Policy, Protocol, Reason, SleepMark, Span, Target, Time, Wake,
    Why, count, lag, span,
};

/// A classic group's commits expire counting from when it emptied, so a short run renews them.
const LONGEST_SLEEP: Duration = Duration::from_secs(12 * 3600);
/// A KIP-848 group's commits expire counting from each one's writing, which a short run may not repeat.
const OLDEST_COMMIT: Duration = Duration::from_secs(4 * 24 * 3600);
/// A write of zero that was sent may still take effect for this long.
const WRITE_IN_FLIGHT: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default)]
pub struct Sleep {
    adopted: bool,
    since: Option<Time>,
    commits_at_risk: bool,
    uid: Option<u64>,
    /// The pod template whose members were last seen, and so whose topics are known.
    template: Option<u64>,
    /// When zero was last asked for, until the target is seen there.
    ordered_at: Option<Time>,
    /// The last moment at which the target was seen at zero, or rolling out.
    disturbed_at: Time,
    /// The target woke to renew its commits, which takes a member.
    awaiting_member: bool,
}

/// What sleep has to say of a target.
pub enum Verdict {
    /// Demand decides.
    Awake,
    /// The groups are idle, but must keep a pod.
    Unsafe(Why),
    /// The target is at zero, and must leave it.
    Wake(Why),
    Asleep(Why),
    /// The target is at zero by someone else's will.
    Stopped,
}

impl Sleep {
    pub fn restore(memory: &Memory) -> Self {
        let Memory { adopted, asleep_since: since, commits_at_risk, uid, template, .. } = *memory;
        Self { adopted, since, commits_at_risk, uid, template, ..Self::default() }
    }

    pub fn memory(&self) -> Memory {
        let Self { adopted, since: asleep_since, commits_at_risk, uid, template, .. } = *self;
        Memory { adopted, asleep_since, commits_at_risk, uid, template, groups: Vec::new() }
    }

    /// Follows the target. `in_charge` is whether this scaler is the one that writes to it.
    pub fn follow(
        &mut self,
        groups: &mut [Group],
        policy: &Policy,
        target: &Target,
        in_charge: bool,
        now: Time,
    ) {
        // A zero in a new object's manifest is nobody's stop.
        if self.uid.replace(target.uid).is_some_and(|before| before != target.uid) {
            self.adopted = false;
        }
        if target.replicas == 0
            || target.rolling
            || *self.template.get_or_insert(target.template) != target.template
        {
            self.disturbed_at = now;
        }
        if target.replicas == 0 {
            self.ordered_at = None;
        } else if self.ordered_at.is_none_or(|at| now - at > WRITE_IN_FLIGHT) {
            self.since = None;
            groups.iter_mut().for_each(|group| group.slept_at = None);
        }
        // A rival's zero is no person's, so taking over from one is a first adoption.
        self.adopted = target.rival.is_none() && (self.adopted || (in_charge && target.replicas > 0));
        self.commits_at_risk &= policy.min_replicas == 0;
        let joined = |group: &Group| match &group.seen.membership {
            Some(membership) => !membership.members.is_empty(),
            None => target.ready > 0,
        };
        if target.replicas > 0 && target.is_settled() && groups.iter().all(joined) {
            self.template = Some(target.template);
        }
        self.template.get_or_insert(target.template);
        self.awaiting_member &= !groups.iter().all(joined);
    }

    pub fn judge(
        &mut self,
        groups: &[Group],
        demands: &[Demand],
        policy: &Policy,
        target: &Target,
        now: Time,
    ) -> Verdict {
        if target.replicas > 0 {
            return self.judge_awake(groups, demands, policy, target, now);
        }
        if self.adopted && self.since.is_none() {
            return Verdict::Stopped;
        }
        let waiting: u64 = groups.iter().map(|group| group.estimator.partitions.lag()).sum();
        let slack = demands.iter().map(|demand| demand.wakefulness.slack).reduce(f64::min).unwrap_or(0.0);
        let asleep = |message: String| Verdict::Asleep(Why::new(Reason::Asleep, message));
        match self.alarm(groups, demands, policy, target, now) {
            Some(why) => Verdict::Wake(why),
            None if waiting == 0 => asleep("asleep until a record arrives".into()),
            None => asleep(format!(
                "asleep with {} waiting, which can wait {} more",
                count(waiting, "record"),
                span(slack)
            )),
        }
    }

    /// Notes that the target is at zero, or about to be, by this scaler's will.
    pub fn record(&mut self, groups: &mut [Group], policy: &Policy, target: &Target, now: Time) {
        let falling = target.replicas > 0;
        if !falling && groups.iter().any(|group| group.unknown.is_some()) {
            return;
        }
        self.since.get_or_insert(now);
        self.ordered_at = falling.then_some(now);
        for group in groups.iter_mut().filter(|group| falling || group.slept_at.is_none()) {
            group.slept_at = Some(SleepMark::of(&group.seen, policy.offset_reset));
        }
    }

    fn judge_awake(
        &self,
        groups: &[Group],
        demands: &[Demand],
        policy: &Policy,
        target: &Target,
        now: Time,
    ) -> Verdict {
        let timeout = policy.behavior.idle_timeout;
        let is_expecting = demands.iter().any(|demand| demand.wakefulness.is_expecting);
        if policy.floor(now, false).replicas > 0
            || is_expecting
            || groups.iter().any(|group| group.doubt().is_some())
        {
            return Verdict::Awake;
        }
        let still_for = |since: fn(&Group) -> Time, time: Duration| {
            groups.iter().all(|group| group.seen.at > since(group) && group.seen.at - since(group) >= time)
        };
        let is_idle = still_for(|group| group.estimator.motion.active_at, timeout);
        let is_new = self.template != Some(target.template);
        let dozes = !demands.is_empty()
            && demands.iter().all(|demand| demand.is_drained && demand.wakefulness.dozing_pays);
        if !(dozes && !is_new && !target.rolling)
            && !(is_idle && (is_new || now - self.disturbed_at >= timeout))
        {
            return Verdict::Awake;
        }
        let unjoined = match (self.awaiting_member, is_new) {
            (true, _) => Some("no member has joined since the wake-up, so the commits could expire"),
            (_, true) => Some(
                "no member of the new pod template has joined, so the topics that it reads are not known",
            ),
            _ => None,
        };
        let unfinished = || groups.iter().find_map(unfinished).filter(|_| !dozes);
        let unsafe_why = unjoined
            .map(str::to_owned)
            .or_else(unfinished)
            .map(|message| Why::new(Reason::SleepUnsafe, message));
        match unsafe_why.or_else(|| self.danger(groups, policy, now)) {
            Some(why) => Verdict::Unsafe(why),
            None if is_idle => Verdict::Asleep(Why::new(
                Reason::Asleep,
                format!("no record has arrived for {}", Span(timeout)),
            )),
            None => Verdict::Asleep(Why::new(
                Reason::Asleep,
                "the backlog is done, and what trickles in can wait for one batch",
            )),
        }
    }

    fn alarm(
        &mut self,
        groups: &[Group],
        demands: &[Demand],
        policy: &Policy,
        target: &Target,
        now: Time,
    ) -> Option<Why> {
        // Records may wait only while all of them can be seen, and their time has not come.
        let may_wait = policy.behavior.wake == Wake::WhenDue
            && self.since.is_some()
            && groups.iter().all(|group| group.unknown.is_none() && !group.estimator.lateness.is_undated)
            && demands.iter().all(|demand| demand.wakefulness.slack > 0.0);
        let mut news = None;
        for group in groups {
            let (partitions, is_whole) = (&group.estimator.partitions, group.unknown.is_none());
            let present = SleepMark::of(&group.seen, policy.offset_reset);
            let before = group.slept_at.filter(|_| group.estimator.motion.watched_since.is_some());
            let is_gone = group.is_gone();
            if let Some(before) = group.slept_at.filter(|before| before.commits > 0) {
                // A deleted topic takes its commits along, and its log ends too.
                let fewer =
                    is_whole && present.commits < before.commits && present.log_ends >= before.log_ends;
                self.commits_at_risk |= is_gone || fewer;
            }
            news = news.or_else(|| match before {
                _ if is_gone => Some("the group has never run, or is gone".into()),
                _ if partitions.lag() > 0 && !may_wait => {
                    Some(format!("{} waiting", count(partitions.lag(), "record")))
                }
                _ if partitions.cursors.iter().any(|cursor| cursor.withheld() > 0) => {
                    Some("a transaction is open".into())
                }
                Some(before) if present.partitions > before.partitions => {
                    Some(format!("the group has grown to {}", count(present.partitions, "partition")))
                }
                // Offsets that are missing only lower the sums.
                Some(before)
                    if (present.log_ends > before.log_ends || present.lag > before.lag) && !may_wait =>
                {
                    Some("the offsets have moved".into())
                }
                Some(before) if present.log_ends < before.log_ends && is_whole => {
                    Some("the log ends have moved back".into())
                }
                _ => None,
            });
        }
        let floor = policy.floor(now, false);
        if floor.replicas > 0 {
            return Some(floor.why);
        }
        let is_new = self.template.is_some_and(|known| known != target.template);
        let news = news.or_else(|| {
            is_new.then(|| "the pod template has changed, so a pod runs to show which topics it reads".into())
        });
        let rise = || demands.iter().find_map(|demand| demand.wakefulness.rise.clone());
        news.map(|message| Why::new(Reason::Waking, message))
            .or_else(rise)
            .or_else(|| self.danger(groups, policy, now))
            .or_else(|| {
                self.since.filter(|&since| now - since >= LONGEST_SLEEP)?;
                self.awaiting_member = true;
                let message = format!(
                    "asleep for {}: a pod runs briefly so that no commit expires",
                    Span(LONGEST_SLEEP)
                );
                Some(Why::new(Reason::KeepingCommits, message))
            })
    }

    /// Why being at zero could cost records or commits.
    fn danger(&self, groups: &[Group], policy: &Policy, now: Time) -> Option<Why> {
        let message = if self.commits_at_risk {
            "the group's commits vanished during an earlier sleep, so it stays awake".to_owned()
        } else {
            let mut known = groups.iter().filter(|group| group.unknown.is_none());
            known.find_map(|group| would_skip(&group.seen, policy).or_else(|| would_expire(group, now)))?
        };
        Some(Why::new(Reason::SleepUnsafe, message))
    }
}

/// What is left to do in a group in which nothing moves.
fn unfinished(group: &Group) -> Option<String> {
    let partitions = &group.estimator.partitions;
    let index = partitions.cursors.iter().position(|cursor| cursor.lag() + cursor.withheld() > 0)?;
    let name = partitions.name(index);
    Some(match partitions.cursors.iter().map(|cursor| cursor.lag()).max()? {
        0 => format!("{name} has an open transaction, whose records are still to come"),
        1 => format!(
            "the last offset of {name} is not committed: it may be a transaction marker, but counts as a record \
             until later records are handled promptly past such a gap"
        ),
        _ => format!("{} are not committed yet, the first in {name}", count(partitions.lag(), "record")),
    })
}

fn would_skip(observation: &Observation, policy: &Policy) -> Option<String> {
    if policy.offset_reset == OffsetReset::Earliest {
        return None;
    }
    let index =
        observation.partitions().position(|p| p.commit == Commit::Missing || lag::deleted_unread(p) > 0)?;
    Some(format!(
        "{} has no usable commit and offsetReset is latest, so a record that arrived during sleep would be skipped",
        observation.partition_name(index)
    ))
}

fn would_expire(group: &Group, now: Time) -> Option<String> {
    let kind = match &group.seen.membership {
        Some(membership) if membership.protocol == Protocol::Consumer => "an empty KIP-848 group",
        // Such as a KIP-1071 streams group. Some services describe a classic group only while it has members.
        None if !group.was_described() => "a group that brokers cannot describe",
        _ => return None,
    };
    let old = group.estimator.partitions.commits_renewed().is_none_or(|since| now - since >= OLDEST_COMMIT);
    (old && group.estimator.partitions.has_commits()).then(|| {
        format!(
            "the commits of {kind} can expire by their age, and not every partition was seen to commit in \
             the last {}",
            Span(OLDEST_COMMIT)
        )
    })
}

impl SleepMark {
    /// Sums what is known; a partition without offsets adds nothing.
    pub(super) fn of(observation: &Observation, reset: OffsetReset) -> Self {
        Self {
            partitions: observation.partition_total(),
            commits: observation.partitions().filter(|partition| partition.commit.offset().is_some()).count()
                as u32,
            log_ends: observation.partitions().filter_map(|partition| partition.log_end).sum(),
            lag: observation.partitions().filter_map(|partition| lag::lag(partition, reset)).sum(),
        }
    }
}
