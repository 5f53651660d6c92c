//! The `lagPerReplica` goal.

use super::{Assignor, Proposal, Reason, Replicas, count, grouped};

/// One replica for each `per_replica` of lag, but no more than give each lagging partition its own pod.
///
/// `lags` has each partition, topic by topic. The answer may exceed `cap`, so that the cap shows as a limit.
pub fn demand(
    topic_sizes: &[u32],
    lags: &[u64],
    per_replica: u64,
    assignor: Assignor,
    cap: Replicas,
) -> Proposal {
    let lag: u64 = lags.iter().sum();
    let wanted = Replicas::try_from(lag.div_ceil(per_replica)).unwrap_or(Replicas::MAX).max(1);
    let sum = format!("a lag of {} at {} for each replica", grouped(lag), grouped(per_replica));
    let lagging = lags.iter().filter(|&&lag| lag > 0).count() as u32;
    let useful = (lagging.max(1)..wanted.min(cap)).find(|&pods| separates(topic_sizes, lags, assignor, pods));
    let message = match useful {
        Some(pods) => format!(
            "{sum} is all in {}, so more than {} cannot help",
            count(lagging, "partition"),
            count(pods, "pod")
        ),
        None => format!("{sum} needs {}", grouped(wanted.into())),
    };
    Proposal::new(useful.unwrap_or(wanted), Reason::LagPerReplica, message)
}

/// Whether `members` members would hold at most one lagging partition each, as far as can be foreseen.
fn separates(topic_sizes: &[u32], lags: &[u64], assignor: Assignor, members: u32) -> bool {
    let Some(owners) = assignor.owners(topic_sizes.iter().copied(), members) else {
        return true;
    };
    let mut taken = vec![false; members as usize];
    owners.zip(lags).all(|(owner, &lag)| lag == 0 || !std::mem::replace(&mut taken[owner as usize], true))
}
