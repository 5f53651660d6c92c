//! The process's clock.

use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::scaling::Time;

static START: OnceLock<(Time, Instant)> = OnceLock::new();

/// The wall time at the first call plus the monotonic time since, so that a stepped clock fakes no rate.
pub fn now() -> Time {
    let (time, instant) = START.get_or_init(|| (wall(), Instant::now()));
    *time + instant.elapsed()
}

/// How far [`now`] is from the wall clock.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Drift {
    ahead: Duration,
    behind: Duration,
}

pub fn drift() -> Drift {
    let (own, wall) = (now(), wall());
    Drift { ahead: own - wall, behind: wall - own }
}

/// Makes this process's clock agree with that of the one that gave `drift`. Call it before [`now`].
pub fn follow(drift: Drift) {
    let _ = START.set((Time((wall() + drift.ahead).0.saturating_sub(drift.behind)), Instant::now()));
}

fn wall() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}
