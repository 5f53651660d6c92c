//! The real operator, against a real API server and a real broker. Run these under tests/sandbox/run.

mod ahead;
mod connections;
mod credentials;
mod delay;
mod fleet;
mod floors;
mod jvm;
mod lateness;
mod leadership;
mod lifecycle;
mod limits;
mod manual;
mod neighbours;
mod removal;
mod reporting;
mod rollouts;
mod sleep;
mod specs;
mod stranding;
mod targets;
mod true_cap;
mod true_lag;
mod unknowns;
mod unseen;
mod world;
