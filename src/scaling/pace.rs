//! Delays and step limits: how fast the count may follow demand.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Behavior, Proposal, Reason, Replicas, Span, Time};

/// Without a wait between steps, a step limit would limit nothing.
const STEP_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub struct Pace {
    /// Each count that was demanded with the last time it was, the highest and oldest first.
    peaks: VecDeque<(Time, Replicas)>,
    replicas: Option<Replicas>,
    rescaled_at: Option<Time>,
}

impl Pace {
    pub fn follow(&mut self, replicas: Replicas, now: Time) {
        if self.replicas.replace(replicas).is_some_and(|before| before != replicas) {
            self.rescaled_at = Some(now);
        }
    }

    /// Starts the scale-down delay anew, since demand was not known until now.
    pub fn restart_delay(&mut self) {
        self.peaks.clear();
    }

    /// Goes no lower than the highest demand of the last `delay`.
    pub fn delay(&mut self, demand: Proposal, current: Replicas, delay: Duration, now: Time) -> Proposal {
        if self.peaks.is_empty() {
            self.peaks.push_back((now, current));
        }
        while self.peaks.pop_back_if(|(_, peak)| *peak <= demand.replicas).is_some() {}
        while self.peaks.pop_front_if(|(at, _)| now - *at >= delay).is_some() {}
        self.peaks.push_back((now, demand.replicas));
        match self.peaks[0].1.min(current) {
            held if held <= demand.replicas => demand,
            held if held < current => {
                let message = format!(
                    "{}, and no more than {held} were needed for {}",
                    demand.why.message,
                    Span(delay)
                );
                Proposal::new(held, demand.why.reason, message)
            }
            held => {
                let message = format!("{}, but going down waits for {}", demand.why.message, Span(delay));
                Proposal::new(held, Reason::ScaleDownDelay, message)
            }
        }
    }

    /// The step that a limit allows towards `wanted`, if that is less than the whole way.
    pub fn limit_step(
        &self,
        wanted: &Proposal,
        current: Replicas,
        behavior: &Behavior,
        now: Time,
    ) -> Option<Proposal> {
        let up = wanted.replicas > current;
        let (field, limit) =
            if up { ("maxStepUp", behavior.max_step_up) } else { ("maxStepDown", behavior.max_step_down) };
        let limit = limit?;
        let resting = current > 0 && self.rescaled_at.is_some_and(|at| now - at < STEP_INTERVAL);
        let step = if resting { 0 } else { limit };
        if wanted.replicas.abs_diff(current) <= step {
            return None;
        }
        let message =
            format!("{}, but {field} allows {limit} every {}", wanted.why.message, Span(STEP_INTERVAL));
        Some(Proposal::new(if up { current + step } else { current - step }, Reason::StepLimit, message))
    }
}
