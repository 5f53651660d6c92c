//! The child process that reads one cluster for the operator.
//!
//! librdkafka aborts on some answers, starts a thread for each broker that it is told of, and buffers
//! whole frames. In a process of its own, none of that can reach the operator or another cluster.

mod serve;
mod start;
pub mod wire;

pub use start::{ARGUMENT, run};
