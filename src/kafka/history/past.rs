//! A group's past traffic for the operator: summed over its partitions, and read in stages.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use tokio::sync::watch;

use super::log::Log;
use super::topic::never_falling;
use crate::kafka::session::Session;
use crate::kafka::timestamps::before;
use crate::lock::lock;
use crate::scaling::{Offset, Past, Problem, Time};

/// Each stage's step in seconds, and how far back it reaches.
const STAGES: [(u64, u64); 3] = [(10, 30 * 60), (60, 4 * 3600), (300, 8 * 24 * 3600)];

/// The latest stage, which holds the earlier ones. It goes back to `None` if timestamps prove distorted.
pub type PastStages = watch::Sender<Option<Arc<Past>>>;

pub async fn read(session: &Session, topics: &[String], stages: &PastStages) -> Result<(), Problem> {
    let turn = session.budget.groups.acquire().await;
    let open = |name| Log::open(session, &session.rationed_timestamps, name);
    let mut logs = try_join_all(topics.iter().map(String::as_str).map(open)).await?;
    drop(turn);
    let Some(now) = logs.iter().map(|log| log.at).min() else { return Ok(()) };
    let known_since = logs.iter().filter_map(Log::known_since).max().unwrap_or_default();
    let present = logs.iter().flat_map(|log| &log.ends).fold(0, |sum, &end| end.saturating_add(sum));
    let (mut log_ends, mut until) = (vec![(now, present)], now);

    for (step, span) in STAGES {
        let from = before(now, Duration::from_secs(span)).max(known_since).0.as_secs().next_multiple_of(step);
        let is_trusted = |logs: &[Log<'_>]| logs.iter().all(|log| log.distortion.is_none());
        if is_trusted(&logs) {
            let _turn = session.budget.groups.acquire().await;
            let grid = (from..).step_by(step as usize).map(Time::from_secs);
            let times: Vec<_> = grid.take_while(|&time| time < until).collect();
            until = times.first().copied().unwrap_or(until);
            log_ends.splice(..0, times.iter().copied().zip(sums(&logs, &times).await?));
            never_falling(log_ends.iter_mut().map(|(_, sum)| sum));
            log_ends = without_repeats(&log_ends);
        }
        join_all(logs.iter_mut().map(Log::check_new_records)).await;
        if !is_trusted(&logs) {
            stages.send_replace(None);
            break;
        }
        // Before the first record, the topics may not have existed.
        let start = log_ends.iter().rposition(|&(_, sum)| sum == 0);
        stages.send_replace(Some(Arc::new(Past { log_ends: log_ends[start.unwrap_or(0)..].to_vec() })));
        if start.is_some() || now - known_since <= Duration::from_secs(span) {
            break;
        }
    }
    Ok(())
}

async fn sums(logs: &[Log<'_>], times: &[Time]) -> Result<Vec<Offset>, Problem> {
    let sums = Mutex::new(vec![0; times.len()]);
    let add = |_, indexes: std::ops::Range<usize>, offset: Offset| {
        lock(&sums)[indexes].iter_mut().for_each(|sum| *sum = offset.saturating_add(*sum));
    };
    try_join_all(logs.iter().map(|log| log.ends_at(times, add))).await?;
    Ok(std::mem::take(&mut lock(&sums)))
}

/// Keeps only the first and the last moment of a stretch in which nothing arrived.
fn without_repeats(log_ends: &[(Time, Offset)]) -> Vec<(Time, Offset)> {
    let stretches = log_ends.chunk_by(|a, b| a.1 == b.1);
    stretches.flat_map(|stretch| stretch.first().into_iter().chain(stretch[1..].last())).copied().collect()
}
