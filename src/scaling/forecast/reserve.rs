//! Sizes the reserve for rises that come at random, by replaying the group's own traffic.

use super::traffic::Stretch;
use crate::scaling::estimate::Estimate;
use crate::scaling::queue::{Queue, Service};
use crate::scaling::spread::{self, Spread};
use crate::scaling::{Replicas, Secs};

/// Rises have not ended before this long has passed without one.
const SHORTEST_LULL: Secs = 86400.0;
/// How long a rise takes to show, beyond one reading.
const NOTICED_AFTER: Secs = 5.0;
/// The share of the allowed lateness that a reserve is sized for. The rest is for what the replay gets wrong.
const AIM: f64 = 0.8;
/// Besides none, the times for which the pods of a rise may stay after it.
const STAYS: [Secs; 5] = [600.0, 1200.0, 1800.0, 3600.0, 7200.0];
/// Late messages further apart than this belong to different rises.
const SAME_RISE: Secs = 900.0;
/// Fewer rises than this may be one-offs.
const FEWEST_RISES: usize = 3;
/// The rises have ended once none came for this many times the usual gap.
const ENDED_AFTER: f64 = 8.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reserve {
    /// The fewest pods to keep.
    pub floor: Replicas,
    /// How long the pods that a rise needed stay after it.
    pub stay: Secs,
    /// The percent of messages that would have been late without it, and with it.
    pub late: (f64, f64),
    /// The pods that it adds on average.
    pub extra_pods: f64,
}

/// A count, and the messages a second that it handles before its busiest member falls behind.
type Capacity = (Replicas, f64);

#[derive(Default)]
struct Replay {
    /// In pod-seconds, without and with the price of the rescales.
    pods: f64,
    cost: f64,
    /// For each rise with late messages: when it ended, and how many.
    rises: Vec<(Secs, f64)>,
}

/// `stretches` are each paired with whether a pattern foresaw it. `None` when no reserve is needed.
pub fn size(
    estimate: &Estimate,
    stretches: &[(Stretch, bool)],
    most: Replicas,
    on_time_percent: f64,
) -> Option<Reserve> {
    let (spread, mut capacities) = (Spread::new(estimate), Vec::<Capacity>::new());
    for pods in spread::counts(most) {
        let capacity = estimate.speeds.sure
            / spread::busiest(&spread.owners(pods), estimate.loads.iter().map(|load| load.share));
        // Neighbouring counts differ too little to be worth a replay each.
        if capacities.last().is_none_or(|&(_, best)| capacity > 1.05 * best) {
            capacities.push((pods, capacity));
        }
    }
    let messages: f64 = stretches.iter().map(|(stretch, _)| stretch.secs * stretch.rate).sum();
    let span: Secs = stretches.iter().map(|(stretch, _)| stretch.secs).sum();
    // The worst rise is left out: it may never come again.
    let late = |replay: &Replay| {
        let each = || replay.rises.iter().map(|&(_, late)| late);
        100.0 * (each().sum::<f64>() - each().fold(0.0, f64::max)) / messages
    };
    let allowed = (100.0 - on_time_percent) * AIM;

    let bare = replay(estimate, stretches, &capacities, 0, 0.0);
    let (&(first, _), &(last, _)) = bare.rises.first().zip(bare.rises.last())?;
    let has_ended =
        estimate.now - last > (ENDED_AFTER * (last - first) / bare.rises.len() as f64).max(SHORTEST_LULL);
    if late(&bare) <= allowed || bare.rises.len() < FEWEST_RISES || has_ended {
        return None;
    }
    // Where no reserve is enough, as under a hot partition, one is only worth what it achieves.
    let allowed = allowed + late(&replay(estimate, stretches, &capacities, capacities.len() - 1, 0.0));
    let options = [0.0].into_iter().chain(STAYS).filter_map(|stay| {
        let mut replays =
            (0..capacities.len()).map(|floor| (floor, replay(estimate, stretches, &capacities, floor, stay)));
        replays.find(|(_, replay)| late(replay) <= allowed).map(|(floor, replay)| (floor, stay, replay))
    });
    let (floor, stay, best) = options.min_by(|a, b| a.2.cost.total_cmp(&b.2.cost))?;
    let extra_pods = ((best.pods - bare.pods) / span).max(0.0);
    (floor > 0 || stay > 0.0).then(|| Reserve {
        floor: capacities[floor].0,
        stay,
        late: (late(&bare), late(&best)),
        extra_pods,
    })
}

/// The planner in outline: up when arrivals outrun the pods, one start-up late, and down after a wait.
fn replay(
    estimate: &Estimate,
    stretches: &[(Stretch, bool)],
    capacities: &[Capacity],
    floor: usize,
    stay: Secs,
) -> Replay {
    let (busy, goal) = (estimate.busy(estimate.speeds.sure), estimate.goal);
    let enough = |rate: f64| {
        capacities.partition_point(|&(_, capacity)| capacity * busy < rate).clamp(floor, capacities.len() - 1)
    };
    let (stay, lead) = (stay.max(estimate.price()), estimate.lead() - estimate.cost.pause + NOTICED_AFTER);
    let (mut replay, mut queue) = (Replay::default(), Queue::default());
    // The count that works and the one that is asked for, as indexes; when they will be the same; and when fewer will do.
    let (mut working, mut asked) = (enough(stretches[0].0.rate), enough(stretches[0].0.rate));
    let (mut ready_at, mut needed_until) = (0.0, 0.0);
    for &(Stretch { from, secs, rate }, foreseen) in stretches {
        let (mut now, end, needed) = (from, from + secs, enough(rate));
        while now < end {
            let before = asked;
            if foreseen && needed > working {
                (working, asked) = (needed, asked.max(needed));
            } else if needed > asked && rate > capacities[asked].1 {
                let backlog = queue.backlog + (rate - capacities[working].1) * lead;
                (asked, ready_at) = (enough(rate.max(backlog / goal)), now + lead);
            } else if needed < asked && asked == working && now >= needed_until && queue.backlog == 0.0 {
                (working, asked) = (needed, needed);
            }
            if asked != before {
                replay.cost += estimate.price() * f64::from(capacities[before.min(asked)].0);
            }
            if needed >= asked || asked > before {
                needed_until = end + if foreseen { 0.0 } else { stay };
            }
            let next = if asked > working {
                ready_at
            } else if needed < asked {
                needed_until.max(now + goal)
            } else {
                end
            };
            let (pods, speed) = capacities[working];
            let turns =
                (1.0 - f64::from(pods * estimate.members_per_pod) / estimate.loads.len() as f64).max(0.0);
            let secs = (next.min(end) - now).max(1.0);
            let late = queue.serve(secs, rate, Service { speed, turns, allowed: goal }).late;
            replay.pods += f64::from(capacities[asked].0) * secs;
            now += secs;
            match replay.rises.last_mut().filter(|(at, _)| now - secs - at < SAME_RISE) {
                _ if late <= 0.0 => {}
                Some(rise) => *rise = (now, rise.1 + late),
                None => replay.rises.push((now, late)),
            }
            if asked > working && now >= ready_at {
                queue.pause(estimate.cost.pause, rate);
                working = asked;
            }
        }
    }
    replay.cost += replay.pods;
    replay
}
