//! Every consumer here comes from 127.0.0.1, as behind NAT. `tests/node` has pods with addresses of their own.

use std::time::Duration;

use anyhow::Result;
use harness::kafka::{Consumer, ConsumerOptions, Kafka, unique};
use harness::kubernetes::{Namespace, until};
use serde_json::{Value, json};

use super::kubectl;
use crate::{Ran, cgscaler};

pub struct Site {
    pub kafka: Kafka,
    pub namespace: Namespace,
}

impl Site {
    pub async fn new() -> Result<Self> {
        Ok(Self { kafka: Kafka::sandbox()?, namespace: Namespace::new("scan").await? })
    }

    /// The sorted names of its pods, which request 250m and 512Mi each.
    pub async fn workload(&self, kind: &str, name: &str, replicas: usize, env: Value) -> Result<Vec<String>> {
        let resources = json!({"requests": {"cpu": "250m", "memory": "512Mi"}});
        let container = json!({"name": "app", "image": "stand-in", "resources": resources, "env": env});
        let mut spec = json!({"replicas": replicas, "template": {"spec": {"containers": [container]}}});
        if kind == "StatefulSet" {
            spec["podManagementPolicy"] = "Parallel".into();
        }
        self.namespace.workload(name, json!({"kind": kind, "spec": spec})).await?;
        until("the pods", async || {
            let listed =
                kubectl(&format!("get pods -n {} -l app={name} -o name", self.namespace.name), "").await?;
            let names: Vec<String> = listed.out.lines().map(|line| line.replace("pod/", "")).collect();
            Ok((names.len() == replicas).then_some(names))
        })
        .await
    }

    /// A member that never commits for each client id, once the group has settled.
    pub async fn join(&self, group: &str, topic: &str, client_ids: &[String]) -> Result<Vec<Consumer>> {
        let options = ConsumerOptions { commit_interval: None, ..ConsumerOptions::new(group, &[topic]) };
        let member = |id: &String| {
            self.kafka.consumer(&ConsumerOptions { client_id: Some(id.clone()), ..options.clone() })
        };
        let members = client_ids.iter().map(member).collect::<Result<Vec<_>>>()?;
        super::describe::until_stable(&self.kafka, group, members.len()).await?;
        Ok(members)
    }

    pub async fn scan(&self, flags: &str) -> Result<Ran> {
        let (brokers, namespace) = (self.kafka.bootstrap(), &self.namespace.name);
        cgscaler(format!("scan -b {brokers} -n {namespace} --request-timeout 2m {flags}").trim_end(), "")
            .await
    }
}

#[tokio::test]
async fn a_pod_is_idle_only_if_it_works_for_none_of_its_groups() -> Result<()> {
    let site = Site::new().await?;
    let (topic, name) = (site.kafka.topic("orders", 2).await?, unique("worker"));
    let pods = site.workload("StatefulSet", &name, 5, json!([])).await?;
    let (main, side) = (unique("main"), unique("<b>side"));
    // Range gives the two partitions to the first ids. The last pod runs no member.
    let (first, second) =
        tokio::join!(site.join(&main, &topic, &pods[..4]), site.join(&side, &topic, &pods[2..3]));
    let _members = (first?, second?);
    let hpa = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name}, "minReplicas": 5, "maxReplicas": 5});
    let hpa = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "cpu"}, "spec": hpa});
    site.namespace.create(hpa).await?;

    let folder = tempfile::tempdir()?;
    let page = folder.path().join("scan.html");
    site.scan(&format!("--report {}", page.display()))
        .await?
        .ok()
        .says(&format!("statefulset/{name} {side} +1 5 2 2 1 0.25 512Mi - 0s HPA client id\n"))
        .says("Idle: 1 of 5 pods in 1 workload, with requests of 0.25 CPU and 512Mi of memory.")
        .says(&format!("Idle: {}\n", pods[3]))
        .says("No member runs in 1 pod");
    let page = std::fs::read_to_string(page)?;
    assert!(page.contains("&lt;b&gt;side") && !page.contains("<b>") && page.contains(&pods[3]), "{page}");

    let scalers = site.scan("--scalers --max-delay 30s --connection ClusterKafkaConnection/main").await?.ok();
    kubectl("apply -f -", &scalers.says("delete its HPA").out).await?.ok();
    let spec =
        kubectl(&format!("get cgs {name} -n {} -o json", site.namespace.name), "").await?.json()?["spec"]
            .take();
    assert_eq!(
        json!([
            spec["mode"],
            spec["scaleTargetRef"]["kind"],
            spec["additionalGroups"],
            spec["goal"],
            spec["kafka"]["connectionRef"]["name"]
        ]),
        json!(["Observe", "StatefulSet", [main], {"maxDelay": "30s"}, "main"])
    );
    assert_eq!(site.scan("--scalers").await?.ok().says("it has one already").out, "");
    Ok(())
}

#[tokio::test]
async fn hints_stand_in_for_addresses_and_what_they_leave_open_is_listed() -> Result<()> {
    let site = Site::new().await?;
    let topic = site.kafka.topic("orders", 1).await?;
    let [hinted, twice, nowhere] = ["hinted", "twice", "nowhere"].map(unique);
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"id": hinted}});
    site.namespace.create(settings).await?;
    let env = json!([
        {"name": "KAFKA_GROUP_ID", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "id"}}},
        {"name": "KAFKA_BROKERS", "value": "kafka.shop:9092"},
    ]);
    site.workload("Deployment", "mailer", 3, env).await?;
    for name in ["blue", "green"] {
        site.workload("Deployment", name, 1, json!([{"name": "CONSUMER_GROUP", "value": twice}])).await?;
    }
    let ids = vec!["rdkafka".to_owned(); 3];
    let joins = [(&hinted, 3), (&twice, 1), (&nowhere, 1)]
        .map(|(group, members)| site.join(group, &topic, &ids[..members]));
    let _members = futures::future::try_join_all(joins).await?;

    let groups = format!("-g {hinted} -g {twice} -g {nowhere}");
    site.scan(&groups)
        .await?
        .ok()
        .says(&format!("deployment/mailer {hinted} 3 1 1 2 0.5 1Gi - 0s none environment\n"))
        .says("Idle: 2 that cannot be named")
        .says(&format!("Ambiguous groups:\n {twice}: no member was found in a pod, and the environment of several"))
        .says(&format!("{nowhere}: no pod has the address or the name of any of its members, such as rdkafka at 127.0.0.1"));
    let scalers = site.scan(&format!("{groups} --scalers -o json")).await?.ok().json()?;
    assert_eq!(scalers["items"].as_array().map(Vec::len), Some(1));
    assert_eq!(scalers["items"][0]["spec"]["kafka"], json!({"bootstrapServers": ["kafka.shop:9092"]}));
    Ok(())
}

#[tokio::test]
async fn the_right_to_list_pods_is_enough() -> Result<()> {
    let site = Site::new().await?;
    let (topic, group, name) =
        (site.kafka.topic("orders", 1).await?, unique("billing"), &site.namespace.name);
    let pods = site.workload("Deployment", "billing", 2, json!([])).await?;
    let _members = site.join(&group, &topic, &pods).await?;
    let mut config = kubectl("config view --raw -o json", "").await?.ok().json()?;
    config["users"][0]["user"]["as"] = name.as_str().into();
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, config.to_string())?;
    let flags = format!("-g {group} --kubeconfig {}", file.path().display());
    site.scan(&flags).await?.failed().says("cannot list pods").says("forbidden");

    kubectl(&format!("create role pods -n {name} --verb list --resource pods"), "").await?.ok();
    kubectl(&format!("create rolebinding pods -n {name} --role pods --user {name}"), "").await?.ok();
    let ran = until("the role to apply", async || {
        Ok(Some(site.scan(&flags).await?).filter(|ran| ran.code == Some(0)))
    })
    .await?;
    ran.says("Idle: 1 of 2 pods")
        .says("warning: HorizontalPodAutoscalers are not shown")
        .says("512Mi - 0s - client id");
    Ok(())
}

#[tokio::test]
async fn bad_input_is_named() -> Result<()> {
    let site = Site::new().await?;
    site.scan(&format!("-g {}", unique("absent"))).await?.failed().says("is not found");
    site.scan("--report scaler.yaml").await?.failed().says("end the name with .html");
    let ran = tokio::time::timeout(Duration::from_secs(120), site.scan("--history 7")).await??;
    assert_eq!(ran.says("write a duration").code, Some(2));
    Ok(())
}
