//! The memory, threads and sockets of an operator that lives through every fault, with its readers.

use std::fs;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use harness::kafka::readers::{status_field, with_children};
use harness::kubernetes::{Operator, until};
use tokio::time::{sleep, timeout};

/// Room for the allocator's slack, and for buffers that grow once.
const SPARE_KIB: usize = 4096;

/// Connections to the API server and to brokers are made as they are needed, and kept a while.
const SPARE_SOCKETS: usize = 4;

/// Each process keeps an idle thread for a while after a blocking call.
const SPARE_THREADS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// Resident memory that no file backs: the program's own pages come in as code first runs.
    heap_kib: usize,
    threads: usize,
    sockets: usize,
}

impl Usage {
    fn of(operator: &Operator) -> Result<Self> {
        let processes = with_children(operator.pid()?);
        status_field(processes[0], "RssAnon:").context("the operator has ended")?;
        let sum = |name| processes.iter().filter_map(|&id| status_field(id, name)).sum::<u64>() as usize;
        let files =
            processes.iter().flat_map(|id| fs::read_dir(format!("/proc/{id}/fd"))).flatten().flatten();
        let files = files.flat_map(|file| fs::read_link(file.path()));
        Ok(Self {
            heap_kib: sum("RssAnon:"),
            threads: sum("Threads:"),
            sockets: files.filter(|file| file.to_string_lossy().starts_with("socket:")).count(),
        })
    }

    pub async fn at_rest(operator: &Operator) -> Result<Self> {
        sleep(Duration::from_secs(2)).await;
        Self::of(operator)
    }
}

/// Samples the operator until `work` is done.
pub async fn follow<T>(operator: &Operator, work: impl Future<Output = Result<T>>) -> Result<Vec<Usage>> {
    let (mut work, mut samples) = (pin!(work), Vec::new());
    loop {
        samples.push(Usage::of(operator)?);
        if let Ok(done) = timeout(Duration::from_secs(5), &mut work).await {
            return done.map(|_| samples);
        }
    }
}

pub async fn check(operator: &Operator, before: Usage, during: &[Usage]) -> Result<()> {
    println!("before: {before:?}");
    for (index, part) in during.chunks(during.len().div_ceil(6)).enumerate() {
        let most = |field: fn(&Usage) -> usize| part.iter().map(field).max().unwrap_or_default();
        let peak = Usage {
            heap_kib: most(|u| u.heap_kib),
            threads: most(|u| u.threads),
            sockets: most(|u| u.sockets),
        };
        println!("peak of part {}: {peak:?}", index + 1);
    }
    let as_before = |now: &Usage| {
        now.heap_kib <= before.heap_kib + SPARE_KIB
            && now.threads <= before.threads + SPARE_THREADS
            && now.sockets <= before.sockets + SPARE_SOCKETS
    };
    let settled =
        until("usage to be as before", async || Ok(Some(Usage::of(operator)?).filter(as_before))).await;
    println!("after: {:?}", Usage::of(operator)?);
    settled.map(drop)
}
