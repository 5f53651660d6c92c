//! The decision and the simulator, compiled apart from the rest so that only they need to be optimized.

#[path = "../../src/lock.rs"]
mod lock;
#[path = "../../src/scaling/mod.rs"]
pub mod scaling;
#[path = "../../src/simulate/mod.rs"]
pub mod simulate;
