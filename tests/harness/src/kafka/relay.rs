//! Stands between clients and one broker, and changes the broker's answers.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

pub const LIST_OFFSETS: i16 = 2;
pub const METADATA: i16 = 3;
pub const DESCRIBE_GROUPS: i16 = 15;

/// One answer, without its length.
pub struct Answer {
    pub api_key: i16,
    pub bytes: Vec<u8>,
    /// Where the last broker address in it ends, or else its correlation id. A change before this could
    /// send the client to any address.
    pub addresses_end: usize,
}

/// Where a relay listens, and the broker that it stands for.
#[derive(Clone)]
pub struct Route {
    /// What the broker advertises as its host, which must lead clients to `ip`.
    pub host: String,
    pub ip: IpAddr,
    pub port: u16,
}

impl Route {
    /// To the sandbox's broker, on loopback.
    pub fn sandbox() -> Result<Self> {
        let address: SocketAddr = std::env::var("KAFKA_BOOTSTRAP")?.parse()?;
        Ok(Self { host: address.ip().to_string(), ip: address.ip(), port: address.port() })
    }

    /// To the same broker as pods reach it, on the bridge of the sandbox's own network.
    pub fn from_pods() -> Result<Self> {
        let address =
            std::env::var("KAFKA_POD_BOOTSTRAP").context("run this under tests/sandbox/run --node")?;
        let (host, port) = address.split_once(':').context("no port")?;
        Ok(Self { host: host.into(), ip: [10, 244, 0, 1].into(), port: port.parse()? })
    }

    pub fn address(&self, port: u16) -> String {
        format!("{}:{port}", self.host)
    }

    /// A broker's address as it appears in answers, after the length of its host.
    pub fn encoded(&self, port: u16) -> Vec<u8> {
        [self.host.as_bytes(), &u32::from(port).to_be_bytes()].concat()
    }
}

/// Dropping it closes its connections.
pub struct Relay {
    pub address: String,
    pub port: u16,
    _task: JoinSet<()>,
}

impl Relay {
    /// Answers name the relay in the broker's place, so that clients never go round it.
    pub async fn start(route: &Route, change: impl Fn(&mut Answer) + Send + Sync + 'static) -> Result<Self> {
        let (route, change) = (route.clone(), Arc::new(change));
        Self::serve(&route.clone(), move |client| {
            let (route, change) = (route.clone(), change.clone());
            async move { relay(client, &route, &*change).await }
        })
        .await
    }

    /// Not a broker at all: it starts a frame of `size` bytes, and never sends the last.
    pub async fn endless_frame(route: &Route, size: u32) -> Result<Self> {
        Self::serve(route, move |mut client| async move {
            static ZEROS: [u8; 1 << 16] = [0; _];
            client.write_u32(size).await?;
            for _ in 0..(size as usize - 1) / ZEROS.len() {
                client.write_all(&ZEROS).await?;
            }
            Ok(tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)?)
        })
        .await
    }

    async fn serve<F: Future<Output = Result<()>> + Send + 'static>(
        route: &Route,
        handle: impl Fn(TcpStream) -> F + Send + 'static,
    ) -> Result<Self> {
        let listener = TcpListener::bind((route.ip, 0)).await?;
        let (port, mut task) = (listener.local_addr()?.port(), JoinSet::new());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(handle(client));
            }
        });
        Ok(Self { address: route.address(port), port, _task: task })
    }
}

async fn relay(mut client: TcpStream, route: &Route, change: &(impl Fn(&mut Answer) + Sync)) -> Result<()> {
    let mut broker = TcpStream::connect((route.ip, route.port)).await?;
    let (real, own) = (route.encoded(route.port), route.encoded(client.local_addr()?.port()));
    let ((mut from_client, mut to_client), (mut from_broker, mut to_broker)) =
        (client.split(), broker.split());
    let api_keys = Mutex::new(HashMap::new());
    let requests = async {
        loop {
            let request = read_frame(&mut from_client).await?;
            api_keys
                .lock()
                .unwrap()
                .insert(request[4..8].to_vec(), i16::from_be_bytes([request[0], request[1]]));
            write_frame(&mut to_broker, &request).await?;
        }
    };
    let answers = async {
        loop {
            let bytes = read_frame(&mut from_broker).await?;
            let api_key = api_keys.lock().unwrap().remove(&bytes[..4]).context("an answer to nothing")?;
            let mut answer = Answer { api_key, bytes, addresses_end: 4 };
            while let Some(at) = position(&answer.bytes, &real) {
                answer.addresses_end = at + own.len();
                answer.bytes[at..at + own.len()].copy_from_slice(&own);
            }
            change(&mut answer);
            write_frame(&mut to_client, &answer.bytes).await?;
        }
    };
    tokio::select! {
        ended = requests => ended,
        ended = answers => ended,
    }
}

pub fn position(bytes: &[u8], part: &[u8]) -> Option<usize> {
    bytes.windows(part.len()).position(|window| window == part)
}

async fn read_frame(from: &mut (impl AsyncRead + Unpin)) -> Result<Vec<u8>> {
    let mut frame = vec![0; from.read_u32().await? as usize];
    from.read_exact(&mut frame).await?;
    Ok(frame)
}

async fn write_frame(to: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> Result<()> {
    Ok(to.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat()).await?)
}
