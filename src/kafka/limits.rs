//! The limits of size that docs/limits.md states.

/// The most partitions that one group may read.
pub const MAX_PARTITIONS: usize = 50_000;

/// The largest answer that a broker may give, in bytes. The metadata of 500,000 partitions fits.
pub const MAX_FRAME: usize = 32 << 20;

/// How fast the operator reads past traffic from one cluster, for all of its groups together.
pub const HISTORY_REQUESTS_A_SECOND: u32 = 100;
