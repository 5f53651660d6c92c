//! This process's own memory and descriptors.

use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::ffi::release_free_memory;

/// Never returns. Memory that is free but still held would count against a process's limit.
pub async fn release_memory_regularly() {
    loop {
        tokio::time::sleep(Duration::from_secs(20)).await;
        release_free_memory();
    }
}

/// A client takes three descriptors for each broker, and the usual soft limit is 1,024.
pub fn raise_descriptor_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = Some(maximum.unwrap_or(u64::MAX).min(65_536));
    if current.is_some() && current < wanted {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum });
    }
}
