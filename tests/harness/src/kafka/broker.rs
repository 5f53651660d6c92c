//! Brokers of a test's own, which it may kill and freeze.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::signal_process;

const SANDBOX_PROPERTIES: &str = include_str!("../../../sandbox/kafka/broker.properties");
const START_TIME: Duration = Duration::from_secs(240);

/// A folder that goes with the sandbox at the latest.
pub fn scratch() -> Result<TempDir> {
    Ok(TempDir::new_in(sandbox_dir()?)?)
}

fn sandbox_dir() -> Result<PathBuf> {
    std::env::var_os("SANDBOX_DIR").map(PathBuf::from).context("run this under tests/sandbox/run")
}

/// A loopback port below those that outgoing connections take, so that it stays free across a restart.
pub fn free_port() -> Result<u16> {
    let claims = sandbox_dir()?;
    let first = std::process::id() * 37;
    let mut ports = (first..first + 10_000).map(|index| 20_000 + (index % 10_000) as u16);
    let is_ours = |&port: &u16| {
        fs::create_dir(claims.join(format!("port-{port}"))).is_ok()
            && TcpListener::bind(("127.0.0.1", port)).is_ok()
    };
    ports.find(is_ours).context("no port is free")
}

/// One Kafka process. It ends when this is dropped, or with the test's process.
pub struct Broker {
    files: TempDir,
    jars: String,
    format_arguments: Vec<String>,
    process: Option<(u32, JoinHandle<()>)>,
}

impl Broker {
    /// Starts it on the sandbox's properties, with `properties` over them. Classes in `files` are on
    /// its class path, and a `krb5.conf` there gives its realm.
    pub fn spawn(files: TempDir, properties: &str, format_arguments: Vec<String>) -> Result<Self> {
        Self::spawn_from(std::env::var("KAFKA_CLASSPATH")?, files, properties, format_arguments)
    }

    /// Starts the oldest Kafka that is tested, and gives its address.
    pub async fn start_old() -> Result<(Self, String)> {
        let [client, controller] = [free_port()?, free_port()?].map(|port| format!("127.0.0.1:{port}"));
        let properties = format!(
            "controller.quorum.voters=1@{controller}
            listeners=PLAINTEXT://{client},CONTROLLER://{controller}
            advertised.listeners=PLAINTEXT://{client}"
        );
        let broker =
            Self::spawn_from(std::env::var("KAFKA_OLD_CLASSPATH")?, scratch()?, &properties, Vec::new())?;
        broker.until_started().await?;
        Ok((broker, client))
    }

    fn spawn_from(
        jars: String,
        files: TempDir,
        properties: &str,
        format_arguments: Vec<String>,
    ) -> Result<Self> {
        let data = files.path().join("data");
        let properties = format!("{SANDBOX_PROPERTIES}\nlog.dirs={}\n{properties}", data.display());
        fs::write(files.path().join("broker.properties"), properties)?;
        let mut broker = Self { files, jars, format_arguments, process: None };
        broker.respawn()?;
        Ok(broker)
    }

    pub fn files(&self) -> &Path {
        self.files.path()
    }

    /// Starts it again on the same data, unless it runs.
    pub fn respawn(&mut self) -> Result<()> {
        if self.is_running() {
            return Ok(());
        }
        let log = File::create(self.files().join("log"))?;
        let class_path = format!("{}:{}", self.jars, self.files().display());
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL", "kafka-broker"]).arg(self.files().join("broker.properties"));
        command.args(&self.format_arguments).env("KAFKA_CLASSPATH", class_path);
        let kerberos = format!("-Djava.security.krb5.conf={}", self.files().join("krb5.conf").display());
        command.env("KAFKA_OPTS", format!("{kerberos} {}", std::env::var("KAFKA_OPTS").unwrap_or_default()));
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // The death signal comes when the spawning thread ends, so that thread waits for the process.
        let (started, id) = std::sync::mpsc::channel();
        let keeper = std::thread::spawn(move || {
            let child = command.spawn();
            let _ = started.send(child.as_ref().map(|child| child.id()).map_err(ToString::to_string));
            let _ = child.and_then(|mut child| child.wait());
        });
        self.process = Some((id.recv()?.map_err(anyhow::Error::msg)?, keeper));
        Ok(())
    }

    pub fn is_running(&self) -> bool {
        self.process.as_ref().is_some_and(|(_, keeper)| !keeper.is_finished())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.files().join("log")).unwrap_or_default()
    }

    pub async fn until_started(&self) -> Result<()> {
        let start = Instant::now();
        while !self.log().contains("Kafka Server started") {
            ensure!(
                self.is_running() && start.elapsed() < START_TIME,
                "the broker did not start:\n{}",
                self.log()
            );
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        Ok(())
    }

    /// `STOP` freezes it, and `CONT` thaws it.
    pub fn signal(&self, name: &str) -> Result<()> {
        match &self.process {
            Some((id, _)) if self.is_running() => signal_process(*id, name),
            _ => Ok(()),
        }
    }

    /// Sends `KILL`, or `TERM` for a controlled shutdown, and waits for its end.
    pub async fn end(&self, signal: &str) -> Result<()> {
        self.signal(signal)?;
        let start = Instant::now();
        while self.is_running() {
            ensure!(start.elapsed() < START_TIME, "the broker did not end:\n{}", self.log());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if self.signal("KILL").is_ok()
            && let Some((_, keeper)) = self.process.take()
        {
            let _ = keeper.join();
        }
    }
}

/// Three brokers, each also a controller, that hold everything three times and so outlive any one.
pub struct ThreeBrokers {
    /// The broker with id `n` is at index `n`.
    pub brokers: Vec<Broker>,
    pub bootstrap: String,
}

impl ThreeBrokers {
    pub async fn start() -> Result<Self> {
        let address = |_| Ok(format!("127.0.0.1:{}", free_port()?));
        let (clients, controllers) = (
            (0..3).map(address).collect::<Result<Vec<_>>>()?,
            (0..3).map(address).collect::<Result<Vec<_>>>()?,
        );
        let voters: Vec<_> =
            controllers.iter().enumerate().map(|(id, address)| format!("{id}@{address}")).collect();
        let mut brokers = Vec::new();
        for (id, (client, controller)) in clients.iter().zip(&controllers).enumerate() {
            let properties = format!(
                "node.id={id}
                controller.quorum.voters={}
                listeners=PLAINTEXT://{client},CONTROLLER://{controller}
                advertised.listeners=PLAINTEXT://{client}
                offsets.topic.replication.factor=3
                offsets.topic.num.partitions=6
                broker.session.timeout.ms=6000
                broker.heartbeat.interval.ms=1000
                replica.lag.time.max.ms=6000
                leader.imbalance.check.interval.seconds=10",
                voters.join(",")
            );
            brokers.push(Broker::spawn(scratch()?, &properties, Vec::new())?);
        }
        for broker in &brokers {
            broker.until_started().await?;
        }
        Ok(Self { brokers, bootstrap: clients.join(",") })
    }
}
