//! A model of a consumer group on a virtual clock, scaled by the operator's own decision or by a peer's rule.
//!
//! A scaler sees only what brokers and Kubernetes would show it: offsets, members and counts of pods.
//!
//! ```
//! use cgscaler::simulate::{Scaler, Simulation, Trace, Workload};
//!
//! let trace = Trace::steps("morning", &[(600, 150.0), (600, 750.0)]);
//! let report = Simulation::new(&trace, &Workload::default(), Scaler::default())?.run(|_done| {});
//! assert!(report.pod_hours > 0.0);
//! # Ok::<(), cgscaler::simulate::WorkloadError>(())
//! ```

mod assign;
mod group;
mod keda;
mod log;
mod member;
mod partition;
mod report;
mod shapes;
mod simulation;
mod trace;
mod trace_csv;
mod view;
mod workload;

pub use group::Incident;
pub use keda::Keda;
pub use report::{Point, Report, Rescale};
pub use shapes::{SHAPES, Shape};
pub use simulation::{Scaler, Simulation};
pub use trace::Trace;
pub use trace_csv::TraceError;
pub use workload::{Client, Commits, Rebalance, Skew, Workload, WorkloadError};
