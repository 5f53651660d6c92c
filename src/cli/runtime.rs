//! Runs the commands that wait on the network.

use anyhow::Result;

/// Leaves as soon as `work` is done: a dead peer could hold up a tidy end.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}
