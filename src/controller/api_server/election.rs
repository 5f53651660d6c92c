//! Election by a Lease.
//!
//! Every change to the Lease is a compare-and-swap, and no two machines' clocks are compared. A leader may
//! write for [`MANDATE`] from the moment that it *sent* a renewal; a standby waits [`LEASE`] from the moment
//! that it *saw* one. So the leader has stopped before another starts, whether or not it knows.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, ObjectMeta, PostParams};
use tracing::{info, warn};

use super::calls::{CallError, within};
use super::mandate::Mandate;

const LEASE: Duration = Duration::from_secs(12);
const MANDATE: Duration = Duration::from_secs(8);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(750);
const CALL_DEADLINE: Duration = Duration::from_secs(4);
/// A leader that cannot renew keeps its histories this long, in case it is the API server that is away.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    mandate: Mandate,
    /// When this process last tried to take the Lease. It tells us from another process of the same name.
    acquired: Option<Timestamp>,
    /// The Lease as we last renewed it.
    held: Option<Lease>,
    /// The last claim seen of another, and since when it has not changed.
    seen: Option<(LeaseSpec, Instant)>,
    failing: bool,
}

impl Election {
    pub fn new(leases: Api<Lease>, name: String, identity: String, mandate: Mandate) -> Self {
        Self { leases, name, identity, mandate, acquired: None, held: None, seen: None, failing: false }
    }

    /// Returns once this replica leads. Calls `standing_by` whenever it finds that another does.
    pub async fn win(&mut self, standing_by: impl Fn()) {
        loop {
            match self.attempt().await {
                Some(true) => return info!("leading as {}", self.identity),
                Some(false) => standing_by(),
                None => {}
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Renews the Lease, and returns once it is lost.
    pub async fn hold(&mut self) {
        let mut renewed = Instant::now();
        let term = self.acquired;
        while renewed.elapsed() < PATIENCE {
            tokio::time::sleep(if self.failing { LOOK_EVERY } else { RENEW_EVERY }).await;
            match self.attempt().await {
                Some(true) if self.acquired == term => renewed = Instant::now(),
                Some(_) => break,
                None => {}
            }
        }
        self.mandate.revoke();
        warn!("no longer leading: the Lease could not be renewed, so this replica stands by");
    }

    /// Hands the Lease back, so that a standby need not wait for it to run out.
    pub async fn resign(&mut self) {
        self.mandate.revoke();
        if self.acquired.is_none() {
            return;
        }
        // A renewal that was under way can land between the read and the write.
        for _ in 0..2 {
            let Ok(mut lease) = within(CALL_DEADLINE, self.leases.get(&self.name)).await else { return };
            let Some(spec) = lease.spec.as_mut().filter(|spec| self.is_ours(spec)) else { return };
            spec.holder_identity = None;
            if self.store(&lease).await.is_ok() {
                return;
            }
        }
    }

    /// Whether this replica leads now; `None` when the API server did not say.
    async fn attempt(&mut self) -> Option<bool> {
        let outcome = self.claim().await;
        match &outcome {
            Err(error) if !self.failing => warn!("cannot use Lease {}: {error}", self.name),
            Ok(_) if self.failing => info!("Lease {} can be used again", self.name),
            _ => {}
        }
        self.failing = outcome.is_err();
        outcome.ok()
    }

    async fn claim(&mut self) -> Result<bool, CallError> {
        if let Some(lease) = self.held.take()
            && self.renew(lease).await?
        {
            return Ok(true);
        }
        let mut lease = within(CALL_DEADLINE, self.leases.get_opt(&self.name)).await?.unwrap_or(Lease {
            metadata: ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
            // Deleting the Lease does not stop its holder, whose last claim must still run out.
            spec: self.seen.as_ref().map(|(spec, _)| spec.clone()),
        });
        let spec = lease.spec.get_or_insert_default();
        if !self.is_ours(spec) {
            if self.is_taken(spec) {
                return Ok(false);
            }
            // A Lease keeps microseconds, and this must read back equal.
            self.acquired = Timestamp::from_microsecond(Timestamp::now().as_microsecond()).ok();
            spec.acquire_time = self.acquired.map(MicroTime);
            spec.holder_identity = Some(self.identity.clone());
            spec.lease_duration_seconds = Some(LEASE.as_secs() as i32);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        self.renew(lease).await
    }

    /// False when someone else changed the Lease first.
    async fn renew(&mut self, mut lease: Lease) -> Result<bool, CallError> {
        let sent = Instant::now();
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now()));
        match self.store(&lease).await {
            Ok(stored) => {
                self.mandate.extend_to(sent + MANDATE);
                (self.held, self.seen) = (Some(stored), None);
                Ok(true)
            }
            Err(error) if error.code() == Some(409) => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn store(&self, lease: &Lease) -> Result<Lease, CallError> {
        let params = PostParams::default();
        match lease.metadata.resource_version {
            Some(_) => within(CALL_DEADLINE, self.leases.replace(&self.name, &params, lease)).await,
            None => within(CALL_DEADLINE, self.leases.create(&params, lease)).await,
        }
    }

    fn is_ours(&self, spec: &LeaseSpec) -> bool {
        spec.holder_identity.as_ref() == Some(&self.identity)
            && spec.acquire_time.as_ref().is_some_and(|time| Some(time.0) == self.acquired)
    }

    fn is_taken(&mut self, spec: &LeaseSpec) -> bool {
        let Some(holder) = spec.holder_identity.as_ref().filter(|holder| !holder.is_empty()) else {
            return false;
        };
        match &self.seen {
            Some((seen, since)) if seen == spec => return since.elapsed() < LEASE,
            Some((seen, _)) if seen.holder_identity == spec.holder_identity => {}
            _ => info!("standing by: {holder} leads"),
        }
        self.seen = Some((spec.clone(), Instant::now()));
        true
    }
}
