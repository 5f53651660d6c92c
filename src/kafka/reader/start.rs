//! Sets a reader's process up.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, nice, setrlimit};
use tokio::net::unix::pipe;

use super::serve::serve;
use super::wire::Start;
use crate::clock;
use crate::kafka::login::adopt;
use crate::kafka::resources::release_memory_regularly;

/// The first argument that makes this program a reader.
pub const ARGUMENT: &str = "kafka-reader";

/// Ends the process when the operator closes the pipe, or dies.
pub fn run() -> ! {
    let outcome = try_run();
    std::process::exit(outcome.is_err().into())
}

fn try_run() -> io::Result<()> {
    // A core file would hold credentials.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    // On Linux: a name for `top`, and the first place in line should the kernel run out of memory.
    let _ = std::fs::write("/proc/self/comm", "cgscaler-reader");
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");

    // Unbuffered, so that the orders behind the first message stay in the pipe.
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut bytes = Vec::new();
    (&mut input).take(u32::from_be_bytes(length).into()).read_to_end(&mut bytes)?;
    let start: Start = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
    clock::follow(start.drift);
    // However many readers are busy, the operator must get to renew its Lease and to limit their memory.
    // Outside a container this would also yield to every other program, and delay wakes on a busy machine.
    if start.is_contained {
        let _ = nice(7);
    }
    let refusal = start.identity.as_ref().and_then(|identity| adopt(identity).err());

    let mut runtime = tokio::runtime::Builder::new_current_thread();
    // The list of all topics is a blocking call, which should find its thread still there.
    let runtime = runtime.thread_keep_alive(Duration::from_secs(60)).enable_all().build()?;
    let outcome = runtime.block_on(async {
        tokio::spawn(release_memory_regularly());
        let output = pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?)?;
        serve(pipe::Receiver::from_file(input)?, output, refusal).await
    });
    // Closing a client can wait on a dead broker.
    std::mem::forget(runtime);
    outcome
}
