//! All that is known of one group, and what it asks for.

use std::sync::Arc;
use std::time::Duration;

use super::cap::{self, Shape};
use super::estimator::{Estimator, Input, is_whole};
use super::forecast::Forecast;
use super::per_pod::PerPod;
use super::planner::{self, Counts, Plan, Wakefulness};
use super::{
    Assignor, Figures, Goal, GroupMemory, GroupState, Observation, Outlook, Policy, Proposal, Reading,
    Reason, Replicas, SleepMark, Span, Target, Time, Timeliness, Wake, Why, count, occupancy, threshold,
};

/// An observation older than this counts as unknown.
const STALE_AFTER: Duration = Duration::from_secs(60);
/// Long enough to see two of the default commits, 5 s apart.
const MEMBERLESS_WATCH: Duration = Duration::from_secs(15);
/// Slow batches commit late, so the wait for a first commit is no fault until then.
const FIRST_COMMIT_WITHIN: Duration = Duration::from_secs(90);
/// With less traffic than this on record, it is worth reading from the log's timestamps.
const SHORT_PAST: f64 = 3600.0;

/// Why a group's lag must not lower the count.
#[derive(Clone, Debug)]
pub struct Doubt {
    pub why: Why,
    /// The brokers answered, and something is not there. So this is no outage.
    pub is_absence: bool,
    /// Something is broken, rather than not shown yet.
    pub is_fault: bool,
}

/// What a group asks for at one decision.
pub struct Demand {
    pub plan: Plan,
    pub wakefulness: Wakefulness,
    /// Why a step down should wait.
    pub job_in_hand: Option<Why>,
    /// Nothing waits but what came since the last commits.
    pub is_drained: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub name: String,
    /// The latest observation that was current when it came. It may be incomplete.
    pub seen: Arc<Observation>,
    /// Why `seen` is not the whole present state.
    pub unknown: Option<Doubt>,
    pub estimator: Estimator,
    pub slept_at: Option<SleepMark>,
    /// `seen` is the latest reading.
    is_current: bool,
    assignor: String,
    per_pod: PerPod,
    occupied: Option<Replicas>,
    forecast: Forecast,
}

impl Group {
    pub fn restore(memory: &GroupMemory) -> Self {
        Self {
            name: memory.group.clone(),
            estimator: Estimator::restore(memory),
            slept_at: memory.slept_at,
            assignor: memory.assignor.clone().unwrap_or_default(),
            per_pod: PerPod::restore(memory.members_per_pod),
            occupied: memory.occupied,
            forecast: Forecast::restore(memory.traffic.clone()),
            ..Self::default()
        }
    }

    pub fn memory(&self) -> GroupMemory {
        // To the hour, or each commit would change the status.
        let hour = |time: Time| Time::from_secs(time.0.as_secs() / 3600 * 3600);
        GroupMemory {
            group: self.name.clone(),
            topics: self.estimator.partitions.memory(),
            assignor: Some(self.assignor.clone()).filter(|name| !name.is_empty()),
            members_per_pod: self.per_pod.known(),
            occupied: self.occupied,
            manual: self.estimator.motion.is_manual(),
            commits_renewed: self.estimator.partitions.commits_renewed().map(hour),
            slept_at: self.slept_at,
            learned: self.estimator.learned(),
            traffic: self.forecast.traffic.clone(),
        }
    }

    pub fn lacks_past(&self) -> bool {
        self.forecast.traffic.span() < SHORT_PAST
    }

    pub fn read(&mut self, reading: &Reading, policy: &Policy, target: &Target, now: Time) {
        if let Ok(observation) = reading
            && observation.group != self.name
        {
            *self = Self { name: observation.group.clone(), ..Self::default() };
        }
        self.unknown = gaps(reading, now);
        let usable = reading
            .as_ref()
            .ok()
            .filter(|seen| now - seen.at <= STALE_AFTER && seen.partitions().any(is_whole));
        self.is_current = usable.is_some();
        let is_first = self.estimator.motion.watched_since.is_none();
        if let Some(seen) = usable.filter(|seen| is_first || seen.at > self.seen.at) {
            self.seen = Arc::clone(seen);
            let arrived = self.estimator.partitions.ends.arrived();
            let reshaped = self.estimator.read_offsets(seen, target, policy.offset_reset);
            let arrived = (!is_first).then(|| self.estimator.partitions.ends.arrived() - arrived);
            self.forecast.traffic.record(seen.at.as_secs_f64(), arrived);
            seen.past.iter().for_each(|past| self.forecast.learn_past(past));
            self.learn_shape(reshaped, policy, target);
            self.with_input(policy, target, now, |group, input| group.estimator.read_members(input));
        } else if !is_first {
            self.with_input(policy, target, now, |group, input| group.estimator.follow(input));
        }
    }

    fn learn_shape(&mut self, reshaped: bool, policy: &Policy, target: &Target) {
        let assignor = self.seen.membership.as_ref().map_or("", |membership| &membership.assignor);
        // An empty KIP-848 group names the broker's default assignor, not its members' choice.
        let reassigned = !assignor.is_empty() && assignor != self.assignor && !self.seen.members().is_empty();
        if reassigned {
            self.assignor = assignor.to_owned();
        }
        if reshaped || reassigned {
            self.occupied = None;
        }
        if self.unknown.is_none() && self.per_pod.observe(&self.seen, target) {
            let per_pod = self.members_per_pod(policy);
            let pods = target.pods + target.sharing_pods(self.seen.members().len() as u32 / per_pod);
            self.occupied = occupancy::judge(&self.seen, pods, per_pod, self.occupied);
        }
    }

    pub fn members_per_pod(&self, policy: &Policy) -> u32 {
        policy.consumers_per_pod.or(self.per_pod.known()).unwrap_or(1)
    }

    /// Its members have been seen, even before a restart.
    pub fn was_described(&self) -> bool {
        !self.assignor.is_empty()
    }

    pub fn is_streams(&self) -> bool {
        self.assignor == occupancy::STREAMS
    }

    /// As last known, even from before a restart.
    pub fn partitions(&self) -> u32 {
        self.estimator.partitions.cursors.len() as u32
    }

    /// As last known, even from before a restart.
    pub fn cap(&self, policy: &Policy) -> Option<Proposal> {
        Some(cap::cap(&Shape {
            partitions: self.partitions(),
            largest_topic: self.estimator.partitions.topics.iter().map(|topic| topic.size).max()?,
            assignor: &self.assignor,
            members_per_pod: self.members_per_pod(policy),
            occupied: self.occupied,
        }))
    }

    fn with_input<T>(
        &mut self,
        policy: &Policy,
        target: &Target,
        now: Time,
        act: impl FnOnce(&mut Self, &Input) -> T,
    ) -> T {
        let (observation, members_per_pod) = (Arc::clone(&self.seen), self.members_per_pod(policy));
        let largest = self.estimator.partitions.topics.iter().map(|topic| topic.size).max().unwrap_or(1);
        let cap = cap::pods(&Shape {
            partitions: self.partitions(),
            largest_topic: largest,
            assignor: &self.assignor,
            members_per_pod,
            occupied: self.occupied,
        });
        let share = cap::share(
            cap,
            &target.sharers,
            target.sharing_pods(observation.members().len() as u32 / members_per_pod),
        );
        let input = Input {
            now: now.as_secs_f64(),
            observation: &observation,
            target,
            policy,
            assignor: match Assignor::named(&self.assignor) {
                // It was seen to leave members idle, so it starts anew for each topic.
                Assignor::RoundRobin if self.occupied.is_some() => Assignor::Range,
                assignor => assignor,
            },
            restores_state: self.is_streams(),
            members_per_pod,
            most: share.min(policy.max_replicas.unwrap_or(share)).max(1),
        };
        act(self, &input)
    }

    /// What the goal asks for, at least 1 pod, on as much as could be read.
    pub fn demand(&mut self, policy: &Policy, target: &Target, now: Time) -> Option<Demand> {
        let cap = self.cap(policy).filter(|_| self.is_current)?.replicas;
        let (partitions, sleeps) = (self.partitions(), policy.min_replicas == 0);
        Some(self.with_input(policy, target, now, |Self { estimator, forecast, .. }, input| {
            let floor = policy.floor(now, true).replicas.min(input.most);
            let counts = Counts { current: target.replicas, floor, most: input.most };
            let estimate = estimator.estimate(input);
            let unlimited = |proposal| Plan { proposal, is_limited: false };
            let plan = match policy.goal {
                Goal::MaxDelay(_) => {
                    forecast.refresh(&estimate, input.most, policy.on_time_percent);
                    planner::plan(&estimate, forecast, counts, &policy.behavior)
                }
                Goal::LagPerReplica(per_replica) => unlimited(threshold::demand(
                    &estimate.topic_sizes,
                    &estimator.movable_lags(),
                    per_replica,
                    input.assignor,
                    cap,
                )),
                Goal::OnePerPartition => {
                    let message =
                        format!("{} can occupy {}", count(partitions, "partition"), count(cap, "pod"));
                    unlimited(Proposal::new(cap, Reason::OnePerPartition, message))
                }
            };
            let falls = plan.proposal.replicas < target.replicas;
            Demand {
                plan,
                wakefulness: if sleeps {
                    planner::wakefulness(&estimate, forecast, counts)
                } else {
                    Wakefulness::default()
                },
                job_in_hand: falls.then(|| estimator.job_in_hand(input)).flatten(),
                is_drained: policy.behavior.wake == Wake::WhenDue && estimator.is_drained(input),
            }
        }))
    }

    /// The brokers know neither the group nor a commit of it.
    pub fn is_missing(&self) -> bool {
        self.is_current
            && self.seen.state() == Some(GroupState::NotFound)
            && !self.estimator.partitions.has_commits()
    }

    /// It is missing, and was not expected to be: brokers forget an empty group that has no commits.
    pub fn is_gone(&self) -> bool {
        let is_expected = self.slept_at.is_some_and(|mark| mark.commits == 0);
        self.unknown
            .as_ref()
            .map_or(self.is_missing() && !is_expected, |doubt| doubt.why.reason == Reason::GroupNotFound)
    }

    /// Why this group's lag may not be all that the target's consumers have to do.
    pub fn doubt(&self) -> Option<Doubt> {
        let missing = || {
            let why = Why::new(
                Reason::GroupNotFound,
                format!("the brokers know no consumer group {:?}", self.name),
            );
            Doubt { why, is_absence: true, is_fault: true }
        };
        let uncounted =
            |message| Doubt { why: Why::new(Reason::Learning, message), is_absence: true, is_fault: false };
        (self.unknown.clone().or_else(|| self.is_gone().then(missing)))
            .or_else(|| self.estimator.uncounted().map(uncounted))
    }

    /// Why any rescale would do harm, or no good.
    pub fn freeze(&self, target: &Target) -> Option<Why> {
        let (name, motion) = (&self.name, &self.estimator.motion);
        if motion.is_manual() {
            let message = format!(
                "group {name:?} commits without members: consumers that call assign() do not rebalance, \
                 so another count of pods would move no partition"
            );
            return Some(Why::new(Reason::ManualAssignment, message));
        }
        if motion.uncommitted_since.is_some() {
            let message = format!(
                "waiting for the first commit of group {name:?}, since a rebalance before it would skip or repeat records"
            );
            return Some(self.no_commits().unwrap_or_else(|| Why::new(Reason::Learning, message)));
        }
        let just_met = motion.watched_since.is_some_and(|since| self.seen.at - since < MEMBERLESS_WATCH);
        let memberless = self.seen.state() == Some(GroupState::Empty) && target.ready > 0;
        (just_met && memberless).then(|| {
            let message =
                format!("pods are ready but group {name:?} has no members: watching its commits first");
            Why::new(Reason::Learning, message)
        })
    }

    fn no_commits(&self) -> Option<Why> {
        self.estimator.motion.uncommitted_since.filter(|&since| self.seen.at - since >= FIRST_COMMIT_WITHIN).map(|_| {
            let message = format!(
                "group {:?} has had records to read for over {} but has committed nothing, so each rebalance would skip or repeat records",
                self.name,
                Span(FIRST_COMMIT_WITHIN)
            );
            Why::new(Reason::NoCommits, message)
        })
    }

    pub fn diagnoses(&mut self, policy: &Policy, target: &Target, now: Time) -> Vec<Why> {
        if !self.is_current {
            return Vec::new();
        }
        let mut found = self.with_input(policy, target, now, |group, input| group.estimator.diagnoses(input));
        found.extend(self.no_commits());
        found
    }

    pub fn figures(&self, policy: &Policy, now: Time) -> Figures {
        let partitions = Some(self.partitions()).filter(|&total| total > 0);
        let measured = self.estimator.figures(self.members_per_pod(policy));
        if self.unknown.is_some() {
            // A part that is late is late, whatever the rest is.
            let delay = measured.delay.filter(|&delay| self.is_current && delay > policy.goal.max_delay());
            return Figures { partitions, delay, ..Figures::default() };
        }
        let described = self.seen.membership.is_some();
        Figures {
            partitions,
            lag: Some(self.estimator.partitions.lag()),
            members: described.then(|| self.seen.members().len() as u32),
            idle_members: described.then(|| self.seen.idle_members()),
            expected_rate: self.forecast.rate(now.as_secs_f64(), measured.arrival_rate.unwrap_or(0.0)),
            ..measured
        }
    }

    pub fn timeliness(&mut self, policy: &Policy) -> Timeliness {
        let doubt = self.doubt().map(|doubt| doubt.why);
        let timeliness = self.estimator.timeliness(policy.goal.max_delay().as_secs_f64(), doubt.as_ref());
        match doubt.filter(|_| !self.is_current) {
            Some(why) => Timeliness { on_time: None, message: why.message, ..timeliness },
            None => timeliness,
        }
    }

    pub fn outlook(&self, now: Time) -> Outlook {
        planner::outlook(&self.forecast, now.as_secs_f64())
    }
}

/// Why a reading is missing, partial or stale.
fn gaps(reading: &Reading, now: Time) -> Option<Doubt> {
    let doubt = |why, is_absence| Some(Doubt { why, is_absence, is_fault: true });
    let observation = match reading.as_ref().map(|observation| (observation, &observation.problem)) {
        Err(problem) | Ok((_, Some(problem))) => return doubt(problem.into(), problem.is_absence()),
        Ok((observation, None)) => observation,
    };
    let group = &observation.group;
    if now - observation.at > STALE_AFTER {
        let message = format!("group {group:?} has not been read for over {}", Span(STALE_AFTER));
        return doubt(Why::new(Reason::PartialData, message), false);
    }
    if observation.partition_total() == 0 {
        return doubt(Why::new(Reason::TopicNotFound, format!("no topic counts for group {group:?}")), true);
    }
    let index = observation.partitions().position(|partition| !is_whole(partition))?;
    doubt(
        Why::new(
            Reason::PartialData,
            format!("the brokers gave no offsets for {}", observation.partition_name(index)),
        ),
        false,
    )
}
