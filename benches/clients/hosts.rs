//! The programs that host the consumers, one for each client. `consumers/README.md` has their commands.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::ChildStdout;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::sandbox::{Sandbox, project};
use crate::scenarios::STARTUP;
use crate::traffic::Partition;

pub const PROGRAM: &str = "benches/clients/consumers/run";

/// A handler's own word that it began a record. Times are Unix milliseconds.
#[derive(Clone)]
pub struct Began {
    pub pod: String,
    pub partition: Partition,
    pub offset: usize,
    pub written: i64,
    pub at: i64,
}

#[derive(Clone)]
pub struct Host {
    commands: mpsc::UnboundedSender<String>,
    /// By group.
    began: Arc<Mutex<HashMap<String, Vec<Began>>>>,
}

/// Dropping it stops its consumer.
pub struct Pod {
    _alive: oneshot::Sender<()>,
}

impl Host {
    /// The task ends only if the program fails.
    pub async fn start(sandbox: &Sandbox, client: &str) -> Result<(Self, JoinHandle<Result<()>>)> {
        let mut command = sandbox.server(client, project().join(PROGRAM))?;
        let mut child = command.arg(client).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let mut lines = BufReader::new(output).lines();
        ensure!(lines.next_line().await?.as_deref() == Some("ready"), "the {client} program did not start");

        let (commands, mut queue) = mpsc::unbounded_channel::<String>();
        tokio::spawn(async move {
            while let Some(command) = queue.recv().await {
                input.write_all(format!("{command}\n").as_bytes()).await?;
            }
            anyhow::Ok(())
        });
        let host = Self { commands, began: Arc::default() };
        Ok((host.clone(), tokio::spawn(host.listen(client.to_owned(), lines))))
    }

    /// Its consumer starts after [`STARTUP`].
    pub fn pod(&self, name: &str, group: &str, topics: &str) -> Pod {
        let (alive, mut deleted) = oneshot::channel();
        let (host, start, stop) =
            (self.clone(), format!("start {name} {group} {topics}"), format!("stop {name}"));
        tokio::spawn(async move {
            if tokio::time::timeout(STARTUP, &mut deleted).await.is_err() {
                host.tell(start);
                let _ = deleted.await;
                host.tell(stop);
            }
        });
        Pod { _alive: alive }
    }

    pub fn slow_down(&self, group: &str, factor: u32) {
        self.tell(format!("slow {group} {factor}"));
    }

    pub fn began(&self, group: &str) -> Vec<Began> {
        self.began.lock().unwrap().get(group).cloned().unwrap_or_default()
    }

    fn tell(&self, command: String) {
        // `listen` reports a program that has ended.
        let _ = self.commands.send(command);
    }

    async fn listen(self, client: String, mut lines: Lines<BufReader<ChildStdout>>) -> Result<()> {
        while let Some(line) = lines.next_line().await? {
            let words: Vec<_> = line.split(' ').collect();
            let ["began", pod, group, topic, partition, offset, written, at] = words[..] else {
                bail!("the {client} program printed {line:?}")
            };
            let began = Began {
                pod: pod.into(),
                partition: (topic.into(), partition.parse()?),
                offset: offset.parse()?,
                written: written.parse()?,
                at: at.parse()?,
            };
            self.began.lock().unwrap().entry(group.into()).or_default().push(began);
        }
        bail!("the {client} program has ended")
    }
}
