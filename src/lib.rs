//! An autoscaler for Kafka consumer groups.

pub mod api;
pub mod cli;
pub mod clock;
pub mod controller;
pub mod kafka;
mod lock;
pub mod matching;
mod pattern;
pub mod scaling;
pub mod simulate;
