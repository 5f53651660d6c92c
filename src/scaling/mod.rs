//! The decision: from what brokers and Kubernetes show to a count of replicas, with its reason.
//!
//! Nothing here does I/O, reads a clock or logs, so the operator and the simulator run the same code.

mod assignor;
mod cap;
mod decide;
mod decision;
mod estimate;
mod estimator;
mod forecast;
mod group;
mod lag;
mod limits;
mod memory;
mod observation;
mod occupancy;
mod pace;
mod per_pod;
mod planner;
mod policy;
mod queue;
mod reason;
mod resets;
mod schedule;
mod sleep;
mod spread;
mod target;
mod threshold;
mod units;

pub use assignor::Assignor;
pub use cap::useful_members;
pub use decide::{History, decide};
pub use decision::{Decision, Figures, Outlook, Proposal, Rise, Timeliness, Why};
pub use forecast::Traffic;
pub use lag::lag;
pub use memory::{GroupMemory, Isolation, Learned, Memory, SleepMark, TopicMemory};
pub use observation::{
    Commit, GroupState, Member, Membership, Observation, Partition, Past, Problem, Protocol, Reading, Topic,
};
pub use policy::{Behavior, Fallback, Goal, Mode, OffsetReset, Policy, Wake};
pub use reason::Reason;
pub use schedule::Schedule;
pub use target::{Sharer, Target};
pub use units::{Offset, Replicas, Span, Time, count, grouped, rate};
use units::{Secs, duration, span};
