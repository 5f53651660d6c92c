//! Reads the bytes that the members of a classic group exchange.
//!
//! They show subscriptions and Streams tasks, which the usual description drops. They show no
//! instance ids, and KIP-848 groups have none.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use bytes::Buf;

use super::batch::{Batch, Questions};
use super::brokers::Brokers;
use super::messages::{DescribedMember, Description, PartitionOffset, RawGroup, RawMember};
use crate::scaling::{GroupState, Member, Protocol};

/// Asking for one group makes the brokers list all, so past this many it is cheaper to describe all.
const ASKED_SINGLY: usize = 4;

/// From this version of Streams' assignment on, a task's id ends with the name of its topology.
const NAMED_TOPOLOGIES: i32 = 10;

/// Gives `None` for a group that was not stable, or whose coordinator did not answer.
pub type ClassicBatch = Arc<Batch<String, Option<Arc<Description>>>>;

pub fn batch(brokers: Arc<Brokers>) -> ClassicBatch {
    let turn = Arc::new(tokio::sync::Mutex::new(()));
    Batch::new(None, move |questions: Questions<String, _>| {
        let (brokers, turn) = (brokers.clone(), turn.clone());
        tokio::spawn(async move {
            let _turn = turn.lock().await;
            let fetch =
                async |group| descriptions(brokers.client.raw_groups(group).await.unwrap_or_default());
            let mut all = if questions.len() > ASKED_SINGLY { Some(fetch(None).await) } else { None };
            for (group, answer) in questions.into_iter().filter(|(_, answer)| !answer.is_closed()) {
                let found = match &mut all {
                    Some(all) => all.remove(&group),
                    None => fetch(Some(group.clone())).await.remove(&group),
                };
                let _ = answer.send(found.map(Arc::new));
            }
        });
    })
}

/// Leaves out any group that it cannot be sure of.
pub fn descriptions(groups: Vec<RawGroup>) -> HashMap<String, Description> {
    groups.into_iter().filter_map(|group| Some((group.name.clone(), description(group)?))).collect()
}

fn description(group: RawGroup) -> Option<Description> {
    let state = match (&*group.state, &*group.protocol_type) {
        ("Stable", "consumer") => GroupState::Stable,
        ("Empty", "consumer" | "") => GroupState::Empty,
        _ => return None,
    };
    let is_streams = group.assignor == "stream";
    let members = group.members.into_iter().map(|raw| member(raw, is_streams)).collect::<Option<_>>()?;
    Some(Description { state, protocol: Protocol::Classic, assignor: group.assignor, members })
}

fn member(raw: RawMember, is_streams: bool) -> Option<DescribedMember> {
    let mut rest = &raw.assignment[..];
    let holds = if rest.is_empty() { Vec::new() } else { assignment(&mut rest)? };
    let member = Member {
        id: raw.id,
        client_id: raw.client_id,
        host: raw.host,
        instance_id: None,
        assigned: holds.len() as u32,
        subscription: subscription(&raw.subscription),
        tasks: active_tasks(rest).filter(|_| is_streams),
    };
    Some(DescribedMember { member, holds, will_hold: Vec::new() })
}

/// Every version of ConsumerProtocolSubscription starts with its number, then the topics.
fn subscription(mut bytes: &[u8]) -> Option<Vec<String>> {
    bytes.try_get_i16().ok()?;
    let topics = (0..bytes.try_get_i32().ok()?).map(|_| string(&mut bytes).map(str::to_owned));
    Some(topics.collect::<Option<BTreeSet<_>>>()?.into_iter().collect())
}

/// Every version of ConsumerProtocolAssignment starts with its number, then topics and their
/// partitions. The user data is left in `bytes`.
fn assignment(bytes: &mut &[u8]) -> Option<Vec<PartitionOffset>> {
    let mut holds = Vec::new();
    bytes.try_get_i16().ok()?;
    for _ in 0..bytes.try_get_i32().ok()? {
        let topic = string(bytes)?;
        for _ in 0..bytes.try_get_i32().ok()? {
            let partition = bytes.try_get_i32().ok()?.try_into().ok()?;
            holds.push(PartitionOffset { topic: topic.to_owned(), partition, offset: Ok(None) });
        }
    }
    Some(holds)
}

/// Streams' user data names the active task of each assigned partition, so a join's task comes twice.
fn active_tasks(mut bytes: &[u8]) -> Option<u32> {
    let (_length, version) = (bytes.try_get_i32().ok()?, bytes.try_get_i32().ok()?);
    if version >= 3 {
        let _commonly_supported_version = bytes.try_get_i32().ok()?;
    }
    let mut tasks = BTreeSet::new();
    for _ in 0..bytes.try_get_i32().ok()? {
        let subtopology_and_partition = bytes.try_get_u64().ok()?;
        let characters = if version >= NAMED_TOPOLOGIES { bytes.try_get_u32().ok()? } else { 0 };
        tasks.insert((subtopology_and_partition, bytes.split_off(..2 * characters as usize)?));
    }
    Some(tasks.len() as u32)
}

fn string<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = bytes.try_get_u16().ok()?.into();
    str::from_utf8(bytes.split_off(..length)?).ok()
}
