//! The decision over time, against the simulated group.

mod ahead;
mod clients;
mod commits;
mod faults;
mod habits;
mod held;
mod learning;
mod range;
mod scenario;
mod settings;
mod sizing;
mod sparse;
mod traces;
mod unseen;
