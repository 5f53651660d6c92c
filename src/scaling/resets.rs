//! Notices a tool that keeps putting `replicas` back, as Argo CD and Flux do when a manifest sets it.

use std::time::Duration;

use super::{Reason, Replicas, Target, Time, Why, count};

/// Longer than the usual intervals at which such tools apply their manifests.
const REMEMBERED_FOR: Duration = Duration::from_secs(2 * 3600);
const SHOWN_FOR: Duration = Duration::from_secs(15 * 60);
const FIRST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default)]
pub struct Resets {
    /// Our last write and its time, while it stands.
    written: Option<(Replicas, Time)>,
    streak: Option<Streak>,
}

/// Our writes that one manager replaced with one count.
#[derive(Clone, Debug)]
struct Streak {
    manager: Option<String>,
    replicas: Replicas,
    times: u32,
    last: Time,
    paused_until: Time,
}

impl Resets {
    pub fn wrote(&mut self, replicas: Replicas, now: Time) {
        self.written = Some((replicas, now));
    }

    pub fn observe(&mut self, target: &Target, now: Time) {
        let (replicas, manager) = (target.replicas, target.set_by.as_deref());
        let Some((_, written_at)) = self.written.take_if(|(written, _)| *written != replicas) else { return };
        match &mut self.streak {
            Some(streak)
                if streak.replicas == replicas
                    && streak.manager.as_deref() == manager
                    && now - streak.last < REMEMBERED_FOR =>
            {
                (streak.times, streak.last) = (streak.times + 1, now);
                streak.paused_until =
                    written_at + (FIRST_PAUSE * (1 << (streak.times - 2).min(5))).min(LONGEST_PAUSE);
            }
            other => {
                let manager = manager.map(str::to_owned);
                *other = Some(Streak { manager, replicas, times: 1, last: now, paused_until: now });
            }
        }
    }

    /// Every round of such a fight rebalances the group twice, so the rounds get rarer.
    ///
    /// A pause counts from our write: a count that stood for minutes was worth its rebalances.
    pub fn is_pausing(&self, now: Time) -> bool {
        self.streak.as_ref().is_some_and(|streak| now < streak.paused_until)
    }

    pub fn diagnosis(&self, now: Time) -> Option<Why> {
        let streak =
            self.streak.as_ref().filter(|streak| streak.times > 1 && now - streak.last < SHOWN_FOR)?;
        let who = streak.manager.as_ref().map_or("something".into(), |name| format!("field manager {name}"));
        let message = format!(
            "{who} has set replicas back to {} ({} now): remove replicas from the manifest that it applies, \
             or have it ignore that field",
            streak.replicas,
            count(streak.times, "time"),
        );
        Some(Why::new(Reason::ReplicasReset, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(replicas: Replicas, manager: Option<&str>) -> Target {
        Target { set_by: manager.map(str::to_owned), ..Target::settled(replicas) }
    }

    fn overruled(rounds: &[(Replicas, &str)]) -> Resets {
        let mut resets = Resets::default();
        for &(replicas, manager) in rounds {
            resets.wrote(3, Time::default());
            resets.observe(&set(3, None), Time::default());
            resets.observe(&set(replicas, Some(manager)), Time::default());
            resets.observe(&set(replicas, Some(manager)), Time::default());
        }
        resets
    }

    #[test]
    fn only_the_same_change_made_again_is_a_reset() {
        let named = |rounds| overruled(rounds).diagnosis(Time::default()).is_some();
        assert!(!named(&[(6, "flux")]));
        assert!(!named(&[(6, "kubectl"), (8, "kubectl")]));
        assert!(named(&[(6, "flux"), (6, "flux")]));
    }

    #[test]
    fn resets_that_come_minutes_apart_are_undone_at_once() {
        let mut resets = Resets::default();
        for round in 0..20 {
            let reset_at = Time::from_secs((round + 1) * 600);
            resets.wrote(3, Time::from_secs(round * 600));
            resets.observe(&set(1, Some("flux")), reset_at);
            assert!(!resets.is_pausing(reset_at));
            assert_eq!(resets.diagnosis(reset_at).is_some(), round > 0);
        }
    }

    #[test]
    fn the_pause_and_the_diagnosis_end_once_the_resets_do() {
        let resets = overruled(&[(6, "flux"); 20]);
        assert!(resets.is_pausing(Time::from_secs(200)));
        assert!(!resets.is_pausing(Time::from_secs(300)));
        assert_eq!(resets.diagnosis(Time::default() + SHOWN_FOR), None);
    }
}
