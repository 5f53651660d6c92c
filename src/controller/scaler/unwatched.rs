//! When a sleeping target must be woken because its scaler would not notice a record.

use std::time::Duration;

use crate::scaling::{Problem, Reading, Reason, Span, Time, Why};

/// Brokers that are away take no records either, and to wake a whole fleet for each outage would help nobody.
const OUTAGE: Duration = Duration::from_secs(600);
/// Brokers that refuse the operator may still serve the consumers. This allows for a credential's rotation.
const REFUSAL: Duration = Duration::from_secs(30);

pub fn waking(cause: &str) -> Why {
    Why::new(Reason::Waking, format!("one pod runs, since no record would wake the target: {cause}"))
}

/// Since when a group could not be read.
#[derive(Default)]
pub struct Unreadable(Option<Time>);

impl Unreadable {
    /// Returns why the target should not sleep on, once that has lasted too long.
    pub fn follow(&mut self, readings: &[Reading], now: Time) -> Option<Why> {
        let problems =
            readings.iter().filter_map(|it| it.as_ref().map_or_else(Some, |it| it.problem.as_ref()));
        let gravest =
            problems.filter_map(|problem| Some((patience(problem)?, problem))).min_by_key(|it| it.0);
        self.0 = gravest.map(|_| self.0.unwrap_or(now));
        let (patience, problem) = gravest?;
        (now - self.0? >= patience).then(|| {
            waking(&format!("Kafka has been unreadable for {}: {}", Span(patience), problem.message))
        })
    }
}

fn patience(problem: &Problem) -> Option<Duration> {
    use Reason::{BrokersUnreachable, Connecting, GroupNotFound, PartialData, TopicNotFound};
    match problem.reason {
        // These are answers, and the decision knows what they mean.
        GroupNotFound | TopicNotFound => None,
        Connecting | BrokersUnreachable | PartialData => Some(OUTAGE),
        _ => Some(REFUSAL),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which a target would be woken, if `reason_at` gives each second's problem.
    fn woken_at(reason_at: impl Fn(u64) -> Option<Reason>) -> Option<u64> {
        let mut unreadable = Unreadable::default();
        (0..3600).find(|&second| {
            let reading = reason_at(second).map_or(Ok(Default::default()), |it| Err(Problem::new(it, "")));
            unreadable.follow(&[reading], Time::from_secs(second)).is_some()
        })
    }

    #[test]
    fn a_refusal_ends_a_sleep_soon_and_an_outage_only_if_it_lasts() {
        assert_eq!(woken_at(|_| Some(Reason::AuthenticationFailed)), Some(30));
        assert_eq!(woken_at(|_| Some(Reason::BrokersUnreachable)), Some(600));
        assert_eq!(woken_at(|second| (second % 400 > 0).then_some(Reason::BrokersUnreachable)), None);
        assert_eq!(woken_at(|_| Some(Reason::TopicNotFound)), None);
    }
}
