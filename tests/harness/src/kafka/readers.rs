//! The processes that an operator has started to read Kafka.

use std::fs;

use anyhow::Result;

use super::java::signal_process;

/// The operator, then each of its readers.
pub fn with_children(operator: u32) -> Vec<u32> {
    let is_child = |id: &u32| status_field(*id, "PPid:") == Some(operator.into());
    let names = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let ids = names.filter_map(|name| name.to_str()?.parse().ok());
    [operator].into_iter().chain(ids.filter(is_child)).collect()
}

/// A number from a process's status in /proc, such as `Threads:`. Memory is in KiB.
pub fn status_field(process: u32, name: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

/// The operator's readers of the cluster with this bootstrap server.
pub fn of_cluster(operator: u32, server: &str) -> Vec<u32> {
    let reads_it = |id: &u32| {
        let arguments = fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default();
        arguments.split([' ', '\0']).any(|argument| argument == server)
    };
    with_children(operator).into_iter().skip(1).filter(reads_it).collect()
}

/// Sends the signal called `name`, such as `KILL`.
pub fn signal(reader: u32, name: &str) -> Result<()> {
    signal_process(reader, name)
}
