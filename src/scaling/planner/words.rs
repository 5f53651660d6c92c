//! The sentences about the forecast.

use jiff::Timestamp;

use crate::scaling::forecast::{Expected, Reserve};
use crate::scaling::{Proposal, Reason, Secs, count, rate, span};

pub fn rise(run: &Expected, now: Secs) -> String {
    let at = run.earliest.midpoint(run.latest);
    let time = Timestamp::from_second(at as i64).unwrap_or_default().strftime(if at - now > 86_400.0 {
        "%a %H:%M"
    } else {
        "%H:%M:%S"
    });
    format!(
        "traffic rises every {}, and is next expected to reach {} at about {time} UTC for {}",
        span(run.period),
        rate(run.rate),
        span(run.lasts)
    )
}

pub fn reserve(reserve: &Reserve) -> Proposal {
    let kept = [
        (reserve.floor > 1).then(|| format!("at least {} run", count(reserve.floor, "pod"))),
        (reserve.stay > 0.0).then(|| format!("the pods of a rise stay for {} after it", span(reserve.stay))),
    ];
    let message = format!(
        "rises come at random and outrun a start-up, so {}; that costs {:.1} more pods on average, and would have \
         left {:.1}% of recent messages late rather than {:.1}%",
        kept.into_iter().flatten().collect::<Vec<_>>().join(" and "),
        reserve.extra_pods,
        reserve.late.1,
        reserve.late.0,
    );
    Proposal::new(reserve.floor.max(1), Reason::Reserve, message)
}
