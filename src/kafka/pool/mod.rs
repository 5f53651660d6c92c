//! The operator's side of reading: each group is watched in a reader process for its cluster.

mod checks;
mod memory;
mod placement;
mod process;
mod subscription;
#[cfg(test)]
mod tests;

pub use subscription::{Pool, Subscription};
