use anyhow::Result;
use serde_json::{Value, json};

use crate::cgscaler;

pub const INPUT: &str = include_str!("keda.yaml");

pub const SIGNALS: &str = include_str!("keda-signals.yaml");

pub async fn items(input: &str, flags: &str) -> Result<Vec<Value>> {
    let mut list = cgscaler(&format!("from-keda -o json -f -{flags}"), input).await?.ok().json()?;
    Ok(serde_json::from_value(list["items"].take())?)
}

async fn object(name: &str, flags: &str) -> Result<Value> {
    let all = items(&format!("{INPUT}---\n{SIGNALS}"), flags).await?;
    Ok(all.into_iter().find(|item| item["metadata"]["name"] == name).unwrap())
}

#[tokio::test]
async fn limits_periods_and_credentials_are_carried_over() -> Result<()> {
    let tuned = object("tuned", "").await?;
    assert_eq!(tuned["metadata"], json!({"name": "tuned", "labels": {"team": "pay"}}));
    let expected = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "ledger"},
        "kafka": {
            "bootstrapServers": ["a.kafka:9093", "b.kafka:9093"],
            "tls": {"ca": {"name": "cluster-ca", "key": "ca.crt"}, "publicRoots": true},
            "trimSpaces": true,
            "sasl": {
                "mechanism": "SCRAM-SHA-512",
                "usernameFrom": {"name": "login", "key": "user"},
                "password": {"name": "login", "key": "pass"},
            },
        },
        "consumerGroup": "ledger",
        "topics": ["payments"],
        "minReplicas": 0,
        "maxReplicas": 20,
        "spareReplicas": 0,
        "offsetReset": "earliest",
        "behavior": {"scaleDownDelay": "15m", "idleTimeout": "10m", "maxStepDown": 2, "maxStepUp": 5},
        "fallback": {"after": "1m30s", "replicas": 4},
        "mode": "Observe",
    });
    assert_eq!(tuned["spec"], expected);
    assert_eq!(object("tuned", " --keep-lag-threshold").await?["spec"]["goal"], json!({"lagPerReplica": 75}));
    assert_eq!(
        object("oauth", "").await?["spec"]["kafka"]["sasl"]["oauth"]["scopes"],
        json!(["read", "lag"])
    );
    Ok(())
}

#[tokio::test]
async fn triggers_are_merged_and_another_kind_sets_the_floor() -> Result<()> {
    let spec = &object("several", "").await?["spec"];
    let found = json!([spec["topics"], spec["additionalGroups"], spec["minReplicas"]]);
    assert_eq!(found, json!([["a", "b", "c"], ["retries"], 0]));
    let expected = json!({
        "scaleTargetRef": {"apiVersion": "cgscaler.io/v1alpha1", "kind": "ConsumerGroupScaler", "name": "several"},
        "triggers": [{"type": "rabbitmq", "metadata": {"host": "FILL-IN"}}],
    });
    assert_eq!(object("several-floor", "").await?["spec"], expected);
    Ok(())
}

#[tokio::test]
async fn every_parameter_is_accounted_for() -> Result<()> {
    let ran = cgscaler("from-keda -f -", INPUT).await?.ok();
    for line in [
        "carried cooldownPeriod behavior.idleTimeout",
        "unneeded lagThreshold",
        "unneeded version",
        "unneeded pollingInterval",
        "tuned: unsupported: allowIdleConsumers",
        "unneeded apiToken KEDA 2.20 ignores it too",
        "tuned: unsupported: novelty.depth",
        "tuned: unsupported: annotation autoscaling.keda.sh/paused-scale-in",
        "carried advanced.horizontalPodAutoscalerConfig.behavior.scaleUp.policies behavior.maxStepUp",
        "tuned: to do: advanced.restoreToOriginalReplicaCount: set it to false",
        "several: to do: triggers[3].host: fill in host",
        "oauth: unsupported: authenticationRef.hashiCorpVault",
        "oauth: to do: authenticationRef.username: copy Secret client",
        "msk: to do: awsAccessKeyID: put it in Secret msk-kafka",
    ] {
        ran.says(line);
    }
    Ok(())
}

#[tokio::test]
async fn no_credential_of_the_input_is_printed() -> Result<()> {
    let in_url = INPUT.replace("login.example/token", "login.example/token?key=hunter2");
    let as_mechanism = INPUT.replace("key: mode", "key: pass");
    for input in [INPUT, &in_url, &as_mechanism, &INPUT.replace("hunter2-pass}", "hunter2-pass")] {
        for format in ["yaml", "json"] {
            let ran = cgscaler(&format!("from-keda -o {format} -f -"), input).await?;
            assert_eq!(ran.code, Some((input != INPUT).into()));
            assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_setting_that_the_input_does_not_show_is_never_guessed() -> Result<()> {
    let input = INPUT.replace("kind: Secret", "kind: SealedSecret");
    let ran = cgscaler("from-keda -f -", &input).await?.failed();
    ran.says("tuned: sasl is in Secret login, which is not in the input").says("name: several");
    assert!(!ran.out.contains("name: tuned"));
    cgscaler("from-keda -f - --set sasl=plaintext", &input).await?.ok().says("mechanism: PLAIN");
    Ok(())
}

#[tokio::test]
async fn what_has_no_equivalent_fails_by_name() -> Result<()> {
    for (from, to, cause) in [
        ("sasl: oauthbearer", "sasl: oauth", "aws_msk_iam, not \"oauth\""),
        ("tls: enable", "tls: true", "tls must be one of enable, disable, not \"true\""),
        ("topic: payments", "topic: pay/ments", "spec.topics is \"pay/ments\""),
        ("maxReplicaCount: 20", "maxReplicaCount: many", "not \"many\""),
        ("kind: ScaledObject", "kind: scaledobject", "its kind must be ScaledObject"),
        ("kind: ScaledObject", "kind: ScaledJob", "ScaledJobs are unsupported"),
        ("kind: TriggerAuthentication", "kind: Other", "TriggerAuthentication login is not in the input"),
    ] {
        cgscaler("from-keda -f -", INPUT.replace(from, to)).await?.failed().says(cause);
    }
    Ok(())
}

#[tokio::test]
async fn cron_becomes_a_schedule_and_cpu_an_hpa_on_the_scaler() -> Result<()> {
    assert_eq!(cgscaler("from-keda -f -", SIGNALS).await?.ok().err, "", "nothing is lost or left to do");
    let spec = &object("busy", "").await?["spec"];
    let schedule = json!({"start": "0 8 * * 1-5", "end": "0 18 * * 1-5", "timeZone": "Europe/Berlin", "minReplicas": 10});
    assert_eq!(
        json!([spec["scaleTargetRef"]["kind"], spec["schedules"], spec["behavior"]]),
        json!(["Deployment", [schedule], {"scaleDownDelay": "9999h", "maxStepUp": 3}])
    );
    let hpa = object("busy-floor", "").await?;
    let [cpu, memory] = [0, 1].map(|index| &hpa["spec"]["metrics"][index]);
    assert_eq!(
        json!([
            hpa["kind"],
            hpa["spec"]["minReplicas"],
            cpu["resource"]["target"],
            memory["containerResource"]["container"]
        ]),
        json!(["HorizontalPodAutoscaler", 2, {"type": "Utilization", "averageUtilization": 70}, "app"])
    );
    Ok(())
}

#[tokio::test]
async fn a_group_that_slept_under_keda_still_sleeps() -> Result<()> {
    let spec = &object("sleepy", "").await?["spec"];
    assert_eq!(
        json!([spec["minReplicas"], spec["minAwakeReplicas"], spec["behavior"]["wake"]]),
        json!([0, 3, "WhenDue"])
    );
    let floor = &object("sleepy-floor", "").await?["spec"];
    let [switch, elsewhere, cpu] = [0, 1, 2].map(|index| &floor["triggers"][index]["metadata"]);
    assert_eq!(
        json!([
            floor["idleReplicaCount"],
            switch["lagThreshold"],
            elsewhere["bootstrapServers"],
            cpu["value"]
        ]),
        json!([0, "1000000000000", "elsewhere:9092", "70"])
    );
    Ok(())
}

#[tokio::test]
async fn a_cluster_authentication_becomes_one_connection_and_kerberos_keeps_its_realm() -> Result<()> {
    let all = items(SIGNALS, "").await?;
    let connections: Vec<_> = all.iter().filter(|item| item["kind"] == "ClusterKafkaConnection").collect();
    let [connection] = connections[..] else { panic!("{connections:?}") };
    assert_eq!(
        json!([connection["spec"]["secretNamespace"], connection["spec"]["allowPlainText"]]),
        json!(["keda", true])
    );
    let reference =
        json!({"connectionRef": {"kind": "ClusterKafkaConnection", "name": connection["metadata"]["name"]}});
    assert_eq!(object("sleepy", "").await?["spec"]["kafka"], reference);
    let expected = json!({
        "principal": "reader@EXAMPLE.COM", "keytab": {"name": "kerberos", "key": "tab"},
        "serviceName": "kafka", "kdcs": ["kdc.example:88"],
    });
    assert_eq!(object("kerberized", "").await?["spec"]["kafka"]["sasl"]["kerberos"], expected);
    Ok(())
}
