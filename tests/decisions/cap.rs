use cgscaler::scaling::*;

use crate::world::*;

#[test]
fn replicas_above_the_partition_total_go_at_once_under_every_goal() {
    for policy in [Policy::default(), lag_per_replica(10), one_per_partition()] {
        let decision = World::new(policy, &[3], "range", 6).tick();
        assert_eq!((decision.replicas, decision.scale), (3, true));
        assert_eq!(decision.why, Why::new(Reason::PartitionCap, "the group has only 3 partitions"));
    }
}

#[test]
fn an_inferred_cap_waits_out_the_delay_and_can_rise_again() {
    let mut world = World::new(one_per_partition(), &[2, 2, 2], "range", 8);
    assert_says(&world.run(290).why, Reason::GroupCap, "would allow 6); going down to it waits for 5m");
    assert_eq!(world.counts, [8, 6]);
    world.run(20);
    assert_eq!(world.counts, [8, 6, 2]);

    world.membership().assignor = "cooperative-sticky".into();
    assert_eq!(world.tick().replicas, 6);
}

#[test]
fn the_cap_wins_over_the_minimum_and_the_maximum_over_the_cap() {
    let decision = World::new(Policy { min_replicas: 4, ..lag_per_replica(10) }, &[2], "range", 1).tick();
    assert_eq!(decision.replicas, 2);
    assert_says(&decision.limit.unwrap(), Reason::PartitionCap, "wins although minReplicas is 4");

    let decision =
        World::new(Policy { max_replicas: Some(5), ..one_per_partition() }, &[8], "range", 1).tick();
    assert_eq!(decision.replicas, 5);
    assert_says(&decision.limit.unwrap(), Reason::MaxReplicas, "can occupy 8 pods, but maxReplicas is 5");
}

#[test]
fn spares_run_above_the_cap_and_only_there() {
    let mut world = World::new(Policy { spare_replicas: 2, ..lag_per_replica(10) }, &[3], "range", 1);
    assert_eq!(world.tick().replicas, 1);
    for _ in 0..180 {
        world.produce_to_all(1000);
        world.tick();
    }
    assert_eq!(world.counts, [1, 5]);
}

#[test]
fn a_rolling_update_or_a_slow_join_does_not_change_the_members_per_pod() {
    let mut world = World::new(one_per_partition(), &[24], "range", 2);
    world.members_per_pod = Some(4);
    assert_eq!(world.tick().replicas, 6);

    world.members_per_pod = None;
    world.run(45);
    world.target = Target { pods: 9, rolling: true, revision: 1, ..Target::settled(6) };
    world.join(36);
    world.run(120);
    world.target = Target { revision: 1, ..Target::settled(6) };
    world.run(45);
    world.join(24);
    assert_eq!(world.run(900).cap.unwrap().replicas, 6);
    assert_eq!(world.counts, [2, 6]);
}

#[test]
fn members_that_outlive_their_pods_do_not_lower_the_cap() {
    // A pod can join before it is ready, and before its workload's status counts it.
    for (pods, ready) in [(6, 6), (6, 3), (6, 0), (3, 3), (0, 0)] {
        for restart in [false, true] {
            let mut world = World::new(one_per_partition(), &[3], "range", 6);
            world.target = Target { pods, ready, ..world.target };
            world.members_per_pod = None;
            world.join(6);
            let members = &mut world.membership().members;
            members.iter_mut().for_each(|member| member.instance_id = Some(member.id.clone()));
            world.tick();
            if restart {
                world.restart_operator();
            }
            world.run(1500);
            assert_eq!(world.counts, [6, 3], "{pods} pods, {ready} ready, restart: {restart}");
        }
    }
}

#[test]
fn a_release_that_changes_the_members_per_pod_moves_the_cap_both_ways() {
    let mut world = World::new(one_per_partition(), &[24], "range", 6);
    for (members, cap) in [(4, 6), (2, 12), (8, 3)] {
        world.members_per_pod = Some(members);
        world.target.revision += 1;
        assert_eq!(world.run(600).replicas, cap);
    }
}

#[test]
fn a_declared_count_of_consumers_applies_before_any_has_joined() {
    let mut world = World::new(Policy { consumers_per_pod: Some(4), ..one_per_partition() }, &[24], "", 0);
    assert_eq!(world.tick().replicas, 6);
}

#[test]
fn an_unknown_assignor_is_judged_by_its_assignments() {
    let mut world = World::new(one_per_partition(), &[6], "pairs", 6);
    world.members_per_pod = None;
    world.assign(6, [0, 0, 1, 1, 2, 2]);
    world.run(305);
    world.assign(3, [0, 0, 1, 1, 2, 2]);
    world.restart_operator();
    assert_says(&world.run(600).cap.unwrap().why, Reason::GroupCap, "leaves further members idle");
    assert_eq!(world.counts, [6, 3]);
}

#[test]
fn streams_members_that_are_warming_up_keep_their_pods() {
    let mut world = World::new(one_per_partition(), &[4, 4], "stream", 8);
    world.members_per_pod = None;
    world.assign(8, [0, 1, 2, 3, 0, 1, 2, 3]);
    world.run(20 * 60);
    world.assign(8, 0..8);
    assert_eq!(world.run(20 * 60).cap.unwrap().replicas, 8);
    assert_eq!(world.counts, [8]);
}

#[test]
fn without_group_descriptions_the_cap_is_the_partition_total() {
    let mut world = World::new(lag_per_replica(10), &[2, 2, 2], "", 1);
    (world.group.membership, world.members_per_pod) = (None, None);
    world.produce_to_all(1000);
    assert_eq!(world.tick().replicas, 6);
}

#[test]
fn of_several_groups_the_largest_demand_and_the_largest_cap_count() {
    let mut world = World::new(lag_per_replica(10), &[2], "range", 1);
    let mut busy = World::new(Policy::default(), &[8], "range", 1);
    busy.group.membership = None;
    busy.produce_to_all(6);
    world.others.push(Observation { group: "busy".into(), ..busy.group });
    let decision = world.tick();
    assert_eq!((decision.replicas, decision.cap.unwrap().replicas, decision.figures.lag), (5, 8, Some(48)));
}

#[test]
fn two_workloads_of_one_group_divide_its_cap_and_name_each_other() {
    for (partitions, is_older, own) in [(6, true, 3), (7, true, 3), (7, false, 4)] {
        let mut world = World::new(one_per_partition(), &[partitions], "range", 6);
        world.target.sharers =
            vec![Sharer { name: "Deployment green".into(), replicas: 6, most: None, is_older }];
        world.members_per_pod = None;
        world.join(12);
        let decision = world.tick();
        assert_eq!(decision.replicas, own);
        assert_says(&decision.why, Reason::SharedGroup, "Deployment green");
    }
}

#[test]
fn a_workload_that_only_claims_the_group_takes_none_of_its_cap() {
    let mut world = World::new(one_per_partition(), &[6], "range", 6);
    world.target.sharers = vec![Sharer { replicas: 50, most: Some(50), ..Sharer::default() }];
    assert_eq!(world.run(600).replicas, 6);
}

#[test]
fn a_round_robin_that_starts_anew_for_each_topic_is_believed() {
    for members in [4, 9] {
        let mut world = World::new(one_per_partition(), &[6, 6, 6], "roundrobin", members);
        world.members_per_pod = None;
        world.assign(members, (0..18).map(|index| index % 6 % members));
        let topics = vec!["t0".to_owned(), "t1".into(), "t2".into()];
        world.membership().members.iter_mut().for_each(|member| member.subscription = Some(topics.clone()));
        assert_eq!(world.tick().cap.unwrap().replicas, 6);
    }
}

#[test]
fn streams_tasks_and_subscriptions_give_the_cap_before_any_pod_is_idle() {
    let mut world = World::new(one_per_partition(), &[6, 6, 6], "stream", 2);
    world.members_per_pod = None;
    world.assign(2, (0..18).map(|index| index % 2));
    world.membership().members.iter_mut().for_each(|member| member.tasks = Some(6));
    assert_eq!(world.tick().replicas, 12);

    let mut world = World::new(one_per_partition(), &[12, 2], "cooperative-sticky", 1);
    world.members_per_pod = None;
    world.assign(2, (0..14).map(|index| index / 12));
    let members = world.membership().members.iter_mut();
    members.zip(["t0", "t1"]).for_each(|(member, topic)| member.subscription = Some(vec![topic.into()]));
    assert_eq!(world.tick().replicas, 12);
}

#[test]
fn rebalances_for_new_topics_are_no_loop() {
    let mut world = World::new(lag_per_replica(10), &[2], "range", 2);
    for index in 1..=5 {
        world.run(200);
        world.group.topics.push(Topic { name: format!("t{index}"), partitions: vec![caught_up(); 2] });
        assert_eq!(world.run(10).diagnoses, []);
    }
}
