//! Specs that cannot work.

use std::collections::BTreeMap;

use anyhow::Result;
use harness::kubernetes::{Namespace, merged};
use kube::api::Patch;
use serde_json::json;

use crate::world::{NoBroker, World, assert_has, one_per_partition};

#[tokio::test]
async fn the_api_server_refuses_a_bad_spec_and_says_what_to_change() -> Result<()> {
    let ns = Namespace::new("refused").await?;
    let sasl = |sasl| json!({"kafka": {"sasl": sasl}});
    for (fault, advice) in [
        (json!({"consumerGroup": null}), "spec.consumerGroup: Required value"),
        (json!({"minReplicas": 5, "maxReplicas": 2}), "lower the first or raise the second"),
        (json!({"minReplicas": -1}), "spec.minReplicas"),
        (json!({"topics": ["a"], "topicPattern": "b.*"}), "set topics or topicPattern, not both"),
        (json!({"topics": ["a,b"]}), "list one topic name in each item"),
        (json!({"topicPattern": "b.*", "minReplicas": 0}), "set offsetReset to earliest"),
        (json!({"goal": {"maxDelay": "30s", "lagPerReplica": 5}}), "set only one of"),
        (json!({"goal": {"maxDelay": "soon"}}), "such as 30s, 5m or 1h30m"),
        (json!({"goal": {"maxDelay": "0s"}}), "give at least 1s"),
        (json!({"additionalGroups": ["billing"]}), "remove it from the list"),
        (
            json!({"kafka": {"connectionRef": {"name": "main"}}}),
            "set one of bootstrapServers and connectionRef",
        ),
        (
            json!({"kafka": {"bootstrapServers": null, "connectionRef": {"name": "main"}, "tls": {}}}),
            "move them",
        ),
        (json!({"minAwakeReplicas": 5, "maxReplicas": 2}), "minAwakeReplicas is above maxReplicas"),
        (json!({"goal": {"onTimePercent": 101}}), "less than or equal to 100"),
        (json!({"goal": {"onTimePercent": 99.9, "lagPerReplica": 5}}), "remove onTimePercent"),
        (json!({"excludeTopics": ["a|b"]}), "spec.excludeTopics[0]"),
        (sasl(json!({"mechanism": "GSSAPI"})), "set kerberos"),
        (json!({"mode": "Manual"}), r#"supported values: "Auto", "Observe", "Suspend""#),
        (json!({"kafka": {"bootstrapServers": ["SSL://a:9092,b:9092"]}}), "as host:port"),
        (json!({"kafka": {"tls": {"certificate": {"name": "a"}}}}), "needs both certificate and key"),
        (sasl(json!({"mechanism": "PLAIN", "username": "a"})), "PLAIN and SCRAM need password"),
        (sasl(json!({"mechanism": "AWS_MSK_IAM", "aws": {"region": "eu-west-1"}})), "add `tls: {}`"),
    ] {
        let refusal =
            ns.scaler("worker", merged(json!({"consumerGroup": "billing"}), fault.clone())).await.err();
        assert_has(&refusal.map_or(format!("{fault} was accepted"), |error| error.to_string()), advice);
    }
    Ok(())
}

#[tokio::test]
async fn a_fault_that_only_the_operator_can_see_is_a_condition_until_it_is_mended() -> Result<()> {
    let world = World::new("invalid", 3, 0).await?;
    let (worker, scaler) =
        world.scaled(1, merged(one_per_partition(), json!({"topicPattern": "orders-("}))).await?;
    let _operator = world.ns.operator().await?;

    assert_has(&scaler.until_condition("Ready", false, "InvalidSpec").await?, "spec.topicPattern");
    scaler.change(json!({"topicPattern": world.topic})).await?;
    worker.until_replicas(3).await
}

#[tokio::test]
async fn an_absurd_status_harms_neither_the_operator_nor_a_neighbour_and_is_replaced() -> Result<()> {
    let (world, nowhere) = (World::new("absurd", 3, 0).await?, NoBroker::new()?);
    let (most, end) = (i32::MAX, "9999-12-31T23:59:59Z");
    let group = |changes| json!({"learned": {"groups": [merged(json!({"name": "odd"}), changes)]}});
    let mut odd = Vec::new();
    for (number, status) in [
        group(json!({"topics": {"orders": most}})),
        group(json!({"topics": (0..3000).map(|it| (format!("t{it}"), 50_000)).collect::<BTreeMap<_, _>>()})),
        group(json!({"topics": {"a": 3}, "consumersPerPod": most, "occupiedPods": most, "capacity": 1e308})),
        group(json!({"topics": {"a": 3}, "capacity": 1e-300, "startupSeconds": 1e19, "rebalanceSeconds": -1})),
        json!({"lastScaleTime": end, "lag": i64::MAX, "learned": {"asleepSince": end, "groups": vec![json!({}); 5000]}}),
    ].into_iter().enumerate() {
        let name = format!("odd-{number}");
        let worker = world.ns.deployment(&name, 2).await?;
        let scaler = world.ns.scaler(&name, merged(nowhere.spec(), json!({"consumerGroup": "odd"}))).await?;
        scaler.api.patch_status(&name, &Default::default(), &Patch::Merge(json!({"status": status}))).await?;
        odd.push((worker, scaler));
    }
    let mut operator = world.ns.operator().await?;
    let (neighbour, _scaler) = world.scaled(1, one_per_partition()).await?;

    neighbour.until_replicas(3).await?;
    for (_, scaler) in &odd {
        scaler.until_condition("Ready", false, "BrokersUnreachable").await?;
        assert!(scaler.status()["partitions"].as_u64() < Some(1_000_000), "{:#}", scaler.status());
    }
    operator.until_logged("/odd-0 has a status that cannot be true").await?;
    assert_eq!(operator.lines_with("met a bug"), [""; 0]);
    let memory = std::fs::read_to_string(format!("/proc/{}/status", operator.pid()?))?;
    let peak = memory.split("VmHWM:").nth(1).and_then(|it| it.split_whitespace().next()?.parse::<u64>().ok());
    assert!(peak.is_some_and(|kib| kib < 256 << 10), "it took {peak:?} KiB");
    operator.ensure_running()
}
