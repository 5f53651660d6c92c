use anyhow::Result;
use harness::kafka::{Kafka, unique};
use harness::kubernetes::Namespace;
use serde_json::json;

use super::kubectl;
use crate::cgscaler;

#[tokio::test]
async fn it_gives_the_operators_decision_its_limit_and_its_rescales() -> Result<()> {
    let (kafka, namespace) = (Kafka::sandbox()?, Namespace::new("explain").await?);
    let (topic, group) = (kafka.topic("orders", 6).await?, unique("billing"));
    kafka.set_commits(&group, &topic, &[0; 6]).await?;
    kafka.produce_evenly(&topic, 60).await?;
    namespace.deployment("billing", 1).await?;
    let spec = json!({"consumerGroup": group, "maxReplicas": 4, "goal": {"lagPerReplica": 12}});
    let scaler = namespace.scaler("billing", spec).await?;
    let explain = async |more: &str| {
        cgscaler(&format!("explain --request-timeout 2m -n {}{more}", namespace.name), "").await
    };
    explain(" billing").await?.ok().says("Decision: none yet: check that the operator runs");

    let mut operator = namespace.operator().await?;
    let status = scaler.until_status("4 pods", |status| status["currentReplicas"] == 4).await?;
    operator.kill().await?;
    explain(" cgs/billing")
        .await?
        .ok()
        .says("Decision: 4 pods. MaxReplicas:")
        .says(&format!("Demand: 5 pods. LagPerReplica: {}", status["demand"]["message"].as_str().unwrap()))
        .says("Cap: 6 pods: the group has only 6 partitions")
        .says("What to do: If messages are late, raise `maxReplicas`")
        .says("lag 60")
        .says("ago 1 to 4 MaxReplicas:");
    let all = explain(" -o json").await?.ok().json()?;
    assert_eq!(all["items"][0]["status"]["desiredReplicas"], 4);
    assert!(all["items"][0]["advice"]["MaxReplicas"].is_string());

    scaler.change(json!({"maxReplicas": 5})).await?;
    explain("").await?.ok().says("answers an older spec");
    Ok(())
}

#[tokio::test]
async fn a_problem_comes_with_what_to_do() -> Result<()> {
    let (namespace, name) = (Namespace::new("explain").await?, unique("lost"));
    let scaler = namespace.scaler(&name, json!({"consumerGroup": "any"})).await?;
    let _operator = namespace.operator().await?;
    scaler.until_condition("Ready", false, "TargetNotFound").await?;
    let ran = cgscaler(&format!("explain --request-timeout 2m -A {name}"), "").await?.ok();
    ran.says(&format!("Scaler: {}/{name}", namespace.name))
        .says("Problem: TargetNotFound")
        .says("What to do:");

    let absent = cgscaler(&format!("explain absent -n {}", namespace.name), "").await?;
    absent.failed().says("found no scaler absent in namespace");
    cgscaler("explain --context absent", "").await?.failed().says("absent");
    Ok(())
}

#[tokio::test]
async fn a_scaler_that_does_not_parse_hides_no_other() -> Result<()> {
    let namespace = Namespace::new("explain").await?;
    let _scalers = [
        namespace.scaler("good", json!({"consumerGroup": "any"})).await?,
        namespace.scaler("odd", json!({"consumerGroup": "any"})).await?,
    ];
    // The schema's formats do not bound a number, so the API server stores this.
    let patch = r#"{"status":{"partitions":99999999999}}"#;
    let name = &namespace.name;
    kubectl(&format!("patch cgs odd -n {name} --subresource status --type merge -p {patch}"), "").await?.ok();
    cgscaler(&format!("explain --request-timeout 2m -n {name}"), "")
        .await?
        .failed()
        .says(&format!("Scaler: {name}/good"))
        .says(&format!("cannot read scaler {name}/odd"));
    Ok(())
}

#[tokio::test]
async fn it_shows_lateness_the_outlook_and_schedules() -> Result<()> {
    let namespace = Namespace::new("explain").await?;
    let schedules = json!([
        {"start": "* * * * *", "end": "0 0 29 2 *", "minReplicas": 2},
        {"start": "0 0 29 2 *", "end": "1 0 29 2 *", "timeZone": "Asia/Tokyo", "minReplicas": 3},
    ]);
    let _scaler =
        namespace.scaler("billing", json!({"consumerGroup": "any", "schedules": schedules})).await?;
    let (past, future) = ("2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z");
    let patch = json!({"status": {
        "conditions": [{"type": "OnTime", "status": "False", "reason": "Late", "message": "waited", "lastTransitionTime": past}],
        "outlook": {
            "rise": {"time": future, "rate": 900, "periodSeconds": 3600, "message": "hourly"},
            "reserve": {"replicas": 4, "message": "costly"},
        },
    }});
    let name = &namespace.name;
    kubectl(&format!("patch cgs billing -n {name} --subresource status --type merge -p {patch}"), "")
        .await?
        .ok();
    cgscaler(&format!("explain --request-timeout 2m -n {name}"), "")
        .await?
        .ok()
        .says("On time: NO, since")
        .says("Next rise: in ")
        .says("to 900/s: hourly")
        .says("Reserve: 4 pods: costly")
        .says("(UTC), in force now\n")
        .says("at least 3 pods from \"0 0 29 2 *\" to \"1 0 29 2 *\" (Asia/Tokyo)\n");
    Ok(())
}
