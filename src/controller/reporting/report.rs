//! What one pass over a scaler found, and the conditions that follow from it.

use crate::api::Finding;
use crate::scaling::{Decision, Figures, Memory, Replicas, Timeliness, Why};

pub struct Report {
    pub generation: i64,
    pub outcome: Outcome,
    /// Of the target's pods.
    pub selector: Option<String>,
    pub memory: Memory,
}

#[expect(clippy::large_enum_variant, reason = "a report lives for one pass, and nearly all are decided")]
pub enum Outcome {
    /// The spec or the target leaves nothing to decide.
    Blocked {
        why: Why,
        current: Option<Replicas>,
        /// What Kafka shows all the same.
        measured: Option<(Figures, Timeliness)>,
    },
    Decided {
        current: Replicas,
        decision: Decision,
        observing: bool,
        /// What keeps the scaler from reading Kafka or from scaling.
        fault: Option<Why>,
    },
}

impl Outcome {
    pub fn decision(&self) -> Option<&Decision> {
        match self {
            Self::Blocked { .. } => None,
            Self::Decided { decision, .. } => Some(decision),
        }
    }
}

impl Report {
    pub fn decision(&self) -> Option<&Decision> {
        self.outcome.decision()
    }

    pub fn why(&self) -> &Why {
        match &self.outcome {
            Outcome::Blocked { why, .. } | Outcome::Decided { decision: Decision { why, .. }, .. } => why,
        }
    }

    pub fn fault(&self) -> Option<&Why> {
        match &self.outcome {
            Outcome::Blocked { why, .. } => Some(why),
            Outcome::Decided { fault, .. } => fault.as_ref(),
        }
    }

    pub fn current(&self) -> Option<Replicas> {
        match self.outcome {
            Outcome::Blocked { current, .. } => current,
            Outcome::Decided { current, .. } => Some(current),
        }
    }

    pub fn desired(&self) -> Option<Replicas> {
        self.decision().map(|decision| decision.replicas)
    }

    pub fn cap(&self) -> Option<Replicas> {
        Some(self.decision()?.cap.as_ref()?.replicas)
    }

    pub fn figures(&self) -> Figures {
        match &self.outcome {
            Outcome::Blocked { measured, .. } => measured.as_ref().map(|it| it.0).unwrap_or_default(),
            Outcome::Decided { decision, .. } => decision.figures,
        }
    }

    pub fn timeliness(&self) -> Option<&Timeliness> {
        match &self.outcome {
            Outcome::Blocked { measured, .. } => measured.as_ref().map(|it| &it.1),
            Outcome::Decided { decision, .. } => Some(&decision.timeliness),
        }
    }

    pub fn diagnoses(&self) -> &[Why] {
        self.decision().map_or(&[], |decision| &decision.diagnoses)
    }

    pub fn is_observing(&self) -> bool {
        matches!(self.outcome, Outcome::Decided { observing: true, .. })
    }

    /// Lateness, a limit or a diagnosis leaves `Ready` true: GitOps tools wait on it.
    pub fn conditions(&self) -> [Finding<'_>; 5] {
        fn because(holds: Option<bool>, why: &Why) -> (Option<bool>, &'static str, &str) {
            (holds, why.reason.as_str(), &why.message)
        }
        let (decision, fault) = (self.decision(), self.fault());
        let ready = match fault {
            Some(why) => because(Some(false), why),
            None => (Some(true), "Working", "the group and the target can be read"),
        };
        let active = match decision.and_then(|decision| decision.inactive.as_ref()).or(fault) {
            Some(why) => because(Some(false), why),
            None if self.is_observing() => {
                (Some(false), "Observing", "mode is Observe, so nothing is scaled")
            }
            None => (Some(true), "FollowingDemand", "the count follows the goal"),
        };
        let limited = match decision.and_then(|decision| decision.limit.as_ref()) {
            Some(why) => because(Some(true), why),
            None => (Some(false), "NotLimited", "no limit binds"),
        };
        let healthy = match (self.diagnoses().first(), fault.filter(|_| self.figures().lag.is_none())) {
            (Some(why), _) => because(Some(false), why),
            (None, Some(why)) => because(None, why),
            (None, None) => (Some(true), "NoDiagnosis", "nothing is known to be wrong"),
        };
        let on_time = match self.timeliness().map(|it| (it.on_time, it.message.as_str())) {
            Some((Some(true), message)) => (Some(true), "WithinGoal", message),
            Some((Some(false), message)) => (Some(false), "Late", message),
            Some((None, message)) if !message.is_empty() => (None, "NotMeasured", message),
            _ => (None, "NotMeasured", fault.map_or("the wait is not known yet", |why| &why.message)),
        };
        [
            ("Ready", ready),
            ("ScalingActive", active),
            ("ScalingLimited", limited),
            ("ConsumersHealthy", healthy),
            ("OnTime", on_time),
        ]
        .map(|(type_, (holds, reason, message))| Finding { type_, holds, reason, message })
    }
}
