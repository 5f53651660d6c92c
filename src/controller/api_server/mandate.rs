//! The right to write to the cluster, which a leader has for a few seconds at a time.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::lock::lock;

/// The default is not to have it.
#[derive(Clone, Debug, Default)]
pub struct Mandate(Arc<Mutex<Grant>>);

#[derive(Clone, Copy, Debug, Default)]
enum Grant {
    #[default]
    None,
    Until(Instant),
    Unelected,
}

impl Mandate {
    pub fn holds(&self) -> bool {
        match *lock(&self.0) {
            Grant::None => false,
            Grant::Until(deadline) => Instant::now() < deadline,
            Grant::Unelected => true,
        }
    }

    /// For an operator that runs without a Lease.
    pub fn assume(&self) {
        *lock(&self.0) = Grant::Unelected;
    }

    pub(super) fn extend_to(&self, deadline: Instant) {
        *lock(&self.0) = Grant::Until(deadline);
    }

    pub(super) fn revoke(&self) {
        *lock(&self.0) = Grant::None;
    }
}
