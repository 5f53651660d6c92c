//! Describes all of a cluster's classic groups in one request to each broker.
//!
//! The usual call takes two requests for each. This one gives no instance ids and shows KIP-848
//! groups as dead, so it only spares the inspector some of those.

use std::collections::HashMap;

use bytes::Buf;
use rdkafka::groups::{GroupInfo, GroupList, GroupMemberInfo};

use super::client::{DescribedMember, Description, PartitionOffset};
use crate::scaling::{GroupState, Member, Protocol};

/// Leaves out any group that it cannot be sure of.
pub fn descriptions(list: &GroupList) -> HashMap<String, Description> {
    list.groups().iter().filter_map(|group| Some((group.name().to_owned(), description(group)?))).collect()
}

fn description(group: &GroupInfo) -> Option<Description> {
    let state = match (group.state(), group.protocol_type()) {
        ("Stable", "consumer") => GroupState::Stable,
        ("Empty", "consumer" | "") => GroupState::Empty,
        _ => return None,
    };
    let members = group.members().iter().map(member).collect::<Option<_>>()?;
    Some(Description { state, protocol: Protocol::Classic, assignor: group.protocol().to_owned(), members })
}

fn member(info: &GroupMemberInfo) -> Option<DescribedMember> {
    let holds = info.assignment().filter(|bytes| !bytes.is_empty()).map_or(Some(Vec::new()), assignment)?;
    let member = Member {
        id: info.id().to_owned(),
        client_id: info.client_id().to_owned(),
        host: info.client_host().to_owned(),
        instance_id: None,
        assigned: holds.len() as u32,
        ..Member::default()
    };
    Some(DescribedMember { member, holds, will_hold: Vec::new() })
}

/// Every version of ConsumerProtocolAssignment starts with its number, then topics and their partitions.
fn assignment(mut bytes: &[u8]) -> Option<Vec<PartitionOffset>> {
    let mut holds = Vec::new();
    bytes.try_get_i16().ok()?;
    for _ in 0..bytes.try_get_i32().ok()? {
        let length = bytes.try_get_u16().ok()?.into();
        let topic = str::from_utf8(bytes.split_off(..length)?).ok()?;
        for _ in 0..bytes.try_get_i32().ok()? {
            let partition = bytes.try_get_i32().ok()?.try_into().ok()?;
            holds.push(PartitionOffset { topic: topic.to_owned(), partition, offset: Ok(None) });
        }
    }
    Some(holds)
}
