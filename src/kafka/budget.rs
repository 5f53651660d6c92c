//! Spaces out look-ups by time, which may make a broker read old data from its disk.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

use crate::lock::lock;

/// A request for more partitions than this counts as several.
const PARTITIONS_PER_REQUEST: f64 = 50.0;

/// So that slow brokers get fewer requests, and no queue stands ahead of the readings.
const IN_FLIGHT: usize = 3;

/// Enough groups to fill the requests, and few enough that their half-read past takes little memory.
const GROUPS_AT_ONCE: usize = 64;

pub struct Budget {
    /// A permit for each group that may be reading its past.
    pub groups: Semaphore,
    gap: Duration,
    free_at: Mutex<Instant>,
    in_flight: Semaphore,
}

impl Budget {
    pub fn new(requests_a_second: u32) -> Arc<Self> {
        let gap = Duration::from_secs(1) / requests_a_second.max(1);
        Arc::new(Self {
            groups: Semaphore::new(GROUPS_AT_ONCE),
            gap,
            free_at: Mutex::new(Instant::now()),
            in_flight: Semaphore::new(IN_FLIGHT),
        })
    }

    /// Waits for the turn of one request. Hold the result until it is answered.
    pub async fn spend(&self, partitions: usize) -> Option<SemaphorePermit<'_>> {
        let permit = self.in_flight.acquire().await.ok();
        let turn = {
            let mut free_at = lock(&self.free_at);
            let turn = Instant::now().max(*free_at);
            *free_at = turn + self.gap.mul_f64((partitions as f64 / PARTITIONS_PER_REQUEST).max(1.0));
            turn
        };
        sleep_until(turn).await;
        permit
    }

    /// Until the next request may go. Questions can wait that long for company at no cost.
    pub fn wait(&self) -> Duration {
        lock(&self.free_at).saturating_duration_since(Instant::now())
    }
}
