//! Reads the answers to admin calls. Whatever an event points to lives as long as the event.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::time::Duration;

use rdkafka::bindings::*;

use super::values::{checked, slice, text};
use crate::kafka::messages::{
    Code, DescribedMember, DescribedTopic, Description, Layout, ListedOffset, PartitionOffset, Record,
};
use crate::scaling::{GroupState, Member, Offset, Protocol, Time};

unsafe extern "C" {
    // The bindings return an enum here, which a code from a newer broker would make invalid.
    #[link_name = "rd_kafka_event_error"]
    fn event_code(event: *mut rd_kafka_event_t) -> c_int;
    #[link_name = "rd_kafka_error_code"]
    fn error_code(error: *const rd_kafka_error_t) -> c_int;
}

/// The answer to one request. Reading it as the answer to another kind gives an error.
pub struct Event<'a> {
    raw: *mut rd_kafka_event_t,
    /// The handle must outlive its events.
    _handle: PhantomData<&'a ()>,
}

impl Event<'_> {
    /// # Safety
    ///
    /// `raw` is an event that nothing else owns, of a handle that outlives the result.
    pub(super) unsafe fn own(raw: NonNull<rd_kafka_event_t>) -> Self {
        Self { raw: raw.as_ptr(), _handle: PhantomData }
    }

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

    /// In the order of the request, which librdkafka restores whatever the broker's.
    pub fn offsets(&self) -> Result<Vec<ListedOffset>, Code> {
        // SAFETY: the partition belongs to the event, and is never null.
        let read = |info| unsafe {
            let raw = rd_kafka_ListOffsetsResultInfo_topic_partition(info);
            let millis = rd_kafka_ListOffsetsResultInfo_timestamp(info).try_into().unwrap_or(0);
            match offset_value(raw)? {
                // librdkafka reports a leader that never answered as this offset, with no error.
                None if (*raw).offset == i64::from(RD_KAFKA_OFFSET_INVALID) => Err(Code::OperationTimedOut),
                offset => {
                    Ok(offset.map(|offset| Record { offset, timestamp: Time(Duration::from_millis(millis)) }))
                }
            }
        };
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
    // SAFETY: the caller's partition is alive.
    unsafe {
        PartitionOffset {
            topic: text((*raw).topic),
            partition: (*raw).partition as usize,
            offset: offset_value(raw),
        }
    }
}

unsafe fn offset_value(raw: *const rd_kafka_topic_partition_t) -> Result<Option<Offset>, Code> {
    // SAFETY: the caller's partition is alive. Its error is read as the integer that it is.
    unsafe { checked((&raw const (*raw).err).cast::<c_int>().read()).map(|()| (*raw).offset.try_into().ok()) }
}

unsafe fn failure(error: *const rd_kafka_error_t) -> Result<(), Code> {
    // SAFETY: the caller's error is alive or null, which counts as none.
    checked(unsafe { error_code(error) })
}
