//! The limits that would take too many processes to reach for real.

use std::sync::{Arc, Mutex};

use super::placement::{Placement, Slot, WatchRequest};
use crate::kafka::{Connection, Query, Topics};
use crate::scaling::{Problem, Reason};

fn placement(memory_limit: Option<usize>) -> Placement {
    Placement::new(tokio::sync::mpsc::unbounded_channel().0, memory_limit)
}

fn add(placement: &mut Placement, namespace: &str, servers: &str) -> u64 {
    let (connection, query) = (Connection::plaintext(servers), Query::new("g", Topics::Listed(Vec::new())));
    let slot = Slot { reading: Mutex::new(Err(Problem::new(Reason::Connecting, ""))), wake: Arc::new(|| {}) };
    let request = WatchRequest { namespace: namespace.into(), connection: connection.into(), query };
    placement.add(request, slot.into())
}

#[test]
fn namespaces_that_take_every_cluster_they_can_leave_room_for_modest_ones() {
    let mut placement = placement(None);
    for index in 0..200 {
        add(&mut placement, &format!("greedy-{}", index / 50), &format!("broker-{index}:9092"));
    }
    assert_eq!(placement.readers.len(), 96 + 2);

    let mut is_read = |namespace: &str, servers: &str| {
        let id = add(&mut placement, namespace, servers);
        placement.watches[&id].reader.is_some()
    };
    assert!((0..30).all(|index| is_read(&format!("modest-{index}"), &format!("a:1,own-{index}:1"))));
    assert!(!is_read("late", "new:9092"));
    assert!((0..500).all(|index| is_read(&format!("sharing-{index}"), "own-0:1,a:1")));
}

#[test]
fn partitions_are_limited_by_memory_and_a_small_namespace_is_never_refused() {
    let mut placement = placement(Some(400 << 20));
    let mut read = |namespace, partitions| {
        let id = add(&mut placement, namespace, "broker:9092");
        placement.admit_partitions(id, partitions).map(|()| id).map_err(|problem| problem.message)
    };
    let first = read("a", 50_000).unwrap();
    assert!(read("a", 30_000).unwrap_err().contains("namespace would read over 76,800"));
    read("b", 50_000).unwrap();
    assert!(read("c", 5_000).unwrap_err().contains("together would read over 102,400"));
    read("d", 2_000).and(read("e", 2_000)).unwrap();

    placement.remove(first);
    let id = add(&mut placement, "c", "broker:9092");
    assert!(placement.admit_partitions(id, 5_000).is_ok());
}
