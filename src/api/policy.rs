//! From a spec to the policy that decisions follow.

use std::time::Duration;

use super::{Interval, Kafka, Mechanism, Mode, OffsetReset, Spec, Wake};
use crate::pattern::compile;
use crate::scaling::{self, Behavior, Fallback, Goal, Policy, Schedule};

/// What the schema cannot check, or did not because the spec never met an API server.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("{field}: {problem}")]
pub struct SpecError {
    pub field: &'static str,
    pub problem: String,
}

impl Spec {
    /// The main group, then the additional ones.
    pub fn groups(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.consumer_group).chain(&self.additional_groups)
    }

    /// `excludeTopics` as one regular expression.
    pub fn excluded_pattern(&self) -> Option<String> {
        let pattern = |name: &String| name.split('*').map(regex::escape).collect::<Vec<_>>().join(".*");
        let patterns: Vec<_> = self.exclude_topics.iter().map(pattern).collect();
        (!patterns.is_empty()).then(|| patterns.join("|"))
    }

    pub fn policy(&self) -> Result<Policy, SpecError> {
        if let Some(Err(cause)) = self.topic_pattern.as_deref().map(compile) {
            return Err(SpecError {
                field: "spec.topicPattern",
                problem: format!("not a regular expression: {cause}"),
            });
        }
        if let Some(Err(cause)) = self.excluded_pattern().as_deref().map(compile) {
            let problem = format!("the list is too long, so cover several names with `*`: {cause}");
            return Err(SpecError { field: "spec.excludeTopics", problem });
        }
        let goal = self.goal.clone().unwrap_or_default();
        let behavior = self.behavior.clone().unwrap_or_default();
        let optional =
            |field, interval: &Option<Interval>| interval.as_ref().map(|text| parse(field, text)).transpose();
        let max_delay = optional("spec.goal.maxDelay", &goal.max_delay)?.unwrap_or(Goal::DEFAULT_MAX_DELAY);
        let fallback = self.fallback.as_ref().map(|fallback| {
            Ok(Fallback {
                after: parse("spec.fallback.after", &fallback.after)?,
                replicas: fallback.replicas,
            })
        });
        let schedules = self.schedules.iter().enumerate().map(|(index, it)| {
            Schedule::new(&it.start, &it.end, &it.time_zone, it.min_replicas).map_err(|problem| SpecError {
                field: "spec.schedules",
                problem: format!("in schedule {}, {problem}", index + 1),
            })
        });
        Ok(Policy {
            goal: match (goal.lag_per_replica, goal.one_per_partition) {
                (Some(lag), _) => Goal::LagPerReplica(lag.max(1)),
                (None, Some(true)) => Goal::OnePerPartition,
                (None, _) => Goal::MaxDelay(max_delay),
            },
            on_time_percent: goal.on_time_percent.unwrap_or(Policy::DEFAULT_ON_TIME_PERCENT),
            min_replicas: self.min_replicas,
            min_awake_replicas: self.min_awake_replicas.unwrap_or(0),
            schedules: schedules.collect::<Result<_, _>>()?,
            max_replicas: self.max_replicas,
            spare_replicas: self.spare_replicas,
            consumers_per_pod: self.consumers_per_pod.map(|members| members.max(1)),
            offset_reset: match self.offset_reset {
                OffsetReset::Latest => scaling::OffsetReset::Latest,
                OffsetReset::Earliest => scaling::OffsetReset::Earliest,
            },
            behavior: Behavior {
                scale_down_delay: optional("spec.behavior.scaleDownDelay", &behavior.scale_down_delay)?,
                idle_timeout: optional("spec.behavior.idleTimeout", &behavior.idle_timeout)?
                    .unwrap_or(Behavior::DEFAULT_IDLE_TIMEOUT),
                wake: match behavior.wake.unwrap_or_default() {
                    Wake::Immediately => scaling::Wake::Immediately,
                    Wake::WhenDue => scaling::Wake::WhenDue,
                },
                max_step_up: behavior.max_step_up,
                max_step_down: behavior.max_step_down,
            },
            fallback: fallback.transpose()?,
            mode: match self.mode {
                Mode::Auto => scaling::Mode::Auto,
                Mode::Observe => scaling::Mode::Observe,
                Mode::Suspend => scaling::Mode::Suspend,
            },
        })
    }
}

impl Kafka {
    /// Refuses to send a password or a token unencrypted, unless `allowPlainText` asks for that.
    ///
    /// This is no rule of the CRD's, since before Kubernetes 1.33 a stored scaler that broke one could not have
    /// its status written. SCRAM and Kerberos send no secret, and the CRD ties AWS_MSK_IAM to TLS.
    pub fn check_encryption(&self) -> Result<(), SpecError> {
        let Some(sasl) = self.sasl.as_ref().filter(|_| !self.allow_plain_text) else { return Ok(()) };
        let is_http = sasl.oauth.as_ref().is_some_and(|oauth| !oauth.token_url.starts_with("https://"));
        let (secret, remedy) = match sasl.mechanism {
            _ if is_http => ("client secret", "use an https tokenUrl"),
            Mechanism::Plain if self.tls.is_none() => ("password", "add `tls: {}` beside sasl"),
            Mechanism::OAuthBearer if self.tls.is_none() => ("token", "add `tls: {}` beside sasl"),
            _ => return Ok(()),
        };
        let problem = format!(
            "the {secret} would travel unencrypted: {remedy}, or add `allowPlainText: true` beside sasl to accept that"
        );
        Err(SpecError { field: "spec.kafka.sasl", problem })
    }
}

fn parse(field: &'static str, interval: &Interval) -> Result<Duration, SpecError> {
    let problem = || format!("{:?} is not a duration such as 30s, 5m or 1h30m", interval.0);
    interval.duration().ok_or_else(|| SpecError { field, problem: problem() })
}
