//! The `maxDelay` goal. For each permitted count it projects the members' queues, adds up pod time, lateness
//! and rescales, and takes the cheapest. It keeps no state.

mod down;
mod options;
mod projection;
mod up;
mod words;

pub use self::options::Counts;
use self::options::Options;
use self::up::Up;
use super::estimate::{Estimate, Hold};
use super::forecast::Forecast;
use super::spread;
use super::{Behavior, Outlook, Proposal, Reason, Rise, Secs, Time, Why, duration, rate, span};

/// A sleep through a trickle must last this many times as long as waking takes.
const SHORTEST_DOZE: f64 = 4.0;

pub struct Plan {
    pub proposal: Proposal,
    /// Messages are late or will be, and no permitted count would do better.
    pub is_limited: bool,
}

/// What the rules of sleep need to know of the time ahead.
#[derive(Clone, Debug, Default)]
pub struct Wakefulness {
    /// A pattern's run is near, and its pods are due.
    pub rise: Option<Why>,
    /// A pod is worth keeping, for a reserve or for a run that comes soon.
    pub is_expecting: bool,
    /// How long a sleep can go on until a pod is needed to handle all in time.
    pub slack: Secs,
    /// Sleeping through the present traffic would save more than it costs.
    pub dozing_pays: bool,
}

pub fn plan(estimate: &Estimate, forecast: &Forecast, counts: Counts, behavior: &Behavior) -> Plan {
    let ceiling = estimate.ceiling.filter(|ceiling| ceiling.replicas < counts.most);
    let options = Options::new(
        estimate,
        forecast,
        Counts { most: ceiling.map_or(counts.most, |it| it.replicas), ..counts },
    );
    let plan = |proposal| Plan { proposal, is_limited: false };
    let keep = |why: Why| Proposal { replicas: counts.current.clamp(1, counts.most), why };
    if let Some(back) = estimate.back.into_iter().chain(ceiling).find(|back| back.replicas < counts.current) {
        return plan(back.clone());
    }
    let most = options.counts.most;
    let reserve = forecast.reserve.as_ref().map(words::reserve).filter(|reserve| reserve.replicas <= most);
    let needed = estimate.needed.clone().map(|it| Proposal { replicas: it.replicas.min(most), ..it });
    let floor = reserve.into_iter().chain(needed).max_by_key(|floor| floor.replicas);
    let fewest = floor.as_ref().map_or(0, |floor| floor.replicas);
    let up = up::consider(&options);
    let is_limited = matches!(up, Up::Cannot);
    if let Up::To(more) = up {
        let is_limited =
            !options.sustains(&options.owners(more.replicas), estimate.rate, estimate.speeds.up.max(1e-9))
                && more.why.reason != Reason::RiseExpected;
        return Plan {
            proposal: floor.filter(|floor| floor.replicas > more.replicas).unwrap_or(more),
            is_limited,
        };
    }
    let proposal = match &estimate.hold {
        _ if counts.current == 0 => keep(Why::new(Reason::Learning, "a member's speed is not measured yet")),
        Some(hold @ (Hold::Wholly(_) | Hold::ExceptForArrivals(_) | Hold::FromFalling(_))) => {
            keep(hold.why().clone())
        }
        _ if fewest > counts.current => floor.expect("it was just seen"),
        hold => down::consider(&options, behavior, fewest).unwrap_or_else(|| {
            let fault = hold.as_ref().map(|hold| hold.why().clone());
            let at_ceiling = ceiling.filter(|_| is_limited).map(|ceiling| ceiling.why.clone());
            let reserved = floor
                .filter(|floor| floor.replicas == counts.current && counts.current > 1)
                .map(|floor| floor.why);
            keep(fault.or(at_ceiling).unwrap_or_else(|| steady(&options, is_limited, reserved)))
        }),
    };
    Plan { proposal, is_limited: is_limited && ceiling.is_none() }
}

/// Why the count stays as it is.
fn steady(options: &Options, is_limited: bool, reserved: Option<Why>) -> Why {
    let estimate = options.estimate;
    let goal = estimate.goal;
    let gets =
        spread::busiest(estimate.owners, estimate.loads.iter().map(|load| load.share * estimate.mean_rate));
    let handles = estimate
        .speeds
        .most
        .map_or(String::new(), |_| format!(" and handles {}", rate(estimate.speeds.sure)));
    let sum = format!(
        "the busiest member gets {}{handles}, and messages wait {} against a goal of {}",
        rate(gets),
        span(estimate.delay),
        span(goal)
    );
    let expecting = options
        .forecast
        .expected(estimate.now)
        .find(|run| run.earliest - estimate.now < options.notice() + 2.0 * estimate.price());
    match expecting.filter(|_| options.counts.current > 1) {
        _ if estimate.delay > goal && is_limited => {
            Why::new(Reason::DelayPredicted, format!("{sum}; no permitted count of pods would do better"))
        }
        _ if estimate.delay > goal => {
            Why::new(Reason::DelayPredicted, format!("{sum}: {}", estimate.cause_of_delay))
        }
        Some(run) => {
            Why::new(Reason::RiseExpected, format!("{}, so the pods stay", words::rise(&run, estimate.now)))
        }
        None if estimate.watched_for < 30.0 && estimate.speeds.most.is_none() => {
            Why::new(Reason::Learning, "watching the commits to learn what a member can do")
        }
        None => reserved.unwrap_or_else(|| Why::new(Reason::OnTarget, sum)),
    }
}

/// The highest rise that is expected, and the reserve.
pub fn outlook(forecast: &Forecast, now: Secs) -> Outlook {
    let highest = forecast.expected(now).map(|run| run.rate).fold(0.0, f64::max);
    let next = forecast
        .expected(now)
        .filter(|run| 2.0 * run.rate >= highest)
        .min_by(|a, b| a.earliest.total_cmp(&b.earliest));
    let rise = next.map(|run| Rise {
        at: Time(duration(run.earliest.midpoint(run.latest))),
        rate: run.rate,
        period: duration(run.period),
        message: words::rise(&run, now),
    });
    Outlook { rise, reserve: forecast.reserve.as_ref().map(words::reserve) }
}

pub fn wakefulness(estimate: &Estimate, forecast: &Forecast, counts: Counts) -> Wakefulness {
    let options = Options::new(estimate, forecast, counts);
    let (now, first) = (estimate.now, options.owners(1));
    // One pod handles the last partition's oldest record after all else that waits by then.
    let share = spread::busiest(&first, estimate.loads.iter().map(|load| load.share));
    let (speed, rate) = (estimate.speeds.sure, share * estimate.mean_rate);
    let work = spread::busiest(&first, estimate.loads.iter().map(|load| load.queue.backlog));
    let slack = match speed > 0.0 {
        true => (estimate.allowed - estimate.delay - work / speed) / (1.0 + rate / speed) - estimate.lead(),
        false => 0.0,
    };
    Wakefulness {
        rise: options.imminent().map(|run| Why::new(Reason::RiseExpected, words::rise(&run, now))),
        is_expecting: forecast.reserve.is_some_and(|reserve| reserve.floor > 1)
            || forecast.expected(now).any(|run| run.earliest - now < options.notice() + estimate.lead()),
        slack,
        dozing_pays: slack >= SHORTEST_DOZE * estimate.lead() && 2.0 * rate < options.hoped_speed(),
    }
}
