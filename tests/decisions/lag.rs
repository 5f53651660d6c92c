use cgscaler::scaling::*;

use crate::world::*;

fn diagnosis(decision: &Decision, reason: Reason) -> Option<&Why> {
    decision.diagnoses.iter().find(|why| why.reason == reason)
}

#[test]
fn lag_asks_for_no_more_pods_than_separate_the_lagging_partitions() {
    for (lagging, pods) in [(&[0][..], 1), (&[0, 11], 2), (&[0, 3], 4), (&[0, 1], 12)] {
        let mut world = World::new(lag_per_replica(10), &[12], "range", 1);
        lagging.iter().for_each(|&index| world.produce(index, 100_000));
        assert_eq!(world.tick().replicas, pods, "{lagging:?}");
    }
}

#[test]
fn a_gap_is_lag_until_later_records_are_handled_promptly_past_it() {
    let mut world = World::new(lag_per_replica(2), &[8], "range", 4);
    world.produce_to_all(1);
    assert_eq!(world.run(3600).figures.lag, Some(8));
    let mut world = World::new(lag_per_replica(2), &[8], "range", 4);
    world.prove_markers();
    assert_eq!(world.tick().figures.lag, Some(0));
    world.restart_operator();
    world.tick();
    world.produce(3, 2);
    assert_eq!(world.tick().figures.lag, Some(2));
}

#[test]
fn one_plain_record_ends_the_proof_of_markers() {
    let mut world = World::new(lag_per_replica(2), &[2], "range", 1);
    world.prove_markers();
    world.produce(0, 1);
    assert_eq!(world.tick().figures.lag, Some(1));
    world.consume();
    world.tick();
    world.produce(0, 1);
    assert_eq!(world.run(600).figures.lag, Some(1));
}

#[test]
fn without_a_commit_what_arrives_for_a_member_is_lag_even_after_a_restart() {
    let mut world = World::new(lag_per_replica(100), &[4], "range", 1);
    world.partitions().skip(1).for_each(|partition| partition.commit = Commit::Missing);
    assert_eq!(world.tick().figures.lag, Some(0));
    world.produce_to_all(100);
    assert_eq!((world.tick().figures.lag, world.target.replicas), (Some(400), 4));
    world.restart_operator();
    assert_eq!(world.tick().figures.lag, Some(400));
}

#[test]
fn a_first_commit_near_the_log_start_shows_that_the_group_reads_from_there() {
    let mut world = World::new(lag_per_replica(100), &[4], "range", 1);
    world.partitions().for_each(|partition| partition.commit = Commit::Missing);
    let decision = world.tick();
    assert_eq!((decision.figures.lag, decision.timeliness.on_time), (Some(0), None));
    world.partition(0).commit = Commit::At(10);
    assert_eq!(world.run(10).figures.lag, Some(390));
}

#[test]
fn records_that_are_deleted_up_to_the_commit_are_no_threat() {
    let mut world = World::new(lag_per_replica(1000), &[1], "range", 1);
    for round in 1..50 {
        world.produce(0, 300);
        world.partition(0).log_start = world.partition(0).commit.offset();
        world.partition(0).commit = Commit::At(100 + 200 * round);
        assert!(world.tick().diagnoses.iter().all(|why| why.reason == Reason::HotPartition));
    }
}

#[test]
fn lag_that_nobody_will_ever_commit_stops_asking_for_pods() {
    let mut world = World::new(lag_per_replica(100), &[6], "range", 1);
    world.produce_to_all(200);
    let decision = world.run(900);
    assert_eq!((world.counts.clone(), decision.figures.lag), (vec![1, 6, 1], Some(1200)));
    assert!(diagnosis(&decision, Reason::StuckPartition).unwrap().message.contains("aborted"));
}

#[test]
fn retention_is_reported_as_it_nears_unread_records_and_after_it_took_some() {
    let mut world = World::new(lag_per_replica(10), &[2], "range", 1);
    *world.partition(1) = Partition {
        log_start: Some(0),
        log_end: Some(10_000),
        commit: Commit::At(1500),
        ..Partition::default()
    };
    assert_eq!(diagnosis(&world.tick(), Reason::RetentionRisk), None);

    world.partition(1).log_start = Some(1000);
    assert!(diagnosis(&world.tick(), Reason::RetentionRisk).unwrap().message.contains("t0-1"));

    world.partition(1).log_start = Some(2000);
    world.tick();
    world.consume();
    let decision = world.run(600);
    assert!(diagnosis(&decision, Reason::RetentionLoss).unwrap().message.contains("500 records"));
    assert_eq!(diagnosis(&decision, Reason::RetentionRisk), None);
    assert_eq!(world.run(3600).diagnoses, []);
}

#[test]
fn retention_behind_a_group_that_keeps_up_is_no_news() {
    let mut world = World::new(lag_per_replica(1000), &[1], "range", 1);
    for round in 1..100 {
        world.consume();
        world.produce(0, 100);
        world.partition(0).log_start = Some((round / 10 * 1000u64).saturating_sub(500));
        assert_eq!(world.tick().diagnoses, []);
    }
}

#[test]
fn the_lag_of_a_stuck_partition_stops_asking_for_pods() {
    let mut world = World::new(lag_per_replica(1000), &[8], "range", 1);
    for _ in 0..360 {
        world.consume();
        world.partition(5).commit = Commit::At(100);
        world.produce_to_all(50);
        world.tick();
    }
    let decision = world.tick();
    assert!(diagnosis(&decision, Reason::StuckPartition).unwrap().message.contains("t0-5"));
    assert_eq!((decision.replicas, decision.figures.lag), (1, Some(18_350)));
}
