//! What is asked of the brokers, and what they answer.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use rdkafka::TopicPartitionList;

use super::connection::Secret;
use crate::scaling::{GroupState, Member, Offset, Protocol, Time};

pub type Code = rdkafka::error::RDKafkaErrorCode;

/// A request to one named broker.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    Brokers,
    Topics(&'a [String]),
    Offsets {
        partitions: &'a TopicPartitionList,
        read_committed: bool,
    },
    /// Without `partitions`, all that have a commit and that the credential may describe.
    Commits {
        group: &'a str,
        partitions: Option<&'a TopicPartitionList>,
    },
    Describe {
        group: &'a str,
    },
}

/// The only requests for which librdkafka may choose the brokers. Its look-up of a group's
/// coordinator can abort the process, so none of them is about one group.
#[derive(Clone, Copy)]
pub enum Listing {
    Brokers,
    Groups,
}

/// A topic's partitions, each with the broker that leads it.
#[derive(Debug, PartialEq, Eq)]
pub struct Layout {
    pub name: String,
    pub internal: bool,
    pub leaders: Vec<Option<i32>>,
}

impl Hash for Layout {
    /// The name alone tells nearly all apart, and this runs several times for each look at a topic.
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

pub type DescribedTopic = (String, Result<Layout, Code>);

pub struct PartitionOffset {
    pub topic: String,
    pub partition: usize,
    /// `None` for each of the negative numbers that stand for no offset.
    pub offset: Result<Option<Offset>, Code>,
}

pub struct Description {
    pub state: GroupState,
    pub protocol: Protocol,
    pub assignor: String,
    pub members: Vec<DescribedMember>,
}

pub struct DescribedMember {
    pub member: Member,
    pub holds: Vec<PartitionOffset>,
    /// The target assignment of KIP-848.
    pub will_hold: Vec<PartitionOffset>,
}

/// One partition's answer to ListOffsets: `Ok(None)` when no record is dated at or after the time asked for.
pub type ListedOffset = Result<Option<Record>, Code>;

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub offset: Offset,
    /// Meaningful only in the answer to a look-up by time.
    pub timestamp: Time,
}

/// A classic group, with the bytes that its members exchanged.
pub struct RawGroup {
    pub name: String,
    pub state: String,
    pub protocol_type: String,
    pub assignor: String,
    pub members: Vec<RawMember>,
}

pub struct RawMember {
    pub id: String,
    pub client_id: String,
    pub host: String,
    pub subscription: Vec<u8>,
    pub assignment: Vec<u8>,
}

/// For OAUTHBEARER.
pub struct Token {
    pub value: Secret,
    pub lifetime: Duration,
    pub extensions: BTreeMap<String, String>,
}

pub fn partition_list(partitions: &[(&str, usize)]) -> TopicPartitionList {
    let mut list = TopicPartitionList::with_capacity(partitions.len());
    for &(topic, partition) in partitions {
        list.add_partition(topic, partition as i32);
    }
    list
}
