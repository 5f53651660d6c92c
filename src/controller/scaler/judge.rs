//! Gathers what a decision needs, and makes it.
//!
//! It reads what the watches and the Kafka pool already hold. Its only calls to the API server are for Secrets,
//! for pods that stay unready, and for the `/scale` of a custom kind that has changed.

use std::sync::Arc;

use tokio::sync::Notify;

use super::stored::Declared;
use super::unwatched::{Unreadable, waking};
use crate::api::{Spec, Subject, TargetRef};
use crate::clock;
use crate::controller::connections::{BrokerSource, Brokers, Feed, Groups};
use crate::controller::reporting::{Outcome, ScalerId};
use crate::controller::scope::Scope;
use crate::controller::targets::{Seen, Share, Sleeper, Stake, TargetHandle, TargetKey, Unready};
use crate::controller::text::fingerprint;
use crate::scaling::{History, Memory, Mode, Policy, Reading, Reason, Replicas, Target, Why, decide};

/// What one pass found.
pub struct Judgement {
    pub outcome: Outcome,
    pub seen: Option<Seen>,
    pub readings: Vec<Reading>,
    /// Why a record would not wake the target, if it slept.
    pub unwatched: Option<Why>,
}

pub struct Judge {
    scope: Arc<Scope>,
    id: ScalerId,
    news: Arc<Notify>,
    pub target: Option<TargetHandle>,
    /// What `history` is about.
    pub subject: Option<Subject>,
    pub history: History,
    /// Takes the place of `history` while there is no target, so that it learns nothing from that.
    stand_in: Option<Box<History>>,
    inputs: Result<Inputs, Why>,
    unready: Unready,
    unreadable: Unreadable,
    /// The target's replicas, pods and ready pods at the last pass.
    counts: Option<[Replicas; 3]>,
}

/// What a valid spec provides.
struct Inputs {
    policy: Policy,
    source: BrokerSource,
    /// The brokers that `subject` was last compared with.
    brokers: Option<Arc<Brokers>>,
    feed: Feed,
    share: Share,
}

impl Judge {
    pub fn new(scope: Arc<Scope>, id: ScalerId, news: Arc<Notify>, subject: Option<Subject>) -> Self {
        let inputs = Err(Why::new(Reason::InvalidSpec, "there is no spec"));
        let (target, history, stand_in, unready, unreadable, counts) = Default::default();
        Self { scope, id, news, target, subject, history, stand_in, inputs, unready, unreadable, counts }
    }

    pub fn policy(&self) -> Option<&Policy> {
        self.inputs.as_ref().ok().map(|inputs| &inputs.policy)
    }

    pub fn follow(&mut self, declared: Declared) {
        if let Some(target) = declared.target.or_else(|| Some(self.subject.as_ref()?.target.clone())) {
            self.point_at(target);
        }
        let before = std::mem::replace(&mut self.inputs, Err(Why::new(Reason::InvalidSpec, ""))).ok();
        let inputs = declared.spec.and_then(|spec| self.inputs_of(&spec, before));
        self.inputs = inputs.map_err(|message| Why::new(Reason::InvalidSpec, message));
    }

    /// The target, if it sleeps by this scaler's will, or by that of one which no longer watches over it.
    pub fn sleeper(&self) -> Option<Sleeper> {
        let sleeper = Sleeper::of(&self.id.name.0, &self.subject.as_ref()?.target);
        let in_charge = self.scope.rivals.scaler_in_charge(&sleeper.key);
        let is_ours = self.history.memory().asleep_since.is_some()
            || self.target.as_ref().is_some_and(TargetHandle::is_marked_asleep);
        (is_ours && in_charge.is_none_or(|name| name == self.id.name.1)).then_some(sleeper)
    }

    /// `None` while the first look at the target, the connection or Kafka is on its way.
    pub async fn judge(&mut self) -> Option<Judgement> {
        // Whatever can wait comes first, so that the decision rests on the latest of everything.
        self.connect().await?;
        let seen = match &self.target {
            Some(target) => target.read().await.transpose()?,
            None => Err(Why::new(Reason::InvalidSpec, "the spec names no target")),
        };
        match (seen, self.inputs.as_ref().err().cloned()) {
            (Ok(seen), None) => self.decide(seen).await,
            (Err(why), None) => self.measure(why),
            (seen, Some(why)) => Some(self.stand_by(seen.ok(), why)),
        }
    }

    fn point_at(&mut self, target: TargetRef) {
        let (scope, namespace) = (&self.scope, &self.id.name.0);
        let key = TargetKey::of(namespace, &target);
        let is_same = |subject: &Subject| TargetKey::of(namespace, &subject.target) == key;
        if !self.subject.as_ref().is_none_or(is_same) {
            if let Some(sleeper) = self.sleeper() {
                let (shared, cause) =
                    (scope.clone(), format!("scaler {} now has another target", self.id.name.1));
                scope
                    .api
                    .spawn(async move { _ = sleeper.wake(&shared.api, &shared.sleep_list, &cause).await });
            }
            (self.history, self.stand_in, self.unready) = Default::default();
        }
        self.target = Some(scope.targets.follow(key, &target.api_version, &self.news));
        let source = self.subject.take().map(|subject| subject.source).unwrap_or_default();
        self.subject = Some(Subject { target, source });
    }

    /// Carries on the subscriptions of the spec `before`, if that read the same groups.
    fn inputs_of(&self, spec: &Spec, before: Option<Inputs>) -> Result<Inputs, String> {
        let policy = spec.policy().map_err(|error| error.to_string())?;
        let (shared, groups) = (&self.scope.shared, Groups::of(spec, policy.goal));
        let (feed, share) = before.map(|before| (before.feed, before.share)).unzip();
        Ok(Inputs {
            policy,
            source: self.scope.connections.follow(&self.id.name.0, &spec.kafka, &self.news),
            brokers: None,
            feed: (feed.filter(|feed| feed.groups == groups))
                .unwrap_or_else(|| Feed::new(&shared.clients, &self.id.name.0, groups, &self.news)),
            share: (share.filter(|share| share.group() == spec.consumer_group)).unwrap_or_else(|| {
                shared.sharers.join(&spec.consumer_group, self.id.created, &self.id.name, &self.news)
            }),
        })
    }

    async fn connect(&mut self) -> Option<()> {
        let Ok(inputs) = &mut self.inputs else { return Some(()) };
        let brokers = inputs.source.brokers()?;
        let before = std::mem::replace(&mut inputs.brokers, brokers.clone().ok());
        if let (Ok(brokers), Some(subject)) = (&brokers, &mut self.subject)
            && !before.is_some_and(|before| Arc::ptr_eq(&before, brokers))
        {
            let source = source_of(brokers, &inputs.feed.groups);
            let earlier = std::mem::replace(&mut subject.source, source);
            if !earlier.is_empty() && earlier != subject.source {
                (self.history, self.stand_in) =
                    (History::restore(&for_new_source(&self.history.memory())), None);
            }
        }
        inputs.feed.connect(&self.scope.api, brokers, &self.history).await;
        inputs.feed.set_goal(inputs.policy.goal.max_delay());
        Some(())
    }

    async fn decide(&mut self, seen: Seen) -> Option<Judgement> {
        let (inputs, key) = (self.inputs.as_mut().ok()?, &self.target.as_ref()?.key);
        let (namespace, name) = &self.id.name;
        let not_ready_cause =
            self.unready.cause(&self.scope.api, namespace, &seen.workload, clock::now()).await;
        let (readings, mode) = (inputs.feed.readings(), inputs.policy.mode);
        let rival = self.scope.rivals.ahead_of(name, self.id.created, key);
        let sharers = inputs.share.update(inputs.brokers.clone().map(|brokers| Stake {
            brokers,
            target: key.clone(),
            replicas: seen.workload.replicas,
            max_replicas: inputs.policy.max_replicas,
            is_in_charge: mode == Mode::Auto && rival.is_none(),
            has_read: readings.iter().flatten().next().is_some_and(Result::is_ok),
        }));
        let readings = readings?;

        let (target, now) =
            (Target { not_ready_cause, rival, sharers, ..seen.workload.target() }, clock::now());
        let mut decision = decide(&inputs.policy, &target, &readings, &mut self.history, now);
        if self.stand_in.take().is_some() {
            // The stand-in has counted the messages since this history's last decision.
            (decision.timeliness.messages, decision.timeliness.late_messages) = (0, 0);
        }
        inputs.feed.set_urgent(decision.urgent);
        let counts = [target.replicas, target.pods, target.ready];
        if self.counts.replace(counts).is_some_and(|before| before != counts) {
            inputs.feed.expect_change();
        }

        let unreadable = self.unreadable.follow(&readings, now);
        let unwatched = match (&target.rival, inputs.feed.refusal()) {
            _ if mode != Mode::Auto => Some(waking(&format!("mode is {mode:?}"))),
            (Some(rival), _) => Some(waking(&format!("{rival} has taken over"))),
            (None, Some(problem)) => Some(waking(&problem.message)),
            (None, None) => unreadable,
        };
        let problem = || readings.iter().find_map(|reading| reading.as_ref().err()).map(Why::from);
        let (fault, observing) = (decision.fault.clone().or_else(problem), mode == Mode::Observe);
        let outcome = Outcome::Decided { current: target.replicas, decision, observing, fault };
        Some(Judgement { outcome, seen: Some(seen), readings, unwatched })
    }

    /// With no target nothing is decided, but records may be late all the same.
    fn measure(&mut self, why: Why) -> Option<Judgement> {
        let inputs = self.inputs.as_mut().ok()?;
        inputs.share.update(None);
        inputs.feed.set_urgent(false);
        let readings = inputs.feed.readings()?;
        let history = self.stand_in.get_or_insert_with(|| Box::new(self.history.clone()));
        let policy = Policy { mode: Mode::Suspend, ..inputs.policy.clone() };
        let decision = decide(&policy, &Target::default(), &readings, history, clock::now());
        let measured = Some((decision.figures, decision.timeliness));
        let outcome = Outcome::Blocked { why, current: None, measured };
        Some(Judgement { outcome, seen: None, readings, unwatched: None })
    }

    /// With an invalid spec, all that is left to do is to end a sleep.
    fn stand_by(&mut self, seen: Option<Seen>, why: Why) -> Judgement {
        let (current, memory) = (seen.as_ref().map(|seen| seen.workload.replicas), self.history.memory());
        if current > Some(0) && memory.asleep_since.is_some() {
            self.history = History::restore(&Memory { asleep_since: None, ..memory });
        }
        let unwatched = Some(waking(&why.message));
        Judgement {
            outcome: Outcome::Blocked { why, current, measured: None },
            seen,
            readings: Vec::new(),
            unwatched,
        }
    }
}

/// The stored hash of what is read. It does not depend on whether the brokers are given inline.
fn source_of(brokers: &Brokers, groups: &Groups) -> String {
    let mut servers: Vec<_> = brokers.kafka.bootstrap_servers.iter().collect();
    servers.sort();
    format!("{:08x}", fingerprint(&serde_json::json!([servers, groups.names]).to_string()))
}

/// What is left of `memory` for another group or cluster on the same target.
///
/// A person's zero stays theirs. Our own is no longer known to be safe, and is judged like a first adoption.
fn for_new_source(memory: &Memory) -> Memory {
    let adopted = memory.adopted && memory.asleep_since.is_none();
    Memory { adopted, asleep_since: None, commits_at_risk: false, groups: Vec::new(), ..*memory }
}
