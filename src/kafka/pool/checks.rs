//! Checks what a reader reports. Its brokers are a tenant's choice, and may say anything.

use std::sync::Arc;

use crate::clock;
use crate::kafka::limits::MAX_PARTITIONS;
use crate::kafka::query::is_topic_name;
use crate::scaling::{Observation, Offset, Problem, Reading, Reason};

/// In bytes, for the texts that reach a status or the log.
const LONGEST_MESSAGE: usize = 2000;
const LONGEST_NAME: usize = 300;

/// Far more than all the stages have.
const MOST_PAST_MOMENTS: usize = 10_000;

/// Sums and differences of offsets cannot overflow below this.
const MOST_RECORDS: u128 = 1 << 60;

pub fn shortened(mut problem: Problem) -> Problem {
    shorten(&mut problem.message, LONGEST_MESSAGE);
    problem
}

/// Refuses an observation that breaks what the decision relies on.
pub fn plausible(observation: Arc<Observation>) -> Reading {
    let mut seen = Arc::unwrap_or_clone(observation);
    if let Some(flaw) = flaw(&seen) {
        return Err(Problem::new(
            Reason::PartialData,
            format!("the brokers' answers cannot be true: {flaw}"),
        ));
    }
    let now = clock::now();
    (seen.at, seen.commits_at) = (seen.at.min(now), seen.commits_at.min(now));
    seen.problem = seen.problem.map(shortened);
    if let Some(membership) = &mut seen.membership {
        shorten(&mut membership.assignor, LONGEST_NAME);
        for member in &mut membership.members {
            let names = [&mut member.client_id, &mut member.host].into_iter().chain(&mut member.instance_id);
            names.for_each(|name| shorten(name, LONGEST_NAME));
        }
    }
    Ok(Arc::new(seen))
}

fn flaw(seen: &Observation) -> Option<&'static str> {
    let members = seen.members();
    let offsets = seen.partitions().flat_map(|p| [p.log_start, p.log_end, p.stable_end, p.commit.offset()]);
    let past = seen.past.as_ref().map_or(&[][..], |past| &past.log_ends);
    let is_vast = |count: u32| count as usize > 20 * MAX_PARTITIONS;
    let checks = [
        (seen.partitions().count() > MAX_PARTITIONS, "there are too many partitions"),
        (
            seen.topics.iter().any(|t| !is_topic_name(&t.name) || t.partitions.is_empty()),
            "a topic is impossible",
        ),
        (!seen.topics.is_sorted_by(|a, b| a.name < b.name), "a topic comes twice"),
        (offsets.flatten().map(u128::from).sum::<u128>() > MOST_RECORDS, "the offsets are too large"),
        (
            seen.partitions().flat_map(|p| p.owner).any(|i| i as usize >= members.len()),
            "an owner is no member",
        ),
        (
            members.iter().any(|m| is_vast(m.assigned) || m.tasks.is_some_and(is_vast)),
            "a member holds too much",
        ),
        (
            past.len() > MOST_PAST_MOMENTS || !past.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1),
            "the past is out of order",
        ),
        (past.last().is_some_and(|&(_, sum)| sum > MOST_RECORDS as Offset), "the past offsets are too large"),
    ];
    checks.into_iter().find_map(|(fails, flaw)| fails.then_some(flaw))
}

/// How many partitions an observation counts as: more than it has, where members or their
/// subscriptions would take more memory. `size` is that of its report.
pub fn weight(observation: &Observation, size: usize) -> usize {
    let past = observation.past.as_ref().map_or(0, |past| 24 * past.log_ends.len());
    let subscribed: usize = observation.members().iter().flat_map(|m| &m.subscription).map(Vec::len).sum();
    let by_size = size.saturating_sub(past) / 1024 + subscribed / 32;
    (observation.partition_total() as usize).max(observation.members().len()).max(by_size)
}

fn shorten(text: &mut String, length: usize) {
    text.truncate(text.floor_char_boundary(length));
}
