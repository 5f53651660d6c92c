//! Removing pods, and removing the operator.

use std::collections::BTreeSet;

use anyhow::Result;
use harness::kafka::Kafka;
use harness::kubernetes::until;
use serde_json::json;

use crate::deployed::Site;

#[tokio::test]
async fn a_step_down_removes_the_idle_pods_and_an_uninstall_wakes_a_sleeping_target() -> Result<()> {
    let (site, kafka) = (Site::new("removal").await?, Kafka::sandbox()?);
    let name = &site.namespace.name;
    site.install(&format!("--set replicas=1,watchNamespaces={{{name}}}")).await?;
    let (topic, quiet) = (kafka.topic("orders", 2).await?, kafka.topic("quiet", 1).await?);
    kafka.set_commits(&quiet, &quiet, &[0]).await?;
    let sleeper = site.namespace.deployment(&quiet, 1).await?;
    let _sleepy = site.scaler(&quiet, json!({"minReplicas": 0, "behavior": {"idleTimeout": "1s"}})).await?;

    let _target = site.consumers(&topic, 6, &[]).await?;
    let scaler = site.scaler(&topic, json!({"goal": {"onePerPartition": true}, "mode": "Observe"})).await?;
    scaler.until_status("4 idle members", |status| status["idleMembers"] == 4).await?;
    let working: BTreeSet<_> = kafka.describe(&topic).await?.into_iter().map(|row| row.member).collect();
    scaler.change(json!({"mode": "Auto"})).await?;
    let left =
        until("two members", async || Ok(Some(kafka.members(&topic).await?).filter(|it| it.len() == 2)));
    assert_eq!(left.await?.into_iter().map(|member| Some(member.id)).collect::<BTreeSet<_>>(), working);

    sleeper.until_replicas(0).await?;
    site.untroubled_log().await?;
    // Only the sleep list knows of this one, as of a custom kind whose scaler is gone.
    let listed = site.namespace.deployment("listed", 0).await?;
    let entry = json!({"asleep.cgscaler.io/listed": json!([name, {"name": "listed"}]).to_string()});
    let metadata = json!({"name": "cgscaler-asleep", "annotations": entry});
    let list = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata});
    site.shell.feed(&format!("kubectl --namespace {name} create -f -"), &list.to_string()).await?;
    site.shell.run(&format!("helm uninstall cgscaler --namespace {name}")).await?;
    assert_eq!((sleeper.counts().await?, listed.counts().await?), (vec![1, 0, 1], vec![0, 1]));
    assert!(format!("{:?}", site.namespace.events("Deployment", &quiet).await?).contains("was uninstalled"));
    let left = "get jobs,roles,rolebindings,serviceaccounts --selector app.kubernetes.io/name=cgscaler --output name";
    assert_eq!(site.kubectl(left).await?, "");
    Ok(())
}
