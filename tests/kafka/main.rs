//! The reader against real brokers, and against a mock cluster where a fault must be injected.

mod faults;
mod history;
mod members;
mod offsets;
mod old_broker;
mod readers;
mod secured;
mod topics;
mod waiting;
mod watched;
