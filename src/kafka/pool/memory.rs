//! Stops readers that grow beyond what their groups explain, before the container's limit is reached.
//!
//! A limit that the kernel enforces on each process would not do: together they could still pass the
//! container's, and Kubernetes then kills every process in it.

use std::sync::{Mutex, Weak};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use super::placement::{Placement, Reader, ReaderId};
use crate::kafka::limits::{MAX_BROKERS, MAX_READER_EXCESS, MAX_TOTAL_EXCESS};
use crate::lock::lock;
use crate::scaling::{Problem, Reason};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// What the kernel keeps for a thread, which the container pays for too.
const THREAD: usize = 32 * KIB;

/// Stopping a reader with less excess than this would free too little to help.
const LEAST_EXCESS: usize = 4 * MIB;

/// In bytes a second: the fastest that readers are assumed to grow, which sets how often to look.
const FASTEST_GROWTH: f64 = 4e9;

struct ReaderUsage {
    reader: ReaderId,
    process: u32,
    bytes: usize,
    /// Beyond what its groups and partitions explain.
    excess: usize,
    clients: usize,
    threads: usize,
}

/// The container's limit, under either version of cgroups.
pub fn limit() -> Option<usize> {
    let files = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limit: u64 = files.iter().find_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok())?;
    // Version 1 writes "no limit" as a huge number.
    usize::try_from(limit).ok().filter(|_| limit < 1 << 50)
}

/// Keeps watch for as long as `placement` lives, on a thread of its own: a busy runtime would look too late.
pub fn keep_within_limit(placement: Weak<Mutex<Placement>>) {
    let watch = move || {
        while let Some(room) = placement.upgrade().map(|placement| enforce(&placement)) {
            thread::sleep(Duration::from_secs_f64((room as f64 / FASTEST_GROWTH).max(0.01)));
        }
    };
    if let Err(error) = thread::Builder::new().name("memory-limit".into()).spawn(watch) {
        tracing::warn!(
            "cannot start the thread that limits the readers' memory, so nothing limits it: {error}"
        );
    }
}

/// Gives the room that is left, in bytes.
fn enforce(placement: &Mutex<Placement>) -> usize {
    let (readers, limit): (Vec<_>, _) = {
        let placement = lock(placement);
        let running = placement.readers.iter().filter(|(_, reader)| reader.verdict.is_none());
        let running =
            running.filter_map(|(&id, r)| Some((id, r.process?, explained(r), r.connections.len())));
        (running.collect(), placement.memory_limit)
    };
    let usage = |(reader, process, explained, clients): (_, u32, usize, _)| {
        let (bytes, threads) = measure(&process.to_string())?;
        Some(ReaderUsage {
            reader,
            process,
            bytes,
            excess: bytes.saturating_sub(explained),
            clients,
            threads,
        })
    };
    let mut usages: Vec<_> = readers.into_iter().filter_map(usage).collect();
    usages.sort_by_key(|usage| std::cmp::Reverse(usage.excess));

    let sum = |field: fn(&ReaderUsage) -> usize| usages.iter().map(field).sum::<usize>() as i64;
    let own = limit.and_then(|_| measure("self")).map_or(0, |(bytes, _)| bytes) as i64;
    let in_container =
        limit.map_or(i64::MAX, |limit| (limit / 5 * 4) as i64 - own - sum(|usage| usage.bytes));
    let unexplained = sum(|usage| usage.excess.saturating_sub(usage.clients * MIB));
    let mut room = in_container.min(MAX_TOTAL_EXCESS as i64 - unexplained);
    for usage in usages {
        // Besides one for each broker, a client has a thread for each bootstrap server and a few of its own.
        let cause = if usage.threads > usage.clients * (MAX_BROKERS + 100) {
            format!("started too many threads; a cluster may have at most {MAX_BROKERS} brokers")
        } else if usage.excess > MAX_READER_EXCESS + usage.clients * MIB {
            format!("took over the limit of {} MiB more than its groups need", MAX_READER_EXCESS / MIB)
        } else if room < 0 && usage.excess > LEAST_EXCESS {
            "took the most memory when the operator was near its limit".into()
        } else {
            continue;
        };
        room += usage.bytes as i64;
        if let Some(reader) =
            lock(placement).readers.get_mut(&usage.reader).filter(|r| r.process == Some(usage.process))
        {
            let message = format!("{} {cause}", reader.key.process_name());
            reader.verdict = Some(Problem::new(Reason::LimitExceeded, message));
            // While the reader names it, the process has not been waited for, so the id is still its own.
            let _ = Pid::from_raw(usage.process as i32).map(|process| kill_process(process, Signal::KILL));
        }
    }
    room.max(0) as usize
}

fn explained(reader: &Reader) -> usize {
    32 * KIB * reader.watches.len() + KIB * reader.partitions
}

/// A process's own memory in bytes, without the program that all share, and its threads. Linux only.
fn measure(process: &str) -> Option<(usize, usize)> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let field = |name| status.split_once(name)?.1.split_whitespace().next()?.parse::<usize>().ok();
    let threads = field("\nThreads:")?;
    Some((field("\nRssAnon:")? * KIB + threads * THREAD, threads))
}
