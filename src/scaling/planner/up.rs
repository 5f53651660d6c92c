//! Going up: to the cheapest count, at the last moment at which that is still the cheapest.

use super::options::{HIGHER, Options};
use super::projection::Premise;
use crate::scaling::estimate::{Basis, Hold, MARGIN};
use crate::scaling::forecast::Expected;
use crate::scaling::queue::Outcome;
use crate::scaling::spread::{self, BETTER};
use crate::scaling::{Proposal, Reason, Replicas, Secs, count, grouped, rate, span};

/// While pods start, a second step must ask for this many times as many.
const CLEARLY_MORE: f64 = 1.5;
/// A step that rests on a guess goes no further than to this many pods, or to this many times the count.
const BOLDEST_GUESS: Replicas = 32;
const BOLDEST_FACTOR: Replicas = 4;
/// The chance that an overload ends by itself within one goal.
const MAY_PASS: f64 = 0.5;

pub enum Up {
    To(Proposal),
    /// The present count will be late, and no permitted one would do better.
    Cannot,
    No,
}

struct Choice {
    pods: Replicas,
    cost: f64,
}

pub fn consider(options: &Options) -> Up {
    let (estimate, current) = (options.estimate, options.counts.current);
    let speeds = estimate.speeds;
    let counts_backlog = match estimate.hold {
        Some(Hold::Wholly(_)) if estimate.joining_in.is_none() => return Up::No,
        Some(Hold::ExceptForArrivals(_) | Hold::OnlyByArrivals(_)) => false,
        _ => true,
    };
    let is_waking = current == 0 || (estimate.owners.is_empty() && estimate.joining_in.is_some());
    // What woke a group may be one batch, so at first only its backlog counts.
    let present = Premise {
        counts_backlog,
        ..options.premise(speeds.up, if current == 0 { 0.0 } else { estimate.rate })
    };
    let for_now = match speeds.basis {
        Basis::KeepsUp => Up::No,
        Basis::Least | Basis::Silence if is_waking => Up::No,
        _ => cheapest(options, present, None),
    };
    let for_rise = options.imminent().and_then(|run| {
        let speed = options.hoped_speed().max(run.rate * 1e-6);
        let owners = if current == 0 { Vec::new() } else { options.owners(current) };
        let starts_in = (run.earliest - estimate.now).max(options.estimate.lead());
        let rise = Some((starts_in, starts_in + run.lasts, HIGHER * run.rate));
        let premise = Premise {
            rise,
            counts_backlog: false,
            horizon: starts_in + run.lasts + estimate.allowed,
            ..options.premise(speed, 0.0)
        };
        (current == 0 || !options.absorbs(&owners, &run, speed))
            .then(|| cheapest(options, premise, Some(run)))
    });
    match (for_now, for_rise) {
        (Up::To(now), Some(Up::To(rise))) if now.replicas > rise.replicas => Up::To(now),
        (_, Some(Up::To(rise))) => Up::To(rise),
        (for_now, _) => for_now,
    }
}

fn cheapest(options: &Options, premise: Premise, rise: Option<Expected>) -> Up {
    let (estimate, current, speed) = (options.estimate, options.counts.current, premise.speed);
    let start = options.project(premise);
    let stay = start.clone().finish();
    if current > 0 && stay.longest_wait <= estimate.allowed / MARGIN && rise.is_none() {
        return Up::No;
    }
    let is_guess = estimate.speeds.basis != Basis::Measured;
    let most = options.counts.most.min(if is_guess {
        BOLDEST_GUESS.max(BOLDEST_FACTOR * current)
    } else {
        Replicas::MAX
    });
    let rate = rise.map_or(premise.rate, |run| run.rate);
    let Some(now) = best_after(options, premise, rate, most, 0.0) else { return Up::Cannot };

    if current > 0 && rise.is_none() {
        // Pods that only drain a backlog must go again, and their partitions may then wait.
        let departure =
            (estimate.cost.departure + estimate.cost.pause - estimate.allowed).max(0.0) * premise.rate;
        let departure =
            if options.sustains(&options.present(), premise.rate, speed) { departure } else { 0.0 };
        let price = estimate.price() * f64::from(current)
            + options.cost_of(Outcome { harm: 2.0 * departure, ..stay }, speed);
        if now.cost + price >= options.cost_of(stay, speed) {
            return if stay.longest_wait > 2.0 * estimate.allowed { Up::Cannot } else { Up::No };
        }
        // An overload may pass by itself, so the step waits while that costs less than it may save.
        let step = estimate.cost.step;
        let would_pass =
            spread::busiest(&options.present(), estimate.loads.iter().map(|load| load.queue.backlog))
                <= speed * estimate.goal;
        let may_save = f64::from(would_pass)
            * MAY_PASS
            * (step / estimate.allowed).min(1.0)
            * (2.0 * price + f64::from(now.pods - current) * premise.horizon);
        let can_wait = best_after(options, premise, rate, most, step)
            .is_some_and(|later| later.cost < now.cost + may_save);
        // While pods start, a second step is made only if the first clearly falls short.
        if can_wait
            || (estimate.joining_in.is_some() && f64::from(now.pods) < CLEARLY_MORE * f64::from(current))
        {
            return Up::No;
        }
    }
    Up::To(match rise {
        Some(run) => for_rise(options, &run, now.pods),
        None => for_backlog(options, premise, stay, now.pods),
    })
}

/// The cheapest count above the present one, if it is asked for after `delay`.
fn best_after(options: &Options, premise: Premise, rate: f64, most: Replicas, delay: Secs) -> Option<Choice> {
    let (estimate, current, speed) = (options.estimate, options.counts.current, premise.speed);
    let joined = options.project(premise).until_joined(delay);
    let backlogs = || {
        estimate.loads.iter().map(|load| {
            if premise.counts_backlog { load.queue.backlog.min(speed * estimate.allowed) } else { 0.0 }
        })
    };
    let weigh =
        |owners: &[Option<u32>]| [options.busiest(owners, rate, speed), spread::busiest(owners, backlogs())];
    let mut lightest = if current == 0 { [f64::INFINITY; 2] } else { weigh(&options.present()) };
    let heaviest = lightest[0] / BETTER;
    // The best count that keeps up with arrivals, or failing that the one that comes nearest.
    let (mut best, mut nearest) = (None::<Choice>, None);
    for pods in spread::counts(most).into_iter().filter(|&pods| pods > current) {
        let pod_time = f64::from(pods - current) * (premise.horizon - delay);
        if best.as_ref().is_some_and(|best| pod_time >= best.cost) {
            break;
        }
        let owners = options.owners(pods);
        let loads = weigh(&owners);
        if loads[0] > heaviest
            || loads.iter().zip(lightest).all(|(&load, lightest)| load >= BETTER * lightest)
        {
            continue;
        }
        lightest = [loads[0].min(lightest[0]), loads[1].min(lightest[1])];
        let cost = |owners| {
            let mut projection = joined.clone();
            projection.rebalance(estimate.cost.warm_up, owners);
            pod_time + options.cost_of(projection.finish(), speed)
        };
        if options.sustains(&owners, rate, speed) {
            let choice = Choice { pods, cost: cost(owners) };
            best = best.filter(|best| best.cost <= choice.cost).or(Some(choice));
        } else {
            nearest = Some(pods);
        }
    }
    best.or_else(|| {
        let (pods, mut projection) = (nearest?, joined);
        projection.rebalance(estimate.cost.warm_up, options.owners(pods));
        Some(Choice {
            pods,
            cost: f64::from(pods - current) * (premise.horizon - delay)
                + options.cost_of(projection.finish(), speed),
        })
    })
}

fn for_backlog(options: &Options, premise: Premise, stay: Outcome, pods: Replicas) -> Proposal {
    let estimate = options.estimate;
    let (waiting, arriving, speed) =
        (grouped(estimate.backlog().round() as u64), rate(estimate.rate), rate(premise.speed));
    let busiest = rate(spread::busiest(
        &options.owners(pods),
        estimate.loads.iter().map(|load| load.share * estimate.rate),
    ));
    let (oldest, more) = (span(estimate.delay), count(pods, "pod"));
    let (reason, message) = match estimate.speeds.basis {
        Basis::Silence => (
            Reason::TryingMore,
            format!(
                "{waiting} messages have waited up to {oldest} and no member commits any, so {more} are tried; they go again if that changes nothing"
            ),
        ),
        Basis::Least => (
            Reason::TryingMore,
            format!(
                "{waiting} messages have waited up to {oldest}, {arriving} arrive and a member has shown only {speed}, so {more} are tried; they go again if that changes nothing"
            ),
        ),
        _ if premise.rate == 0.0 && estimate.owners.is_empty() => (
            Reason::DelayPredicted,
            format!("a member handles {speed}, so doing the {waiting} that wait in time takes {more}"),
        ),
        _ => {
            let late = if stay.longest_wait > premise.horizon {
                "ever longer".into()
            } else {
                span(stay.longest_wait).to_string()
            };
            (
                Reason::DelayPredicted,
                format!(
                    "messages would wait {late} without more pods: {waiting} are waiting, {arriving} arrive and a member handles {speed}; with {more} the busiest gets {busiest}"
                ),
            )
        }
    };
    Proposal::new(pods, reason, message)
}

fn for_rise(options: &Options, run: &Expected, pods: Replicas) -> Proposal {
    Proposal::new(
        pods,
        Reason::RiseExpected,
        format!("{}, which takes {}", super::words::rise(run, options.estimate.now), count(pods, "pod")),
    )
}
