//! What the operator and a reader tell each other, over the reader's standard input and output.
//!
//! Each frame is a length of four bytes, then one message in postcard's encoding.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::clock::Drift;
use crate::kafka::connection::Connection;
use crate::kafka::intervals::PollHints;
use crate::kafka::kerberos::Kerberos;
use crate::kafka::query::Query;
use crate::scaling::{Problem, Reading};

/// Tells a reader's watches apart. The operator never uses one twice.
pub type WatchId = u64;

/// The first message to a reader.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub drift: Drift,
    /// The operator runs under a memory limit, and so in a cgroup of its own.
    pub is_contained: bool,
    pub identity: Option<Kerberos>,
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    Watch(WatchId, Box<Connection>, Query, PollHints),
    Hint(WatchId, PollHints),
    End(WatchId),
}

#[derive(Serialize, Deserialize)]
pub enum ReaderReport {
    Reading(WatchId, Reading),
    /// The topics that the watch would need to be told of after a restart.
    Remembered(WatchId, Vec<String>),
    /// Sent when there has been nothing else to send for a while.
    Alive,
    /// The reader ends after this.
    Refusal(Problem),
}

pub fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame = vec![0; 4];
    postcard::to_extend(message, &mut frame).expect("every message has an encoding");
    let length = (frame.len() - 4) as u32;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    frame
}

/// Gives the message and its size.
pub async fn receive<T: DeserializeOwned>(
    from: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> io::Result<(T, usize)> {
    let length = from.read_u32().await? as usize;
    if length > limit {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; length];
    from.read_exact(&mut bytes).await?;
    Ok((postcard::from_bytes(&bytes).map_err(|_| io::ErrorKind::InvalidData)?, length))
}
