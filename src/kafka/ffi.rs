//! The admin calls of librdkafka that rdkafka does not wrap.
//!
//! Every call copies its arguments before it returns, and answers with one event on [`Admin`]'s
//! queue. Whatever an event points to lives as long as the event.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{self, NonNull};
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::rd_kafka_admin_op_t::*;
use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, Consumer};

use super::Code;
use super::client::{DescribedMember, DescribedTopic, Description, Layout, PartitionOffset, Request};
use super::faults::Faults;
use super::token::Token;
use crate::scaling::{GroupState, Member, Protocol};

unsafe extern "C" {
    // The bindings return an enum here, which a code from a newer broker would make invalid.
    #[link_name = "rd_kafka_event_error"]
    fn event_code(event: *mut rd_kafka_event_t) -> c_int;
    #[link_name = "rd_kafka_error_code"]
    fn error_code(error: *const rd_kafka_error_t) -> c_int;
    safe fn OPENSSL_init_crypto(options: u64, settings: Option<NonNull<c_void>>) -> c_int;
}

/// Stops OpenSSL from freeing its state at exit, under threads that may be in a handshake.
pub fn keep_openssl_at_exit() {
    const OPENSSL_INIT_NO_ATEXIT: u64 = 0x0008_0000;
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, None);
}

pub struct Admin {
    queue: *mut rd_kafka_queue_t,
    pub consumer: BaseConsumer<Faults>,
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

    /// The answer will carry `id`.
    pub fn send(&self, id: usize, broker: Option<i32>, timeout: Duration, request: &Request<'_>) {
        let (handle, queue) = (self.consumer.client().native_ptr(), self.queue);
        // SAFETY: every pointer is to a value that outlives the call it is passed to, and what is
        // made here is destroyed once. Error text of length zero is never written.
        unsafe {
            let options = rd_kafka_AdminOptions_new(handle, RD_KAFKA_ADMIN_OP_ANY);
            rd_kafka_AdminOptions_set_opaque(options, ptr::without_provenance_mut(id));
            rd_kafka_AdminOptions_set_request_timeout(
                options,
                timeout.as_millis() as c_int,
                ptr::null_mut(),
                0,
            );
            if let Some(broker) = broker {
                rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0);
            }
            match *request {
                Request::Brokers => rd_kafka_DescribeCluster(handle, options, queue),
                Request::Groups => rd_kafka_ListConsumerGroups(handle, options, queue),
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
            rd_kafka_AdminOptions_destroy(options);
        }
    }

    pub fn poll(&self, timeout: Duration) -> Option<Event<'_>> {
        // SAFETY: the queue is alive.
        let raw = unsafe { rd_kafka_queue_poll(self.queue, timeout.as_millis() as c_int) };
        (!raw.is_null()).then(|| Event { raw, _admin: self })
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

/// The answer to one request. Reading it as the answer to another kind gives an error.
pub struct Event<'a> {
    raw: *mut rd_kafka_event_t,
    _admin: &'a Admin,
}

impl Event<'_> {
    pub fn id(&self) -> usize {
        // SAFETY: the event is alive.
        unsafe { rd_kafka_event_opaque(self.raw).addr() }
    }

    /// Maps each item of the result's list.
    fn items<I, T>(
        &self,
        result: unsafe extern "C" fn(*mut rd_kafka_event_t) -> *const rd_kafka_event_t,
        list: unsafe extern "C" fn(*const rd_kafka_event_t, *mut usize) -> *mut *const I,
        read: impl FnMut(*const I) -> T,
    ) -> Result<Vec<T>, Code> {
        // SAFETY: the event is alive, and `result` gives null unless it is of the kind that `list` takes.
        unsafe {
            checked(event_code(self.raw))?;
            let result = NonNull::new(result(self.raw).cast_mut()).ok_or(Code::BadMessage)?;
            let mut count = 0;
            let items = list(result.as_ptr(), &mut count);
            Ok(slice(items, count).iter().copied().filter(|item| !item.is_null()).map(read).collect())
        }
    }

    pub fn brokers(&self) -> Result<Vec<i32>, Code> {
        // SAFETY: the node belongs to the event.
        let id = |node| unsafe { rd_kafka_Node_id(node) };
        self.items(rd_kafka_event_DescribeCluster_result, rd_kafka_DescribeCluster_result_nodes, id)
    }

    pub fn groups(&self) -> Result<Vec<String>, Code> {
        let result = rd_kafka_event_ListConsumerGroups_result;
        // SAFETY: the error belongs to the event.
        let errors =
            self.items(result, rd_kafka_ListConsumerGroups_result_errors, |e| unsafe { failure(e) })?;
        errors.into_iter().collect::<Result<(), Code>>()?;
        // SAFETY: the listing belongs to the event.
        let name = |group| unsafe { text(rd_kafka_ConsumerGroupListing_group_id(group)) };
        self.items(result, rd_kafka_ListConsumerGroups_result_valid, name)
    }

    pub fn topics(&self) -> Result<Vec<DescribedTopic>, Code> {
        // SAFETY: the topic and its partitions belong to the event. A partition may have no leader.
        let read = |topic| unsafe {
            let name = text(rd_kafka_TopicDescription_name(topic));
            let layout = failure(rd_kafka_TopicDescription_error(topic)).map(|()| {
                let mut count = 0;
                let partitions = rd_kafka_TopicDescription_partitions(topic, &mut count);
                let leaders = slice(partitions, count).iter().map(|&partition| {
                    let leader = rd_kafka_TopicPartitionInfo_leader(partition);
                    (!leader.is_null()).then(|| rd_kafka_Node_id(leader)).filter(|&id| id >= 0)
                });
                let internal = rd_kafka_TopicDescription_is_internal(topic) != 0;
                Layout { name: name.clone(), internal, leaders: leaders.collect() }
            });
            (name, layout)
        };
        self.items(rd_kafka_event_DescribeTopics_result, rd_kafka_DescribeTopics_result_topics, read)
    }

    pub fn offsets(&self) -> Result<Vec<PartitionOffset>, Code> {
        // SAFETY: the partition belongs to the event.
        let read = |info| unsafe { offset(rd_kafka_ListOffsetsResultInfo_topic_partition(info)) };
        self.items(rd_kafka_event_ListOffsets_result, rd_kafka_ListOffsets_result_infos, read)
    }

    pub fn commits(&self) -> Result<Vec<PartitionOffset>, Code> {
        // SAFETY: the group and its partitions belong to the event.
        let read = |group| unsafe {
            failure(rd_kafka_group_result_error(group))
                .map(|()| offsets(rd_kafka_group_result_partitions(group)))
        };
        let result = rd_kafka_event_ListConsumerGroupOffsets_result;
        self.items(result, rd_kafka_ListConsumerGroupOffsets_result_groups, read)?
            .pop()
            .ok_or(Code::BadMessage)?
    }

    pub fn description(&self) -> Result<Description, Code> {
        use rd_kafka_consumer_group_state_t::*;
        use rd_kafka_consumer_group_type_t::*;
        // SAFETY: the group and its members belong to the event, and the indexes are in range.
        let read = |group| unsafe {
            failure(rd_kafka_ConsumerGroupDescription_error(group))?;
            let members = 0..rd_kafka_ConsumerGroupDescription_member_count(group);
            Ok(Description {
                state: match rd_kafka_ConsumerGroupDescription_state(group) {
                    RD_KAFKA_CONSUMER_GROUP_STATE_STABLE => GroupState::Stable,
                    RD_KAFKA_CONSUMER_GROUP_STATE_EMPTY => GroupState::Empty,
                    RD_KAFKA_CONSUMER_GROUP_STATE_DEAD => GroupState::NotFound,
                    // KIP-848's Assigning and Reconciling come as Unknown.
                    _ => GroupState::Rebalancing,
                },
                protocol: match rd_kafka_ConsumerGroupDescription_type(group) {
                    RD_KAFKA_CONSUMER_GROUP_TYPE_CONSUMER => Protocol::Consumer,
                    _ => Protocol::Classic,
                },
                assignor: text(rd_kafka_ConsumerGroupDescription_partition_assignor(group)),
                members: members
                    .map(|i| member(rd_kafka_ConsumerGroupDescription_member(group, i)))
                    .collect(),
            })
        };
        let result = rd_kafka_event_DescribeConsumerGroups_result;
        self.items(result, rd_kafka_DescribeConsumerGroups_result_groups, read)?
            .pop()
            .ok_or(Code::BadMessage)?
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the event's only owner.
        unsafe { rd_kafka_event_destroy(self.raw) }
    }
}

unsafe fn member(raw: *const rd_kafka_MemberDescription_t) -> DescribedMember {
    // SAFETY: the caller's member is alive, and so are its assignments unless they are null.
    unsafe {
        let partitions = |assignment: *const rd_kafka_MemberAssignment_t| match assignment.is_null() {
            true => Vec::new(),
            false => offsets(rd_kafka_MemberAssignment_partitions(assignment)),
        };
        let holds = partitions(rd_kafka_MemberDescription_assignment(raw));
        let member = Member {
            id: text(rd_kafka_MemberDescription_consumer_id(raw)),
            client_id: text(rd_kafka_MemberDescription_client_id(raw)),
            host: text(rd_kafka_MemberDescription_host(raw)),
            instance_id: Some(text(rd_kafka_MemberDescription_group_instance_id(raw)))
                .filter(|id| !id.is_empty()),
            assigned: holds.len() as u32,
            ..Member::default()
        };
        DescribedMember {
            member,
            holds,
            will_hold: partitions(rd_kafka_MemberDescription_target_assignment(raw)),
        }
    }
}

unsafe fn offsets(list: *const rd_kafka_topic_partition_list_t) -> Vec<PartitionOffset> {
    // SAFETY: the caller's list is null, or alive with `cnt` elements.
    unsafe {
        let Some(list) = list.as_ref() else { return Vec::new() };
        (0..list.cnt as usize).map(|index| offset(list.elems.add(index))).collect()
    }
}

unsafe fn offset(raw: *const rd_kafka_topic_partition_t) -> PartitionOffset {
    // SAFETY: the caller's partition is alive. Its error is read as the integer that it is.
    unsafe {
        let error = checked((&raw const (*raw).err).cast::<c_int>().read());
        let offset = error.map(|()| (*raw).offset.try_into().ok());
        PartitionOffset { topic: text((*raw).topic), partition: (*raw).partition as usize, offset }
    }
}

unsafe fn failure(error: *const rd_kafka_error_t) -> Result<(), Code> {
    // SAFETY: the caller's error is alive or null, which counts as none.
    checked(unsafe { error_code(error) })
}

/// Clients choose their own ids, which need not be UTF-8.
unsafe fn text(raw: *const c_char) -> String {
    // SAFETY: the caller's string is null, or alive and terminated.
    if raw.is_null() { String::new() } else { unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned() }
}

unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's array is null, or alive with `count` items.
    if items.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}

fn checked(code: c_int) -> Result<(), Code> {
    if code == 0 {
        Ok(())
    } else {
        Err(rd_kafka_resp_err_t::try_from(code).map_or(Code::Unknown, Code::from))
    }
}

/// Text with a NUL becomes empty, which every call refuses.
fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

fn c_strings(texts: &[impl AsRef<str>]) -> Vec<CString> {
    texts.iter().map(|text| c_string(text.as_ref())).collect()
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).collect()
}
