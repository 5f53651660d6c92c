//! Going down: once the pods that it saves have paid for the rebalance, and for the lateness that it causes.
//!
//! Traffic is expected to stay low for about as long as it has been low, or until the next run of a pattern.

use super::options::{Options, PLANNED_STRAIN};
use super::projection::Premise;
use crate::scaling::estimate::Outgrown;
use crate::scaling::forecast::Stretch;
use crate::scaling::spread::{self, BETTER};
use crate::scaling::{Behavior, Proposal, Reason, Replicas, Secs, count, rate, span};

/// A load is like an earlier one down to this share of it.
const SAME_LOAD: f64 = 0.95;
/// However many pods a step saves, it waits this share of a rescale's price: a short lull proves nothing.
const LEAST_WAIT: f64 = 0.5;
/// Each recent overload at a count lengthens the wait for it by this many prices, up to a limit.
const WAIT_PER_OVERLOAD: f64 = 1.25;
const MOST_OVERLOADS: f64 = 8.0;
const OVERLOADS_FADE: Secs = 3600.0;
/// A count was overloaded when its busiest member's queue took this share of the allowed wait.
const OVERLOADED: f64 = 0.75;
/// A backlog under this share of the allowed wait counts as drained.
const DRAINED: f64 = 0.3;
/// Traffic under this share of its mean is still falling.
const FALLING: f64 = 0.5;
/// A count is not tried again under the load that overloaded it for this long.
const FAILURE_COUNTS_FOR: Secs = 6.0 * 3600.0;
/// A try of fewer pods may fail and cost two rebalances, so the first waits at least this long.
const FIRST_PROBE: Secs = 600.0;
/// A count must fit the mean of the traffic since it was last overloaded, over at most this long.
const LONGEST_MEAN: Secs = 900.0;
/// No step down is made sooner after a restart, or after a gap in the readings.
const SHORTEST_WATCH: Secs = 60.0;

/// A smaller count that would do.
struct Offer {
    pods: Replicas,
    /// The messages a second of its busiest member.
    busiest: f64,
    /// How long the pods that it saves take to pay for the step.
    pays_after: Secs,
    due_in: Secs,
    /// The reserve is what it waits for.
    is_reserved: bool,
}

/// Fewer pods, or why not yet. `None` when no smaller count would do.
pub fn consider(options: &Options, behavior: &Behavior, fewest: Replicas) -> Option<Proposal> {
    let (estimate, current) = (options.estimate, options.counts.current);
    let speed = options.hoped_speed();
    if estimate.watched_for == 0.0
        || estimate.owners.is_empty()
        || (speed == 0.0 && (estimate.mean_rate > 0.0 || estimate.backlog() > 0.0))
    {
        return None;
    }
    let speed = speed.max(1e-9);
    let present = options.busiest(&options.present(), estimate.mean_rate, speed);
    let (mut lightest, mut past, mut offers) = (f64::INFINITY, None, Vec::new());
    for pods in spread::counts(current - 1).into_iter().filter(|&pods| pods < current && pods >= fewest) {
        // A count that is no worse than the present one will do, even where neither is enough.
        let bearable = options.bearable(speed).max(present / BETTER);
        let capped: f64 =
            estimate.loads.iter().map(|load| (load.share * estimate.mean_rate).min(speed / 2.0)).sum();
        if capped > bearable * f64::from(options.spread.members(pods.max(options.counts.floor))) {
            continue;
        }
        let owners = options.owners(pods);
        let busiest = options.busiest(&owners, estimate.mean_rate, speed);
        if busiest < BETTER * lightest && busiest <= bearable {
            let past = past.get_or_insert_with(|| options.forecast.past(3.0 * OVERLOADS_FADE));
            offers.extend(offer(options, behavior, (pods, owners), past, speed));
        }
        lightest = lightest.min(busiest);
    }
    // One step is better than two, so a smaller count is waited for if that wastes less than a rescale.
    let soonest = offers.iter().min_by(|a, b| a.due_in.total_cmp(&b.due_in))?;
    let extra =
        behavior.scale_down_delay.map_or(soonest.pays_after, |delay| delay.as_secs_f64().min(SHORTEST_WATCH));
    let offer = offers.iter().find(|offer| offer.due_in <= soonest.due_in + extra)?;

    let (sure, fewer) = (estimate.speeds.sure, count(offer.pods, "pod"));
    let is_probe = offer.busiest > sure && offer.busiest * BETTER > present;
    let gets = format!(
        "{} arrive, and with {fewer} the busiest member gets {}",
        rate(estimate.mean_rate),
        rate(offer.busiest)
    );
    let sum = match estimate.speeds.most {
        _ if sure == 0.0 => "nothing arrives".to_owned(),
        Some(_) if !is_probe => format!("{gets} of the {} that it handles", rate(sure)),
        _ => format!("{gets}; it has shown {} and may do more", rate(sure)),
    };
    Some(match offer.due_in {
        0.0 if is_probe => Proposal::new(
            offer.pods,
            Reason::TryingFewer,
            format!("{sum}, so that is tried, and the pods come back if it falls behind"),
        ),
        0.0 => Proposal::new(offer.pods, Reason::SpareCapacity, sum),
        due_in => {
            let reason = if offer.is_reserved { Reason::Reserve } else { Reason::ScaleDownDelay };
            Proposal::new(
                current,
                reason,
                format!(
                    "{sum}; it goes down to {} in {} if traffic stays this low",
                    offer.pods,
                    span(due_in.max(1.0))
                ),
            )
        }
    })
}

fn offer(
    options: &Options,
    behavior: &Behavior,
    (pods, owners): (Replicas, Vec<Option<u32>>),
    past: &[(Stretch, bool)],
    speed: f64,
) -> Option<Offer> {
    let (estimate, now, price) = (options.estimate, options.estimate.now, options.estimate.price());
    let saved = f64::from(options.counts.current - pods);
    let busiest = options.busiest(&owners, estimate.mean_rate, speed);
    let is_equal =
        busiest * BETTER <= options.busiest(&options.present(), estimate.mean_rate, speed) && busiest > 0.0;

    // The backlog must have drained, as far as this count would make it wait longer.
    let unseen = estimate.rate * estimate.cost.step.min(estimate.cost.commit_interval);
    let present = options.present();
    let queue = |owners: &[Option<u32>]| {
        spread::busiest(
            owners,
            estimate.loads.iter().map(|load| (load.queue.backlog - load.share * unseen).max(0.0)),
        )
    };
    let drained = (DRAINED * estimate.allowed * estimate.speeds.sure)
        .max(queue(&present) * if is_equal { 1.05 } else { 0.0 });
    let drains_in = if queue(&owners) > drained { estimate.cost.step + queue(&present) / speed } else { 0.0 };
    // While the mean still holds traffic that has ended, a smaller count may be about to fit. Or a rise has just begun.
    let is_falling = estimate.latest_rate < FALLING * estimate.mean_rate && pods > 1;
    let is_rising = !is_equal && options.busiest(&owners, estimate.latest_rate, speed) > speed;
    let moves_for = if is_falling || is_rising { estimate.cost.step } else { 0.0 };

    // Traffic like the present has overloaded this count before, whatever the model says.
    let load = estimate.mean_rate / speed;
    let failed = |step: &Outgrown| {
        step.pods == pods
            && now - step.at < FAILURE_COUNTS_FOR
            && step.load.is_some_and(|then| load > SAME_LOAD * then)
    };
    if estimate.outgrown.iter().any(failed) {
        return None;
    }

    // A run of a pattern brings the pods back, so the step must pay twice before then.
    let needing =
        options.forecast.expected(now).filter(|run| options.strain(&owners, run, speed) > PLANNED_STRAIN);
    let free_for = needing.map(|run| run.earliest - options.notice() - now).reduce(f64::min);
    if free_for.is_some_and(|secs| {
        secs < estimate.lead().max(2.0 * estimate.rebalance_price() * (f64::from(pods) + saved) / saved)
    }) {
        return None;
    }

    let capacity = speed / spread::busiest(&owners, estimate.loads.iter().map(|load| load.share));
    let (overloaded_at, overloads) = match is_equal {
        true => (0.0, 0.0),
        false => overloads(options, pods, past, capacity),
    };
    let known_since = past.first().map_or(now, |(first, _)| first.from).min(now - estimate.watched_for);
    let (calm_for, enough_for) =
        (now - overloaded_at, now - overloaded_at.max(estimate.rescaled_at.unwrap_or(known_since)));

    let premise = Premise { counts_backlog: drains_in == 0.0, ..options.premise(speed, estimate.mean_rate) };
    let mut stepped = options.project(premise);
    let stay = options.cost_of(stepped.clone().finish(), speed);
    stepped.rebalance(estimate.cost.departure, owners);
    let harm = (options.cost_of(stepped.finish(), speed) - stay).max(0.0);
    let pays_after = ((price * f64::from(pods) + harm) / saved).max(LEAST_WAIT * price);

    // A lull in traffic that the count could barely take is no reason to go down.
    let mean = |window: Secs| {
        let within = past.iter().filter(|(_, foreseen)| !foreseen).map(|(stretch, _)| {
            (stretch.secs.min(stretch.from + stretch.secs - (now - window)).max(0.0), stretch.rate)
        });
        let (secs, messages) =
            within.fold((1e-9, 0.0), |(all, messages), (secs, rate)| (all + secs, messages + secs * rate));
        messages / secs
    };
    if !is_equal
        && mean(enough_for.min(pays_after)).max(mean(calm_for.min(LONGEST_MEAN)))
            > options.bearable(speed) / speed * capacity
    {
        return None;
    }

    let reserved_for = options.forecast.reserve.map_or(0.0, |reserve| reserve.stay) - calm_for;
    let due_in = match behavior.scale_down_delay {
        Some(delay) => delay.as_secs_f64() - enough_for,
        None => {
            let is_first_probe =
                busiest > estimate.speeds.sure && estimate.speeds.most.is_none() && !estimate.was_lowered;
            let wait = if is_first_probe { pays_after.max(FIRST_PROBE) } else { pays_after };
            let calm = price * WAIT_PER_OVERLOAD * overloads.min(MOST_OVERLOADS);
            (wait - enough_for).max(calm - calm_for).max(reserved_for)
        }
    };
    let shortest_watch = behavior.scale_down_delay.map_or(SHORTEST_WATCH, |_| SHORTEST_WATCH / 2.0);
    let due_in =
        due_in.max(shortest_watch - estimate.watched_for + 1.0).max(drains_in).max(moves_for).max(0.0);
    Some(Offer { pods, busiest, pays_after, due_in, is_reserved: reserved_for >= due_in })
}

/// When a count of this capacity would last have been overloaded, and how often lately. Runs of a pattern do
/// not count: their pods are there in time.
fn overloads(options: &Options, pods: Replicas, past: &[(Stretch, bool)], capacity: f64) -> (Secs, f64) {
    let (now, allowed) = (options.estimate.now, options.estimate.allowed);
    let (most, mut queue, mut times) = (OVERLOADED * allowed * capacity, 0.0, Vec::new());
    for &(Stretch { from, secs, rate }, foreseen) in past {
        queue = if foreseen { 0.0 } else { (queue + (rate - capacity) * secs).clamp(0.0, most) };
        if queue == most {
            times.push((from, from + secs));
        }
    }
    let stepped = options
        .estimate
        .outgrown
        .iter()
        .filter(|step| step.pods >= pods && !options.forecast.was_foreseen(step.at));
    times.extend(stepped.map(|step| (step.at, step.at)));
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    times.into_iter().fold((0.0, 0.0), |(last, count), (from, until)| {
        let is_another = from - last > allowed;
        (until.max(last), count + if is_another { ((until - now) / OVERLOADS_FADE).exp() } else { 0.0 })
    })
}
