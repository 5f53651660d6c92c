//! `cgscaler scan` on pods that have addresses of their own.

use std::collections::BTreeSet;

use anyhow::Result;
use harness::kafka::Kafka;
use harness::kubernetes::until;
use serde_json::{Value, json};

use crate::deployed::{DIST, Site};

/// The pods at whose addresses Kafka's own tool shows no partition.
async fn without_partitions(site: &Site, kafka: &Kafka, group: &str) -> Result<BTreeSet<String>> {
    let owners: BTreeSet<_> = kafka.describe(group).await?.into_iter().filter_map(|row| row.host).collect();
    let columns = "--no-headers -o custom-columns=NAME:.metadata.name,IP:.status.podIP";
    let pods = site.kubectl(&format!("get pods --selector app={group} {columns}")).await?;
    let idle = pods
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(_, ip)| !owners.contains(&format!("/{}", ip.trim())));
    Ok(idle.map(|(name, _)| name.to_owned()).collect())
}

#[tokio::test]
async fn scan_names_exactly_the_idle_pods_and_its_scalers_remove_them() -> Result<()> {
    let (site, kafka) = (Site::new("scan").await?, Kafka::sandbox()?);
    let name = &site.namespace.name;
    let (over, ranged, right) =
        (kafka.topic("over", 2).await?, kafka.topic("ranged", 2).await?, kafka.topic("right", 2).await?);
    let second = format!("--topic={}", kafka.topic("second", 2).await?);
    let targets = [
        site.consumers(&over, 4, &[]).await?,
        site.consumers(&ranged, 3, &[&second]).await?,
        site.consumers(&right, 2, &[]).await?,
    ];
    let scan = format!("{DIST}/cgscaler scan -b {} -n {name} --request-timeout 2m", kafka.bootstrap());
    let settled = async |pods: u32| {
        until(&format!("{pods} pods in settled groups"), async || {
            let found = site
                .shell
                .json(&format!("{scan} -g {over} -g {ranged} -g {right} -o json || echo '{{}}'"))
                .await?;
            let workloads = found["workloads"].as_array().cloned().unwrap_or_default();
            let is_settled = workloads.len() == 3 && workloads.iter().all(|it| it["notes"] == json!([]));
            Ok((is_settled && found["total"]["pods"] == pods).then_some(workloads))
        })
        .await
    };
    let install = format!("--set watchNamespaces={{{name}}},replicas=1");
    let (workloads, ()) = tokio::try_join!(settled(9), site.install(&install))?;

    let summary = |it: &Value| json!([it["name"], it["partitions"], it["cap"], it["idle"], it["matchedBy"]]);
    let expected =
        json!([[over, 2, 2, 2, ["address"]], [ranged, 4, 2, 1, ["address"]], [right, 2, 2, 0, ["address"]]]);
    assert_eq!(workloads.iter().map(summary).collect::<Value>(), expected);
    for (found, group) in workloads.iter().zip([&over, &ranged, &right]) {
        assert_eq!(found["idlePods"], json!(without_partitions(&site, &kafka, group).await?));
    }

    // The floor keeps groups without traffic from shrinking below their cap.
    site.shell
        .run(&format!(
            "{scan} --scalers | sed 's/mode: Observe/mode: Auto\\n  minReplicas: 2/' | kubectl apply -f -"
        ))
        .await?;
    let after = settled(6).await?;
    assert!(after.iter().all(|it| it["idle"] == 0 && it["autoscalers"][0]["mode"] == "Auto"), "{after:?}");
    assert!(targets.iter().all(|target| target.latest()["spec"]["replicas"] == 2));
    site.shell.run(&format!("helm uninstall cgscaler --namespace {name}")).await.map(drop)
}
