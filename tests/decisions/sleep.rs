use cgscaler::scaling::*;

use crate::world::*;

const HOUR: u64 = 3600;

fn sleeper() -> World {
    World::new(Policy { min_replicas: 0, ..lag_per_replica(100) }, &[4], "range", 1)
}

fn asleep(mut world: World) -> World {
    assert_eq!(world.run(330).why.reason, Reason::Asleep);
    assert_eq!(world.counts, [1, 0]);
    world
}

#[test]
fn sleep_is_in_the_memory_by_the_decision_that_orders_it() {
    let mut world = sleeper();
    while !world.tick().scale {
        assert_eq!(world.memory().asleep_since, None);
    }
    assert!(world.memory().asleep_since.is_some());
}

#[test]
fn a_backlog_wakes_the_group_straight_to_its_size() {
    let mut world = asleep(sleeper());
    world.restart_operator();
    world.produce_to_all(70);
    assert_says(&world.tick().why, Reason::Waking, "280 records waiting");
    assert_eq!(world.counts, [1, 0, 3]);
}

#[test]
fn a_record_wakes_the_group_even_while_other_offsets_are_unknown() {
    let mut world = asleep(sleeper());
    world.partition(0).log_end = None;
    assert_eq!(world.run(600).replicas, 0);
    world.produce(1, 1);
    assert_eq!(world.tick().replicas, 1);
}

#[test]
fn offsets_that_are_reset_during_sleep_wake_the_group() {
    let mut world = asleep(sleeper());
    world.partition(2).commit = Commit::At(99);
    assert_eq!(world.tick().replicas, 1);
}

#[test]
fn a_backlog_that_nobody_touches_is_not_slept_on() {
    for (records, owned) in [(50, true), (3, true), (1, true), (1, false)] {
        let mut world = sleeper();
        world.members_per_pod = Some(owned.into());
        world.produce(0, records);
        world.run(HOUR);
        assert_eq!(world.counts, [1]);
        assert_eq!(world.tick().timeliness.on_time, Some(false));
    }
}

#[test]
fn a_long_sleep_is_broken_to_renew_the_commits() {
    let mut world = asleep(sleeper());
    world.restart_operator();
    assert_eq!(world.after(11 * HOUR).replicas, 0);
    assert_says(&world.after(HOUR).why, Reason::KeepingCommits, "expires");
    world.run(330);
    assert_eq!(world.counts, [1, 0, 1, 0]);
}

#[test]
fn a_wake_up_in_which_no_member_joins_renews_nothing_so_the_group_stays_awake() {
    let mut world = asleep(sleeper());
    world.members_per_pod = Some(0);
    world.after(12 * HOUR);
    assert_says(&world.run(HOUR).why, Reason::SleepUnsafe, "no member has joined");
    assert_eq!(world.counts, [1, 0, 1]);
}

#[test]
fn a_kip_848_group_sleeps_only_while_its_commits_are_known_to_be_young() {
    let mut world = sleeper();
    world.membership().protocol = Protocol::Consumer;
    assert_says(&world.run(HOUR).why, Reason::SleepUnsafe, "KIP-848");
    world.produce_to_all(1);
    world.consume();
    let mut world = asleep(world);

    let mut hours = 0;
    while world.run(330).why.reason != Reason::SleepUnsafe {
        world.restart_operator();
        world.after(HOUR);
        hours += 1;
        assert!(hours < 6 * 24, "the commits expire after 7 days");
    }
    assert!(hours > 3 * 24);
    assert_eq!(world.run(HOUR).replicas, 1);
}

#[test]
fn a_group_that_was_never_described_is_not_trusted_to_keep_old_commits() {
    let mut hidden = sleeper();
    (hidden.group.membership, hidden.members_per_pod) = (None, None);
    assert_says(&hidden.run(HOUR).why, Reason::SleepUnsafe, "cannot describe");

    let mut hidden_while_empty = asleep(sleeper());
    (hidden_while_empty.group.membership, hidden_while_empty.members_per_pod) = (None, None);
    hidden_while_empty.restart_operator();
    assert_eq!(hidden_while_empty.run(HOUR).why.reason, Reason::Asleep);
}

#[test]
fn retention_passing_a_marker_wakes_a_group_that_would_then_skip_records() {
    let mut world = sleeper();
    world.prove_markers();
    let mut world = asleep(world);
    world.partition(0).log_start = Some(104);
    let decision = world.tick();
    assert_says(&decision.why, Reason::SleepUnsafe, "t0-0 has no usable commit");
    assert_eq!((decision.replicas, decision.diagnoses), (1, vec![]));
}

#[test]
fn a_group_with_nothing_to_commit_sleeps_on_after_the_brokers_forget_it() {
    let mut world = sleeper();
    world.policy.offset_reset = OffsetReset::Earliest;
    world.partitions().for_each(|p| (p.commit, p.log_end) = (Commit::Missing, Some(0)));
    let mut world = asleep(world);
    world.tick();
    world.members_per_pod = None;
    world.membership().state = GroupState::NotFound;
    assert_eq!(world.run(HOUR).why.reason, Reason::Asleep);
    world.produce(0, 1);
    assert_eq!(world.tick().replicas, 1);
}

#[test]
fn sleep_needs_every_group_idle() {
    let mut world = sleeper();
    world.join(1);
    world.others.push(Observation { group: "other".into(), ..world.group.clone() });
    for _ in 0..200 {
        let partition = &mut world.others[0].topics[0].partitions[0];
        partition.log_end = partition.log_end.map(|end| end + 1);
        partition.commit = Commit::At(partition.log_end.unwrap());
        world.tick();
    }
    asleep(world);
}

#[test]
fn a_person_who_raises_a_sleeping_target_and_stops_it_is_obeyed() {
    let mut world = asleep(sleeper());
    world.set_replicas(1);
    assert_eq!(world.run(60).replicas, 1);
    world.set_replicas(0);
    world.produce_to_all(10);
    assert_eq!(world.tick().why.reason, Reason::StoppedByUser);
}

#[test]
fn a_new_pod_template_runs_a_pod_and_no_sleep_follows_until_its_member_has_joined() {
    let mut world = asleep(sleeper());
    world.restart_operator();
    world.target.template = 2;
    world.members_per_pod = Some(0);
    assert_says(&world.tick().why, Reason::Waking, "pod template");
    world.restart_operator();
    assert_says(&world.run(HOUR).why, Reason::SleepUnsafe, "new pod template");
    world.members_per_pod = Some(1);
    world.run(330);
    assert_eq!(world.counts, [1, 0, 1, 0]);
}

#[test]
fn a_deleted_topic_is_remembered_and_its_return_wakes_the_group() {
    let mut world = asleep(World::new(sleeper().policy, &[2, 2], "range", 1));
    let deleted = world.group.topics.pop().unwrap();
    world.run(400);
    world.restart_operator();
    assert_eq!(world.tick().replicas, 0);
    assert!(world.memory().groups[0].topics.iter().any(|topic| topic.name == deleted.name));
    world.group.topics.push(deleted);
    assert_eq!(world.tick().replicas, 1);
}

#[test]
fn an_open_transaction_keeps_the_group_awake() {
    let mut world = sleeper();
    world.produce(0, 50);
    world.partition(0).stable_end = Some(100);
    assert_eq!((world.run(HOUR).figures.lag, world.counts), (Some(0), vec![1]));
}
