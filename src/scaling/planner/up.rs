//! Going up: to the cheapest count, at the last moment at which that is still the cheapest.

use super::options::{BEARABLE_STRAIN, Options, PLANNED_STRAIN};
use super::projection::Premise;
use crate::scaling::estimate::{Basis, Hold, MARGIN};
use crate::scaling::forecast::Expected;
use crate::scaling::queue::Outcome;
use crate::scaling::spread::{self, BETTER};
use crate::scaling::{Proposal, Reason, Replicas, count, grouped, rate, span};

/// A step that rests on a guess goes no further than to this many pods, or to this many times the count.
const BOLDEST_GUESS: Replicas = 32;
const BOLDEST_FACTOR: Replicas = 4;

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
        let rise = Some((starts_in, starts_in + run.peaks_for, run.rate));
        let premise = Premise {
            rise,
            counts_backlog: false,
            horizon: starts_in + run.lasts + estimate.allowed,
            ..options.premise(speed, 0.0)
        };
        (current == 0 || options.strain(&owners, &run, speed) > BEARABLE_STRAIN)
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
    let stay = options.project(premise).finish();
    if current > 0 && stay.longest_wait <= estimate.allowed / MARGIN && rise.is_none() {
        return Up::No;
    }
    let is_guess = estimate.speeds.basis != Basis::Measured;
    let most = options.counts.most.min(if is_guess {
        BOLDEST_GUESS.max(BOLDEST_FACTOR * current)
    } else {
        Replicas::MAX
    });
    let Some(now) = best(options, premise, rise, most) else { return Up::Cannot };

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
        if can_wait(options, premise, now.pods, price) {
            return Up::No;
        }
    }
    Up::To(match rise {
        Some(run) => for_rise(options, &run, now.pods),
        None => for_backlog(options, premise, stay, now.pods),
    })
}

/// An overload may pass by itself, so a step waits for the next reading while that costs less than it may save.
/// Once the pods are there, it is expected to go on for as long as the wait that it has built.
fn can_wait(options: &Options, premise: Premise, pods: Replicas, price: f64) -> bool {
    let (estimate, speed, step) = (options.estimate, premise.speed, options.estimate.cost.step);
    let (present, loads) = (options.present(), || estimate.loads.iter());
    let capacity = speed / spread::busiest(&present, loads().map(|load| load.share));
    let lasts = estimate.lead() + estimate.delay;
    let brief =
        Premise { rate: premise.rate.min(capacity), rise: Some((0.0, lasts, premise.rate)), ..premise };
    let harm_after =
        |delay| options.cost_of(options.project(brief).until_joined(delay).then(options.owners(pods)), speed);
    let would_pass =
        spread::busiest(&present, loads().map(|load| load.queue.backlog)) <= speed * estimate.goal;
    let more = f64::from(pods - options.counts.current);
    // The longer an overload has lasted, the less likely it is to end by the next reading.
    let has_lasted = estimate.backlog() / (premise.rate - capacity).max(1e-9);
    let chance = if would_pass { (step / has_lasted.max(estimate.allowed)).min(1.0) } else { 0.0 };
    harm_after(step) - harm_after(0.0) < more * step + chance * (2.0 * price + more * premise.horizon)
}

/// The cheapest count above the present one.
fn best(options: &Options, premise: Premise, rise: Option<Expected>, most: Replicas) -> Option<Choice> {
    let rate = rise.map_or(premise.rate, |run| run.rate);
    let (estimate, current, speed) = (options.estimate, options.counts.current, premise.speed);
    let joined = options.project(premise).until_joined(0.0);
    let pod_time = |pods: Replicas| f64::from(pods - current) * premise.horizon;
    let choice = |pods, owners| Choice {
        pods,
        cost: pod_time(pods) + options.cost_of(joined.clone().then(owners), speed),
    };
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
        if best.as_ref().is_some_and(|best| pod_time(pods) >= best.cost) {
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
        if rise.map_or_else(
            || options.sustains(&owners, rate, speed),
            |run| options.strain(&owners, &run, speed) <= PLANNED_STRAIN,
        ) {
            let choice = choice(pods, owners);
            best = best.filter(|best| best.cost <= choice.cost).or(Some(choice));
        } else {
            nearest = Some(pods);
        }
    }
    best.or_else(|| Some(choice(nearest?, options.owners(nearest?))))
}

fn for_backlog(options: &Options, premise: Premise, stay: Outcome, pods: Replicas) -> Proposal {
    let estimate = options.estimate;
    let (waiting, arriving, speed) =
        (grouped(estimate.backlog().round() as u64), rate(estimate.rate), rate(premise.speed));
    let busiest = rate(spread::busiest(
        &options.owners(pods),
        estimate.loads.iter().map(|load| load.share * estimate.rate),
    ));
    let have_waited =
        if estimate.backlog().round() == 1.0 { "message has waited" } else { "messages have waited" };
    let (oldest, more) = (span(estimate.delay), count(pods, "pod"));
    let (reason, message) = match estimate.speeds.basis {
        Basis::Silence => (
            Reason::TryingMore,
            format!(
                "{waiting} {have_waited} up to {oldest} and no member commits any, so {more} are tried; they go again if that changes nothing"
            ),
        ),
        Basis::Least => (
            Reason::TryingMore,
            format!(
                "{waiting} {have_waited} up to {oldest}, {arriving} arrive and a member has shown only {speed}, so {more} are tried; they go again if that changes nothing"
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
