//! Sends admin calls. Each copies its arguments before it returns, and answers with one event.

use std::ffi::c_int;
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::rd_kafka_admin_op_t::*;
use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::metadata::Metadata;

use super::event::Event;
use super::groups;
use super::values::{c_string, c_strings, checked, pointers};
use crate::kafka::faults::Faults;
use crate::kafka::messages::{Code, Listing, RawGroup, Request, Token};

/// The consumer is private: it must outlive the queue, and must never join or commit.
pub struct Admin {
    queue: *mut rd_kafka_queue_t,
    consumer: BaseConsumer<Faults>,
}

// SAFETY: librdkafka's handles and queues may be used from any thread.
unsafe impl Send for Admin {}
// SAFETY: as above.
unsafe impl Sync for Admin {}

impl Admin {
    pub fn new(consumer: BaseConsumer<Faults>) -> Self {
        // SAFETY: the handle is alive, and outlives the queue.
        Self { queue: unsafe { rd_kafka_queue_new(consumer.client().native_ptr()) }, consumer }
    }

    /// The answer will carry `id`. After an error there is none.
    pub fn send(&self, id: usize, broker: i32, timeout: Duration, request: &Request<'_>) -> Result<(), Code> {
        let (handle, queue) = (self.consumer.client().native_ptr(), self.queue);
        let owned = Options::new(self, id, timeout);
        let options = owned.0;
        // SAFETY: every pointer is to a value that outlives the call it is passed to, and what is
        // made here is destroyed once. Error text of length zero is never written.
        unsafe {
            // Without a broker, such as after a negative id, librdkafka would look one up.
            checked(rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0) as c_int)?;
            match *request {
                Request::Brokers => rd_kafka_DescribeCluster(handle, options, queue),
                Request::Topics(names) => {
                    let names = c_strings(names);
                    let topics =
                        rd_kafka_TopicCollection_of_topic_names(pointers(&names).as_mut_ptr(), names.len());
                    rd_kafka_DescribeTopics(handle, topics, options, queue);
                    rd_kafka_TopicCollection_destroy(topics);
                }
                Request::Offsets { partitions, read_committed } => {
                    // The client's own `isolation.level` does not apply to this call.
                    if read_committed {
                        let level = rd_kafka_IsolationLevel_t::RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED;
                        rd_kafka_AdminOptions_set_isolation_level(options, level);
                    }
                    rd_kafka_ListOffsets(handle, partitions.ptr(), options, queue);
                }
                Request::Commits { group, partitions } => {
                    let partitions = partitions.map_or(ptr::null_mut(), TopicPartitionList::ptr);
                    let mut list =
                        rd_kafka_ListConsumerGroupOffsets_new(c_string(group).as_ptr(), partitions);
                    rd_kafka_ListConsumerGroupOffsets(handle, &mut list, 1, options, queue);
                    rd_kafka_ListConsumerGroupOffsets_destroy(list);
                }
                Request::Describe { group } => {
                    rd_kafka_DescribeConsumerGroups(handle, &mut c_string(group).as_ptr(), 1, options, queue);
                }
            }
        }
        Ok(())
    }

    /// The answer will carry `id`.
    pub fn list(&self, id: usize, timeout: Duration, listing: Listing) {
        let (handle, options) = (self.consumer.client().native_ptr(), Options::new(self, id, timeout));
        // SAFETY: as in `send`.
        unsafe {
            match listing {
                Listing::Brokers => rd_kafka_DescribeCluster(handle, options.0, self.queue),
                Listing::Groups => rd_kafka_ListConsumerGroups(handle, options.0, self.queue),
            }
        }
    }

    /// Blocks.
    pub fn metadata(&self, timeout: Duration) -> Result<Metadata, Code> {
        let metadata = self.consumer.fetch_metadata(None, timeout);
        metadata.map_err(|error| error.rdkafka_error_code().unwrap_or(Code::Fail))
    }

    /// Blocks. Without `group`, all of them.
    pub fn raw_groups(&self, group: Option<&str>, timeout: Duration) -> Result<Vec<RawGroup>, Code> {
        // SAFETY: the handle is alive.
        unsafe { groups::list(self.consumer.client().native_ptr(), group, timeout) }
    }

    pub fn faults(&self) -> &Faults {
        self.consumer.context()
    }

    /// Hands the waiting errors and log lines to [`Faults`].
    pub fn serve_faults(&self) {
        // A poll that serves a log line returns nothing, just as one that finds the queue empty.
        while self.consumer.poll(Duration::ZERO).is_some() | self.faults().take_logged() {}
    }

    pub fn poll(&self, timeout: Duration) -> Option<Event<'_>> {
        // SAFETY: the queue is alive and gives each event once, and the event borrows `self`.
        unsafe {
            Some(Event::own(NonNull::new(rd_kafka_queue_poll(self.queue, timeout.as_millis() as c_int))?))
        }
    }

    /// rdkafka's own way to set a token cannot carry extensions.
    pub fn set_token(&self, token: &Token) -> Result<(), Code> {
        let extensions: Vec<_> = token.extensions.iter().flat_map(|(name, value)| [name, value]).collect();
        let extensions = c_strings(&extensions);
        // SAFETY: as in `send`.
        checked(unsafe {
            rd_kafka_oauthbearer_set_token(
                self.consumer.client().native_ptr(),
                c_string(token.value.expose()).as_ptr(),
                rdkafka::util::current_time_millis() + token.lifetime.as_millis() as i64,
                c"cgscaler".as_ptr(),
                pointers(&extensions).as_mut_ptr(),
                extensions.len(),
                ptr::null_mut(),
                0,
            ) as c_int
        })
    }
}

impl Drop for Admin {
    fn drop(&mut self) {
        // SAFETY: no event outlives `self`, and the handle is dropped after this.
        unsafe { rd_kafka_queue_destroy(self.queue) }
    }
}

struct Options(*mut rd_kafka_AdminOptions_t);

impl Options {
    fn new(admin: &Admin, id: usize, timeout: Duration) -> Self {
        // SAFETY: the handle is alive, and error text of length zero is never written.
        unsafe {
            let raw = rd_kafka_AdminOptions_new(admin.consumer.client().native_ptr(), RD_KAFKA_ADMIN_OP_ANY);
            rd_kafka_AdminOptions_set_opaque(raw, ptr::without_provenance_mut(id));
            rd_kafka_AdminOptions_set_request_timeout(raw, timeout.as_millis() as c_int, ptr::null_mut(), 0);
            Self(raw)
        }
    }
}

impl Drop for Options {
    fn drop(&mut self) {
        // SAFETY: this is their only owner.
        unsafe { rd_kafka_AdminOptions_destroy(self.0) }
    }
}
