//! The workloads that scalers point at: reading them from a watch, writing their `/scale`, and who else does.

mod discovery;
mod handle;
mod key;
mod kind;
mod removal;
mod rivals;
mod scale;
mod sharers;
mod sleep_list;
mod sleepers;
mod unready;
mod workload;

pub use handle::{Seen, TargetHandle, Targets};
pub use key::TargetKey;
pub use removal::choose_pods_to_remove;
pub use rivals::{Claim, Claimant, Rivals, claim_of_hpa};
pub use sharers::{Share, Sharers, Stake};
pub use sleep_list::SleepList;
pub use sleepers::{Sleeper, sleepers};
pub use unready::Unready;
