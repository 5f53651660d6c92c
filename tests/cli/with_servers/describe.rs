use std::process::Stdio;

use anyhow::Result;
use harness::kafka::{Consumer, ConsumerOptions, Kafka, tool, unique};
use harness::kubernetes::until;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{CGSCALER, Ran, cgscaler};

async fn describe(kafka: &Kafka, arguments: &str) -> Result<Ran> {
    cgscaler(&format!("describe --bootstrap-server {} {arguments}", kafka.bootstrap()), "").await
}

/// Members that never commit, once each partition has an owner and the group is stable.
async fn join(
    kafka: &Kafka,
    options: ConsumerOptions,
    members: usize,
    partitions: usize,
) -> Result<Vec<Consumer>> {
    let options = ConsumerOptions { commit_interval: None, ..options };
    let consumers = (0..members).map(|_| kafka.consumer(&options)).collect::<Result<Vec<_>>>()?;
    let held = || consumers.iter().map(|consumer| consumer.holds().len()).sum::<usize>();
    until("an owner for each partition", async || Ok((held() == partitions).then_some(()))).await?;
    until_stable(kafka, &options.group, members).await?;
    Ok(consumers)
}

pub async fn until_stable(kafka: &Kafka, group: &str, members: usize) -> Result<()> {
    until("a stable group", async || {
        let seen = describe(kafka, &format!("--group {group} -o json")).await?.json()?["groups"][0].take();
        let has_owner = seen["partitions"]
            .as_array()
            .is_some_and(|rows| rows.iter().any(|row| row["consumerId"].is_string()));
        Ok((seen["members"] == members && seen["state"] == "Stable" && has_owner).then_some(()))
    })
    .await
}

/// The headings and the rows of every table of offsets.
fn cells(text: &str) -> Vec<Vec<&str>> {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let is_row =
        |cells: &Vec<&str>| cells.len() == 9 && (cells[2] == "PARTITION" || cells[2].parse::<u32>().is_ok());
    let mut rows: Vec<_> = lines.filter(is_row).collect();
    rows.sort();
    rows.dedup();
    rows
}

#[tokio::test]
async fn its_table_is_that_of_kafkas_own_tool() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let (topic, left) = (kafka.topic("orders", 3).await?, kafka.topic("left", 2).await?);
    kafka.produce_evenly(&topic, 30).await?;
    let open = kafka.transaction().await?;
    open.produce(&topic, 0, 5).await?;
    let [classic, modern, empty] = ["classic", "modern", "empty"].map(unique);
    kafka.set_commits(&classic, &topic, &[4, 10]).await?;
    kafka.set_commits(&classic, &left, &[0]).await?;
    kafka.set_commits(&empty, &topic, &[1, 99]).await?;
    let _classic = join(&kafka, ConsumerOptions::new(&classic, &[&topic]), 4, 3).await?;
    let options =
        ConsumerOptions { kip_848: true, assignor: None, ..ConsumerOptions::new(&modern, &[&topic]) };
    let _modern = join(&kafka, options, 1, 3).await?;

    let groups = format!("--group {classic} --group {modern} --group {empty}");
    let arguments = format!("--bootstrap-server {} --describe --timeout 60000 {groups}", kafka.bootstrap());
    let class = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand";
    let theirs = tool(class, &arguments.split(' ').collect::<Vec<_>>()).await?;
    let ours = describe(&kafka, &groups).await?.ok();
    assert_eq!(cells(&ours.out), cells(&theirs));
    assert_eq!(cells(&ours.out).len(), 1 + 4 + 3 + 2);
    ours.says(&format!("{empty} {topic} 1 99 10 -89 - - -"))
        .says(&format!("Open transaction: {topic}-0: read_committed consumers stop at offset 10"))
        .says("Assignor: range\n")
        .says("Members: 4, of which 1 idle")
        .says("Can work: 3 consumers (the group has only 3 partitions)")
        .says("Stable (consumer protocol)");
    Ok(())
}

#[tokio::test]
async fn all_groups_finds_the_consumers_that_range_leaves_idle() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let (first, second, group) = (kafka.topic("a", 2).await?, kafka.topic("b", 2).await?, unique("wasteful"));
    let _members = join(&kafka, ConsumerOptions::new(&group, &[&first, &second]), 4, 4).await?;
    // Other tests' groups come and go meanwhile, so the exit code is not this test's.
    describe(&kafka, "--all-groups --summary").await?.says(&format!("{group} Stable range 4 2 2 -\n"));
    describe(&kafka, &format!("--group {group}")).await?.ok().says("would allow 4");
    Ok(())
}

#[tokio::test]
async fn watch_adds_rates_and_delay() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let (topic, group) = (kafka.topic("watched", 2).await?, unique("slow"));
    let _traffic = kafka.traffic(&topic, 100.0).await?;
    let _consumer =
        kafka.consumer(&ConsumerOptions { speed: Some(20.0), ..ConsumerOptions::new(&group, &[&topic]) })?;
    let mut command = Command::new(CGSCALER);
    command.args([
        "describe",
        "-b",
        kafka.bootstrap(),
        "-g",
        &group,
        "--watch",
        "--interval",
        "1s",
        "-o",
        "json",
    ]);
    let out = tempfile::NamedTempFile::new()?;
    let _child = command.stdout(out.reopen()?).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
    let expected =
        [("arrivalRate", 70.0..130.0), ("consumptionRate", 5.0..30.0), ("delaySeconds", 2.0..200.0)];
    let measured = |seen: &Value| {
        expected.iter().all(|(field, range)| {
            seen["groups"][0][field].as_f64().is_some_and(|value| range.contains(&value))
        })
    };
    until("the rates and the delay", async || {
        let text = std::fs::read_to_string(&out)?;
        Ok(serde_json::Deserializer::from_str(&text)
            .into_iter()
            .map_while(Result::ok)
            .find(measured)
            .map(drop))
    })
    .await
}

#[tokio::test]
async fn an_unknown_group_fails_and_has_no_lag() -> Result<()> {
    let ran = describe(&Kafka::sandbox()?, &format!("--group {} -o json", unique("absent"))).await?.failed();
    assert_eq!(ran.says("is not found").json()?["groups"][0]["lag"], json!(null));
    Ok(())
}

#[tokio::test]
async fn a_group_that_never_committed_is_no_error() -> Result<()> {
    let kafka = Kafka::sandbox()?;
    let (topic, group) = (kafka.topic("unread", 1).await?, unique("bare"));
    join(&kafka, ConsumerOptions::new(&group, &[&topic]), 1, 1).await?.remove(0).close().await?;
    describe(&kafka, &format!("--group {group}")).await?.ok().says("State: Empty");
    Ok(())
}

#[tokio::test]
async fn an_unusable_config_names_the_cause_and_no_secret() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let trusting = |name: &str, bytes: &[u8]| {
        let store = folder.path().join(name);
        std::fs::write(&store, bytes)?;
        anyhow::Ok(format!("security.protocol=SSL\nssl.truststore.location={}", store.display()))
    };
    let arguments = format!("describe -b {} -g any --command-config -", Kafka::sandbox()?.bootstrap());
    let oauth = format!(
        "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=HTTP://{}/\n\
         sasl.jaas.config=M required clientId=a clientSecret=hunter2;",
        Kafka::sandbox()?.bootstrap()
    );
    for (file, cause) in [
        (trusting("trust.jceks", b"\xce\xce\xce\xce\0\0\0\x02")?, "keytool -importkeystore"),
        (trusting("cut.jks", b"\xfe\xed\xfe\xed\0\0\0\x02\xff\xff\xff\xff")?, "a damaged JKS store"),
        ("security.protocol=SASL_SSL\nsasl.jaas.config=M required password=\"hunter2\";".into(), "Kerberos"),
        ("security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.password=hunter2".into(), "has no username"),
        (oauth, "would travel in the clear"),
        ("a=b\nsasl.password=hunter2\\uZ".into(), "line 2"),
    ] {
        let ran = cgscaler(&arguments, file).await?.failed();
        assert!(!ran.says(cause).err.contains("hunter2"));
    }
    Ok(())
}
