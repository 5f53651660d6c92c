//! The parts of the benchmark. Each runs in a sandbox of its own, so any one can be run again alone.

mod fleet;
mod reaction;
mod scale;
mod traffic;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::Value;

use crate::Sandbox;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    /// Time to wake, and to reach full size.
    Reaction,
    /// The cost of 1,000 scalers.
    Fleet,
    /// 1 and 100 scalers, and one group of 10,000 partitions.
    Small,
    /// 10,000 scalers.
    Large,
    /// Pods and lateness with real consumers.
    Traffic,
}

impl Part {
    /// The lanes run at once.
    pub const LANES: [&[Self]; 2] = [&[Self::Traffic], &[Self::Reaction, Self::Small, Self::Large]];

    /// These run afterwards. On a busy machine KEDA falls behind on its polls, and seems cheaper than it is.
    pub const ALONE: &[Self] = &[Self::Fleet];

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub async fn run(self, sandbox: &Sandbox) -> Result<Value> {
        match self {
            Self::Reaction => reaction::run(sandbox).await,
            Self::Fleet => fleet::run(sandbox).await,
            Self::Small => scale::small(sandbox).await,
            Self::Large => scale::large(sandbox).await,
            Self::Traffic => traffic::run(sandbox).await,
        }
    }
}
