use anyhow::Result;

use crate::{SCALER, cgscaler};

/// [`SCALER`] with a line of its spec added or replaced.
pub fn with(spec: &str) -> String {
    let replaced = match spec.split(':').next() {
        Some("kafka") => "  kafka:\n    bootstrapServers: [kafka:9092]\n",
        Some("scaleTargetRef") => "  scaleTargetRef:\n    name: billing-worker\n",
        Some("consumerGroup") => "  consumerGroup: billing\n",
        _ => "",
    };
    format!("{}  {spec}\n", SCALER.replace(replaced, ""))
}

#[tokio::test]
async fn a_fault_names_the_file_the_line_the_document_the_field_and_the_fix() -> Result<()> {
    let faulty = with("minReplica: 2\n  maxDelay: 30s\n  topics: [a]\n  topicPattern: a");
    cgscaler("check -f -", format!("kind: ConfigMap\n---\n{faulty}"))
        .await?
        .failed()
        .says("stdin:13: document 2 (billing): spec.minReplica: unknown field; did you mean minReplicas?")
        .says(
            "stdin:14: document 2 (billing): spec.maxDelay: unknown field; did you mean spec.goal.maxDelay?",
        )
        .says("stdin:16: document 2 (billing): spec.topicPattern: set topics or topicPattern, not both");
    Ok(())
}

#[tokio::test]
async fn what_only_the_operator_would_refuse_is_a_fault() -> Result<()> {
    let verdict = cgscaler("check -o json -f -", with("topicPattern: 'a('")).await?.failed().json()?;
    assert_eq!(verdict["faults"][0]["field"], "spec.topicPattern");
    let login =
        "kafka: {bootstrapServers: [k:1], sasl: {mechanism: PLAIN, username: u, password: {name: s}}}";
    cgscaler("check -f -", with(login)).await?.failed().says("spec.kafka.sasl: the password would travel");
    let schedule = "schedules: [{start: 0 8 * * *, end: 0 9 * * *, timeZone: Berlin, minReplicas: 2}]";
    cgscaler("check -f -", with(schedule)).await?.failed().says("not an IANA name");
    Ok(())
}

#[tokio::test]
async fn a_password_in_the_wrong_place_is_not_repeated() -> Result<()> {
    let spec = "kafka: {bootstrapServers: [k:1], sasl: {mechanism: PLAIN, username: u, password: hunter2}}";
    let ran = cgscaler("check -f -", with(spec)).await?.failed();
    assert!(!format!("{:?}", ran.says("spec.kafka.sasl.password: must be an object")).contains("hunter2"));
    Ok(())
}

#[tokio::test]
async fn a_file_as_people_save_it_reads_like_a_clean_one() -> Result<()> {
    let listed = format!("kind: List\nitems:\n- kind: Service\n- {}", SCALER.replace('\n', "\n  "));
    let windows = format!("\u{feff}# billing\n---\n{SCALER}---\n").replace('\n', "\r\n");
    for file in [listed, windows, format!("kind: Secret\n---\n\n---\n{SCALER}")] {
        cgscaler("check -f -", file).await?.ok().says("1 scaler valid");
    }
    Ok(())
}

#[tokio::test]
async fn nothing_to_check_is_no_pass() -> Result<()> {
    cgscaler("check -f -", "kind: Service").await?.failed().says("found no ConsumerGroupScaler");
    cgscaler("check -f -", "a:\n\tc: d").await?.failed().says("stdin is not valid YAML").says("line 2");
    cgscaler("check -f absent.yaml", "").await?.failed().says("cannot read absent.yaml");
    cgscaler("check -f -", vec![b'#'; 65 << 20]).await?.failed().says("larger than 64 MiB");
    Ok(())
}
