use std::time::Duration;

use cgscaler::api::Remembered;
use cgscaler::scaling::*;

use crate::world::*;

fn unreachable() -> Option<Problem> {
    Some(Problem::new(Reason::BrokersUnreachable, "no broker answers"))
}

#[test]
fn an_outage_holds_the_count_and_the_delay_starts_anew_after_it() {
    let mut world = World::new(lag_per_replica(10), &[8], "range", 6);
    world.run(200);
    world.outage = unreachable();
    let decision = world.run(900);
    assert_eq!((decision.inactive.unwrap().reason, decision.figures.lag), (Reason::BrokersUnreachable, None));
    world.outage = None;
    assert_eq!(world.run(290).replicas, 6);
    assert_eq!(world.run(20).replicas, 1);
}

#[test]
fn the_fallback_is_a_floor_within_the_last_known_cap() {
    let fallback = Some(Fallback { after: Duration::from_secs(120), replicas: 6 });
    for (start, end) in [(2, 4), (4, 4)] {
        let mut world = World::new(Policy { fallback, ..lag_per_replica(10) }, &[4], "range", start);
        world.tick();
        world.restart_operator();
        world.outage = unreachable();
        assert_eq!(world.run(115).replicas, start);
        assert_eq!(world.run(15).replicas, end);
    }
}

#[test]
fn one_unknown_offset_names_its_partition_and_lowers_nothing() {
    let mut world = World::new(lag_per_replica(10), &[3], "range", 6);
    world.partition(2).log_end = None;
    assert_says(&world.run(900).why, Reason::PartialData, "t0-2");
    assert_eq!(world.counts, [6]);
}

#[test]
fn a_group_that_does_not_exist_lowers_nothing() {
    let mut world = World::new(lag_per_replica(10), &[24], "", 20);
    world.members_per_pod = None;
    world.membership().state = GroupState::NotFound;
    world.partitions().for_each(|partition| partition.commit = Commit::Missing);
    assert_says(&world.run(900).why, Reason::GroupNotFound, "\"g\"");
    assert_eq!(world.counts, [20]);
}

#[test]
fn consumers_that_call_assign_are_held_even_while_idle_or_after_a_restart() {
    let mut world = World::new(lag_per_replica(10), &[8], "", 3);
    world.members_per_pod = Some(0);
    for _ in 0..10 {
        world.consume();
        world.produce_to_all(500);
        world.tick();
    }
    assert_eq!(world.tick().figures.lag, Some(4000));
    world.consume();
    world.restart_operator();
    assert_says(&world.run(3600).why, Reason::ManualAssignment, "assign()");
    assert_eq!(world.counts, [3]);
}

#[test]
fn a_group_that_never_commits_is_held_until_it_does() {
    let mut world =
        World::new(Policy { offset_reset: OffsetReset::Earliest, ..lag_per_replica(10) }, &[8], "range", 3);
    world.partitions().for_each(|partition| partition.commit = Commit::Missing);
    let young = world.run(60);
    assert_eq!((young.why.reason, young.diagnoses), (Reason::Learning, vec![]));
    assert_says(&world.run(600).diagnoses[0], Reason::NoCommits, "skip or repeat");
    assert_eq!(world.counts, [3]);

    world.partition(0).commit = Commit::At(1);
    assert_eq!(world.tick().replicas, 8);
}

#[test]
fn observe_suspend_and_a_rival_write_nothing() {
    let rival = Some("HorizontalPodAutoscaler h".to_owned());
    for (mode, rival, replicas, reason) in [
        (Mode::Observe, rival.clone(), 3, Reason::PartitionCap),
        (Mode::Suspend, None, 6, Reason::Suspended),
        (Mode::Auto, rival, 6, Reason::RivalAutoscaler),
    ] {
        let mut world = World::new(Policy { mode, ..one_per_partition() }, &[3], "range", 6);
        world.target.rival = rival;
        let decision = world.run(60);
        assert_eq!((decision.replicas, decision.why.reason, world.counts), (replicas, reason, vec![6]));
    }
}

#[test]
fn a_zero_that_a_person_wrote_stays_until_they_raise_it() {
    let mut world = World::new(lag_per_replica(10), &[4], "range", 2);
    world.tick();
    world.set_replicas(0);
    world.produce_to_all(1000);
    world.restart_operator();
    assert_eq!(world.run(600).why.reason, Reason::StoppedByUser);
    world.set_replicas(1);
    world.tick();
    assert_eq!(world.counts, [2, 0, 1, 4]);
}

#[test]
fn a_zero_that_a_former_autoscaler_left_is_adopted() {
    let mut world = World::new(Policy { mode: Mode::Observe, ..lag_per_replica(10) }, &[4], "range", 2);
    world.tick();
    world.set_replicas(0);
    world.tick();
    world.policy.mode = Mode::Auto;
    assert_eq!(world.tick().replicas, 1);
}

#[test]
fn a_group_that_does_not_exist_is_not_cut_to_the_cap_of_its_listed_topics() {
    let mut world = World::new(lag_per_replica(10), &[2], "", 8);
    world.members_per_pod = None;
    world.membership().state = GroupState::NotFound;
    world.partitions().for_each(|partition| partition.commit = Commit::Missing);
    assert_eq!((world.run(900).why.reason, world.counts), (Reason::GroupNotFound, vec![8]));
}

#[test]
fn partial_data_lets_the_count_rise_on_the_rest_and_shows_its_lateness() {
    let mut world = World::new(lag_per_replica(10), &[4, 4], "roundrobin", 1);
    world.tick();
    world.group.topics.pop();
    world.group.problem = Some(Problem::new(Reason::NotAuthorized, "t1 is hidden"));
    world.produce_to_all(1000);
    assert_eq!(world.tick().replicas, 4);
    let decision = world.run(90);
    assert_eq!((decision.timeliness.on_time, decision.figures.lag), (Some(false), None));
    world.consume();
    let decision = world.run(900);
    assert_eq!(
        (decision.replicas, decision.cap.unwrap().replicas, decision.timeliness.on_time),
        (4, 8, None)
    );
}

#[test]
fn a_target_that_is_made_anew_at_zero_is_adopted_and_a_stop_shows_its_lateness() {
    let mut world = World::new(lag_per_replica(10), &[4], "range", 2);
    world.tick();
    world.set_replicas(0);
    world.produce_to_all(1000);
    let stopped = world.run(70);
    assert_eq!((stopped.why.reason, stopped.timeliness.on_time), (Reason::StoppedByUser, Some(false)));
    world.restart_operator();
    world.target.uid = 2;
    assert_eq!(world.tick().replicas, 4);
}

#[test]
fn a_status_of_the_first_release_loads_whole_and_an_absurd_one_is_cut_down() {
    let stored = serde_json::json!({
        "adopted": true,
        "asleepSince": "2027-01-02T10:00:00Z",
        "commitsAtRisk": true,
        "groups": [{
            "name": "orders", "topics": {"orders": 12}, "assignor": "range", "consumersPerPod": 2,
            "occupiedPods": 5, "manualAssignment": true, "commitsRenewed": "2027-01-02T09:00:00Z",
            "sleptAt": {"partitions": 12, "commits": 12, "logEnds": 9000, "lag": 3},
            "capacity": 49.5, "capacityTime": "2027-01-01T08:00:00Z", "revision": "1a2b3c4d",
            "startupSeconds": 31.0, "rebalanceSeconds": 4.0, "commitIntervalSeconds": 5.0,
        }],
    });
    let reread = |stored: &serde_json::Value| {
        let remembered: Remembered = serde_json::from_value(stored.clone()).unwrap();
        (Remembered::from(&History::restore(&Memory::from(&remembered)).memory()), remembered.fault())
    };
    assert_eq!(serde_json::to_value(reread(&stored).0).unwrap(), stored);

    let mut absurd = stored;
    absurd["groups"][0]["topics"]["orders"] = i32::MAX.into();
    let (kept, fault) = reread(&absurd);
    assert!(
        kept.groups[0].topics.is_empty() && kept.asleep_since.is_some() && fault.unwrap().contains("50,000")
    );
}
