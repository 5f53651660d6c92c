//! Late records show in the status and in the metrics, whatever keeps them waiting.

use anyhow::Result;
use harness::kubernetes::{Scaler, merged, until};
use harness::shell::Shell;
use serde_json::{Value, json};

use crate::world::{World, assert_has};

fn strict(changes: Value) -> Value {
    merged(json!({"goal": {"maxDelay": "5s"}, "maxReplicas": 1}), changes)
}

async fn until_on_time(scaler: &Scaler) -> Result<String> {
    scaler.until_condition("OnTime", true, "WithinGoal").await
}

#[tokio::test]
async fn late_records_show_while_the_target_is_stopped_suspended_or_missing() -> Result<()> {
    let world = World::new("late", 2, 0).await?;
    let mut operator = world.ns.operator().await?;
    let (worker, stopped) = world.scaled(1, strict(json!({}))).await?;
    let _other = world.ns.deployment("suspended", 1).await?;
    let suspended = world.scaler("suspended", strict(json!({"mode": "Suspend"}))).await?;
    let missing = world.scaler("missing", strict(json!({}))).await?;
    let scalers = [&stopped, &suspended, &missing];
    for scaler in scalers {
        until_on_time(scaler).await?;
    }
    worker.scale(0).await?;

    world.kafka.produce_evenly(&world.topic, 40).await?;
    for scaler in scalers {
        scaler.until_condition("OnTime", false, "Late").await?;
        assert_eq!(scaler.status()["lag"], 40);
    }
    assert_eq!(scalers.map(|it| it.condition("Ready")["status"].take()), ["True", "True", "False"]);
    operator.until_logged("/missing is late").await?;
    let table = Shell::shared()?.run(&format!("kubectl -n {} get cgs worker", world.ns.name)).await?;
    let [head, row] = [0, 1].map(|line| table.lines().nth(line).unwrap_or_default());
    let delay = head.find("DELAY").and_then(|column| row[column..].split(' ').next());
    assert!(delay.is_some_and(|delay| delay.ends_with(['s', 'm']) && delay != "0s"), "{table}");

    let before = stopped.versions().len();
    operator.restart().await?;
    let condition = [r#"name="worker""#, r#"type="OnTime""#];
    assert_eq!(
        until("the condition", async || operator.metric("cgscaler_condition", &condition).await).await?,
        0.0
    );
    assert!(!format!("{:?}", &stopped.versions()[before..]).contains("WithinGoal"));

    world.kafka.set_commits(&world.group, &world.topic, &[20, 20]).await?;
    for scaler in scalers {
        until_on_time(scaler).await?;
    }
    Ok(())
}

#[tokio::test]
async fn each_message_is_counted_once_as_on_time_or_late() -> Result<()> {
    let world = World::new("counted", 2, 0).await?;
    let operator = world.ns.operator().await?;
    let (_worker, scaler) = world.scaled(1, strict(json!({"goal": {"maxDelay": "20s"}}))).await?;
    until_on_time(&scaler).await?;
    let counts = async || {
        let count = async |metric| operator.metric(metric, &[]).await.map(Option::unwrap_or_default);
        anyhow::Ok([count("cgscaler_messages_total").await?, count("cgscaler_late_messages_total").await?])
    };
    let until_counted = async |wanted: [f64; 2]| {
        until(&format!("counts of {wanted:?}"), async || Ok((counts().await? == wanted).then_some(()))).await
    };

    world.kafka.produce_evenly(&world.topic, 100).await?;
    world.kafka.set_commits(&world.group, &world.topic, &[50, 50]).await?;
    until_counted([100.0, 0.0]).await?;
    world.kafka.produce_evenly(&world.topic, 60).await?;
    until_counted([160.0, 60.0]).await?;
    scaler.until_condition("OnTime", false, "Late").await?;
    world.kafka.set_commits(&world.group, &world.topic, &[80, 80]).await?;
    until_on_time(&scaler).await?;
    assert_eq!(counts().await?, [160.0, 60.0]);
    Ok(())
}

#[tokio::test]
async fn whether_records_are_late_is_unknown_while_kafka_cannot_be_read() -> Result<()> {
    let world = World::new("untold", 2, 0).await?;
    let _operator = world.ns.operator().await?;
    let (_worker, scaler) = world.scaled(1, json!({"kafka": {"tls": {"ca": {"name": "gone"}}}})).await?;
    scaler.until_condition("Ready", false, "SecretUnusable").await?;
    assert_eq!(scaler.condition("OnTime")["status"], "Unknown");
    assert_has(&scaler.condition("OnTime").to_string(), "NotMeasured");
    assert!(scaler.status()["delay"].is_null());
    Ok(())
}
