//! Finds pods' names in members' instance ids and client ids.

use std::collections::HashMap;
use std::ops::Range;

use super::pod::Evidence;
use crate::scaling::Member;

/// Of a longer id, the rest is not searched.
const SEARCHED_BYTES: usize = 512;
/// Kubernetes ends a generated name with five of these.
const GENERATED_LETTERS: &str = "bcdfghjklmnpqrstvwxz2456789";

/// Each name's pods, in order. Namespaces can give one name to several.
#[derive(Default)]
pub struct Names {
    pods: HashMap<String, Vec<usize>>,
    longest: usize,
}

impl Names {
    pub fn insert(&mut self, name: String, pod: usize) {
        self.longest = self.longest.max(name.len());
        self.pods.entry(name).or_default().push(pod);
    }

    /// For each member, the sorted pods that it names, if any.
    pub fn named_by(&self, group: &str, members: &[Member]) -> Vec<Option<(Vec<usize>, Evidence)>> {
        let mut users: HashMap<&str, u32> = HashMap::new();
        for member in members {
            *users.entry(&member.client_id).or_default() += 1;
        }
        let java_default = format!("consumer-{group}-");
        let by_instance_id = |member: &Member| self.find(instance_id(member)?, |_| true);
        let by_client_id = |member: &Member| {
            // `consumer-orders-1`, and an `orders-1` that each pod's second thread has, look like the name
            // of a StatefulSet's pod. Only a generated name cannot come about by accident.
            let id = member.client_id.as_str();
            let is_common = users[id] > 1 || id.strip_prefix(&java_default).is_some_and(is_number);
            self.find(id, |name| !is_common || is_generated(name))
        };
        let named = members.iter().map(|member| {
            (by_instance_id(member).map(|pods| (pods, Evidence::InstanceId)))
                .or_else(|| by_client_id(member).map(|pods| (pods, Evidence::ClientId)))
        });
        named.collect()
    }

    /// A name counts only as whole words, so `orders-1` is not in `orders-10`.
    fn find(&self, id: &str, is_trusted: impl Fn(&str) -> bool) -> Option<Vec<usize>> {
        let words = words(id);
        let mut found: Vec<Range<usize>> = Vec::new();
        for (first, word) in words.iter().enumerate() {
            let spans = words[first..].iter().map(|last| word.start..last.end);
            found.extend(
                spans.take_while(|span| span.len() <= self.longest).filter(|span| {
                    self.pods.contains_key(&id[span.clone()]) && is_trusted(&id[span.clone()])
                }),
            );
        }
        // `big-orders-1` does not name `orders-1` as well. But `orders-1-2` may be that pod's third thread.
        let hides = |outer: &Range<usize>, inner: &Range<usize>| {
            let covers = outer != inner && outer.start <= inner.start && inner.end <= outer.end;
            covers && !(outer.start == inner.start && is_number(&id[inner.end..outer.end][1..]))
        };
        let plain = found.iter().filter(|inner| !found.iter().any(|outer| hides(outer, inner)));
        let mut pods: Vec<usize> = plain.flat_map(|span| &self.pods[&id[span.clone()]]).copied().collect();
        pods.sort_unstable();
        pods.dedup();
        (!pods.is_empty()).then_some(pods)
    }
}

/// A listing of many groups has no instance ids, but brokers name a static member `INSTANCE-UUID`, and any
/// other `CLIENT-UUID`.
fn instance_id(member: &Member) -> Option<&str> {
    const DASH_AND_UUID: usize = 37;
    let in_member_id = || member.id.get(..member.id.len().checked_sub(DASH_AND_UUID)?);
    member.instance_id.as_deref().or_else(|| in_member_id().filter(|&start| start != member.client_id))
}

/// The runs of ASCII letters and digits.
fn words(id: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let pieces = id.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).map(|piece| {
        let span = start..start + piece.len();
        start = span.end + 1;
        span
    });
    pieces.take_while(|span| span.end <= SEARCHED_BYTES).filter(|span| !span.is_empty()).collect()
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_generated(name: &str) -> bool {
    let ending = name.rsplit_once('-').map_or("", |(_, ending)| ending);
    ending.len() == 5 && ending.chars().all(|letter| GENERATED_LETTERS.contains(letter))
}
