//! One librdkafka handle, with its calls as futures.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::metadata::Metadata;
use tokio::sync::oneshot;

use super::connection::Connection;
use super::faults::{self, Faults};
use super::ffi::{self, Admin, Event};
use super::limits::MAX_FRAME;
use super::messages::{Code, Listing, RawGroup, Request, Token};
use crate::lock::lock;
use crate::scaling::{Problem, Reason};

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// How long a broker may take over one request, with connecting and logging in.
    pub timeout: Duration,
    /// Between two attempts to connect.
    pub backoff: Duration,
}

/// How soon connection errors, and the end of the client, are noticed.
const SERVE_INTERVAL: Duration = Duration::from_millis(200);

/// Reads the answer to a [`Request`].
pub type Decode<T> = fn(&Event<'_>) -> Result<T, Code>;

/// Dropping it never blocks: the handle is closed by the thread that serves it.
pub struct Client(Arc<Handle>);

type Deliver = Box<dyn FnOnce(&Event<'_>) + Send>;

struct Handle {
    admin: Admin,
    timeout: Duration,
    next_id: AtomicUsize,
    pending: Mutex<HashMap<usize, Deliver>>,
}

impl Client {
    /// Blocks while certificates load. `group` should be one that the credential may describe:
    /// librdkafka keeps asking for its coordinator until it is told.
    pub fn open(connection: &Connection, group: &str, timeouts: Timeouts) -> Result<Self, Problem> {
        ffi::keep_openssl_at_exit();
        let Timeouts { timeout, backoff } = timeouts;
        let socket_timeout = (timeout + Duration::from_secs(2)).as_millis().to_string();
        let consumer = connection
            .config()?
            .set("client.id", "cgscaler")
            // Never joined. A handle without a group crashes when a broker answers NOT_COORDINATOR.
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("allow.auto.create.topics", "false")
            .set("enable.metrics.push", "false")
            .set("socket.timeout.ms", &socket_timeout)
            .set("socket.connection.setup.timeout.ms", &socket_timeout)
            .set("receive.message.max.bytes", MAX_FRAME.to_string())
            // Nothing is fetched, but librdkafka refuses a fetch size above the frame's.
            .set("fetch.max.bytes", "1000000")
            .set("socket.keepalive.enable", "true")
            .set("socket.nagle.disable", "true")
            .set("reconnect.backoff.ms", backoff.as_millis().to_string())
            .set("reconnect.backoff.max.ms", "5000")
            // Topics are described as they are needed; librdkafka's own refresh would never forget one.
            .set("topic.metadata.refresh.interval.ms", "-1")
            .set("metadata.max.age.ms", "180000")
            .set_log_level(RDKafkaLogLevel::Info)
            .create_with_context(Faults::new(connection))
            .map_err(|error| faults::refused_settings(&error))?;
        let handle = Arc::new(Handle {
            admin: Admin::new(consumer),
            timeout,
            next_id: 1.into(),
            pending: Mutex::default(),
        });
        let served = handle.clone();
        std::thread::Builder::new().name("kafka-client".into()).spawn(move || serve(&served)).map_err(
            |error| Problem::new(Reason::BrokersUnreachable, format!("cannot start a Kafka client: {error}")),
        )?;
        Ok(Self(handle))
    }

    pub async fn call<T: Send + 'static>(
        &self,
        broker: i32,
        request: Request<'_>,
        decode: Decode<T>,
    ) -> Result<T, Code> {
        let (id, answer) = self.expect(decode);
        if let Err(code) = self.0.admin.send(id, broker, self.0.timeout, &request) {
            lock(&self.0.pending).remove(&id);
            return Err(code);
        }
        answer.await.unwrap_or(Err(Code::BrokerDestroy))
    }

    pub async fn list<T: Send + 'static>(&self, listing: Listing, decode: Decode<T>) -> Result<T, Code> {
        let (id, answer) = self.expect(decode);
        self.0.admin.list(id, self.0.timeout, listing);
        answer.await.unwrap_or(Err(Code::BrokerDestroy))
    }

    fn expect<T: Send + 'static>(&self, decode: Decode<T>) -> (usize, oneshot::Receiver<Result<T, Code>>) {
        let (sender, receiver) = oneshot::channel();
        let id = self.0.next_id.fetch_add(1, Ordering::Relaxed);
        lock(&self.0.pending).insert(id, Box::new(move |event| drop(sender.send(decode(event)))));
        (id, receiver)
    }

    /// Lists every broker, and every topic that the credential may describe.
    pub async fn metadata<T: Send + 'static>(&self, read: fn(&Metadata) -> T) -> Result<T, Code> {
        self.blocking(move |handle| Ok(read(&handle.admin.metadata(handle.timeout)?))).await
    }

    /// Without `group`, all classic groups. Either way, every broker lists all of its groups first.
    pub async fn raw_groups(&self, group: Option<String>) -> Result<Vec<RawGroup>, Code> {
        self.blocking(move |handle| handle.admin.raw_groups(group.as_deref(), handle.timeout)).await
    }

    async fn blocking<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Handle) -> Result<T, Code> + Send + 'static,
    ) -> Result<T, Code> {
        let handle = self.0.clone();
        tokio::task::spawn_blocking(move || call(&handle)).await.unwrap_or(Err(Code::Fail))
    }

    pub fn set_token(&self, token: &Token) -> Result<(), Code> {
        self.0.admin.set_token(token)
    }

    pub fn faults(&self) -> &Faults {
        self.0.admin.faults()
    }
}

/// Delivers answers and errors until the client is dropped and every request has been answered or
/// has timed out, so that the handle is never destroyed under one.
fn serve(handle: &Arc<Handle>) {
    let mut errors_served = Instant::now();
    while Arc::strong_count(handle) > 1 || !lock(&handle.pending).is_empty() {
        if let Some(event) = handle.admin.poll(SERVE_INTERVAL) {
            let deliver = lock(&handle.pending).remove(&event.id());
            if let Some(deliver) = deliver {
                deliver(&event);
            }
        }
        if errors_served.elapsed() >= SERVE_INTERVAL {
            handle.admin.serve_faults();
            errors_served = Instant::now();
        }
    }
}
