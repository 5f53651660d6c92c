//! The limits of size that docs/limits.md states.

use crate::scaling::{Problem, Reason, grouped};

/// The most partitions that one group may read.
pub const MAX_PARTITIONS: usize = 50_000;

/// The largest answer that a broker may give, in bytes. The metadata of 500,000 partitions fits.
pub const MAX_FRAME: usize = 32 << 20;

/// The largest reading that a reader may report, in bytes.
pub const MAX_REPORT: usize = 8 << 20;

pub const MAX_BROKERS: usize = 500;

/// A cluster is a set of bootstrap servers, or with Kerberos, such a set and an identity.
pub const MAX_CLUSTERS: usize = 128;
pub const MAX_CLUSTERS_IN_A_NAMESPACE: usize = 32;

/// The last of [`MAX_CLUSTERS`], which a namespace gets only for its first two.
pub const RESERVED_CLUSTERS: usize = 32;

/// In bytes: what one reader, and all together, may take beyond what their groups explain.
pub const MAX_READER_EXCESS: usize = 192 << 20;
pub const MAX_TOTAL_EXCESS: usize = 384 << 20;

/// How fast the operator reads past traffic from one cluster, for all of its groups together.
pub const HISTORY_REQUESTS_A_SECOND: u32 = 100;

/// The memory that is set aside for each partition of each group.
const BYTES_A_PARTITION: usize = 4 << 10;

/// A namespace may read this many partitions however many the others read.
const ASSURED_PARTITIONS: usize = 2_000;

/// Without a memory limit, the operator assumes the chart's.
pub fn check_partitions(
    in_namespace: usize,
    in_all: usize,
    memory_limit: Option<usize>,
) -> Result<(), Problem> {
    let most = memory_limit.unwrap_or(1 << 30) / BYTES_A_PARTITION;
    let (whose, limit) = match in_namespace {
        ..=ASSURED_PARTITIONS => return Ok(()),
        count if count > most / 4 * 3 => ("the scalers in this namespace", most / 4 * 3),
        _ if in_all > most => ("all scalers together", most),
        _ => return Ok(()),
    };
    let limit = grouped(limit as u64);
    let message = format!("{whose} would read over {limit} partitions; a higher memory limit allows more");
    Err(Problem::new(Reason::LimitExceeded, message))
}
