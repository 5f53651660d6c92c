use serde_json::json;

use super::*;

const NODE: &str = "192.168.0.1";
const OTHER_NODE: &str = "192.168.0.2";
const GATEWAY: &str = "/203.0.113.9";

fn pod(name: &str, address: &str, node: &str) -> PodIdentity {
    let status = json!({"phase": "Running", "podIP": address, "podIPs": [{"ip": address}], "hostIP": node});
    PodIdentity::new(name, &serde_json::from_value(status).unwrap())
}

/// Pod n has the address 10.0.0.n.
fn pods(names: &[&str]) -> PodIndex {
    let pods = names.iter().enumerate().map(|(n, name)| pod(name, &format!("10.0.0.{n}"), NODE));
    PodIndex::new(pods, Candidates::Any)
}

fn member(host: &str, client_id: &str) -> Member {
    Member { host: host.into(), client_id: client_id.into(), assigned: 1, ..Member::default() }
}

fn matches(index: &PodIndex, members: &[(&str, &str)]) -> Vec<Match> {
    let members: Vec<Member> = members.iter().map(|(host, id)| member(host, id)).collect();
    index.match_members("orders", &members).matches
}

fn found(pod: usize, by: Evidence) -> Match {
    Match::Pod { pod, by }
}

#[test]
fn an_address_is_read_in_every_form_that_brokers_print() {
    let index = PodIndex::new([pod("a", "10.0.0.7", NODE), pod("b", "fd00::7", NODE)], Candidates::Any);
    for (host, pod) in [
        ("/10.0.0.7", 0),
        ("10.0.0.7", 0),
        ("a.svc/10.0.0.7", 0),
        ("/::ffff:10.0.0.7", 0),
        ("/fd00:0:0:0:0:0:0:7", 1),
        ("/[fd00:0:0:0:0:0:0:7%2]", 1),
    ] {
        assert_eq!(matches(&index, &[(host, "rdkafka")]), [found(pod, Evidence::Address)], "{host}");
    }
    assert_eq!(matches(&index, &[("", "é-\u{0}")]), [Match::Unmatched]);
}

#[test]
fn a_pod_that_has_ended_does_not_claim_its_old_address() {
    let ended = PodIdentity { has_ended: true, ..pod("job", "10.0.0.7", NODE) };
    let index = PodIndex::new([ended, pod("app", "10.0.0.7", NODE)], Candidates::Any);
    assert_eq!(matches(&index, &[("/10.0.0.7", "")]), [found(1, Evidence::Address)]);
}

#[test]
fn a_nodes_address_counts_only_among_pods_known_to_run_the_group() {
    let on_nodes =
        || [pod("a", NODE, NODE), pod("b", "10.0.0.1", OTHER_NODE), pod("c", OTHER_NODE, OTHER_NODE)];
    let members = [(NODE, "rdkafka"), (OTHER_NODE, "rdkafka")];
    let any = PodIndex::new(on_nodes(), Candidates::Any);
    assert_eq!(matches(&any, &members), [Match::Unmatched, Match::Unmatched]);
    let known = PodIndex::new(on_nodes(), Candidates::RunTheGroup);
    assert_eq!(matches(&known, &members), [found(0, Evidence::NodeAddress), Match::Ambiguous(vec![1, 2])]);
}

#[test]
fn behind_nat_the_ids_name_the_pod() {
    let index = pods(&["orders-0", "orders-1"]);
    let fixed = Member { instance_id: Some("orders-1.orders.shop".into()), ..member(GATEWAY, "rdkafka") };
    assert_eq!(
        index.match_members("orders", &[fixed, member(GATEWAY, "app_orders-0-StreamThread-1")]).matches,
        [found(1, Evidence::InstanceId), found(0, Evidence::ClientId)]
    );
}

#[test]
fn a_static_members_id_stands_in_for_its_instance_id() {
    let id = "orders-1-392b75f7-1c2d-4e5f-8a9b-0c1d2e3f4a5b".to_owned();
    let members = [Member { id, ..member(GATEWAY, "rdkafka") }];
    let matching = pods(&["orders-0", "orders-1"]).match_members("orders", &members);
    assert_eq!(matching.matches, [found(1, Evidence::InstanceId)]);
}

#[test]
fn a_name_within_another_is_not_taken_for_it() {
    let index = pods(&["orders-1", "orders-10", "big-orders-1", "orders-1-2"]);
    let of = |id| matches(&index, &[(GATEWAY, id)]).remove(0);
    assert_eq!(of("orders-10"), found(1, Evidence::ClientId));
    assert_eq!(of("app-big-orders-1"), found(2, Evidence::ClientId));
    assert_eq!(of("orders-1-0"), found(0, Evidence::ClientId));
    assert_eq!(of("orders-11"), Match::Unmatched);
    assert_eq!(of("orders-1-2"), Match::Ambiguous(vec![0, 3]));
}

#[test]
fn an_id_that_only_looks_like_a_pods_name_is_ignored() {
    let index = pods(&["orders-0", "orders-1", "orders-7d9f8-x2k4q"]);
    assert_eq!(matches(&index, &[("/10.0.0.0", "consumer-orders-1")]), [found(0, Evidence::Address)]);
    assert_eq!(matches(&index, &[(GATEWAY, "orders-1"); 2]), [Match::Unmatched, Match::Unmatched]);
    assert_eq!(matches(&index, &[(GATEWAY, "orders-7d9f8-x2k4q"); 2])[0], found(2, Evidence::ClientId));
}

#[test]
fn one_name_in_two_namespaces_is_settled_by_the_address_or_the_node() {
    let twins = [pod("app-0", "10.0.0.1", NODE), pod("app-0", "10.0.0.2", OTHER_NODE)];
    let index = PodIndex::new(twins, Candidates::Any);
    assert_eq!(matches(&index, &[("/10.0.0.2", "app-0")]), [found(1, Evidence::Address)]);
    assert_eq!(matches(&index, &[(NODE, "app-0")]), [found(0, Evidence::ClientId)]);
    assert_eq!(matches(&index, &[(GATEWAY, "app-0")]), [Match::Ambiguous(vec![0, 1])]);
}

#[test]
fn a_name_and_an_address_that_disagree_are_ambiguous_unless_the_address_is_a_proxy() {
    let index = pods(&["proxy", "app-0", "app-1"]);
    assert_eq!(matches(&index, &[("/10.0.0.0", "app-0")]), [Match::Ambiguous(vec![0, 1])]);
    assert_eq!(
        matches(&index, &[("/10.0.0.0", "app-0"), ("/10.0.0.0", "app-1"), ("/10.0.0.0", "sarama")]),
        [found(1, Evidence::ClientId), found(2, Evidence::ClientId), Match::Unmatched]
    );
}

#[test]
fn a_pod_is_idle_only_if_none_of_its_members_may_work() {
    let index = pods(&["a", "b", "c"]);
    let idle = |host| Member { assigned: 0, ..member(host, "rdkafka") };
    let mut members = vec![member("/10.0.0.0", "rdkafka"), idle("/10.0.0.0"), idle("/10.0.0.1")];
    let roles = |members: &[Member]| [0, 1, 2].map(|pod| index.match_members("orders", members).role(pod));
    assert_eq!(index.match_members("orders", &members).members_of(0), [0, 1]);
    assert_eq!(roles(&members), [Role::Working, Role::Idle, Role::Absent]);
    members.push(member(GATEWAY, "rdkafka"));
    assert_eq!(roles(&members), [Role::Working, Role::Idle, Role::Unknown]);
    members.push(member(GATEWAY, "a.b"));
    assert_eq!(roles(&members), [Role::Working, Role::Unknown, Role::Unknown]);
}

#[test]
fn each_of_five_thousand_pods_is_found_by_its_name() {
    let name = |n| format!("orders-{n}");
    let index = PodIndex::new((0..5000).map(|n| pod(&name(n), "", NODE)), Candidates::RunTheGroup);
    let members: Vec<Member> = (0..5000).map(|n| member(GATEWAY, &name(n))).collect();
    let expected: Vec<Match> = (0..5000).map(|n| found(n, Evidence::ClientId)).collect();
    assert_eq!(index.match_members("billing", &members).matches, expected);
}
