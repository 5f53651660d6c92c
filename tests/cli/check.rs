use std::fs;

use anyhow::Result;
use harness::kubernetes::Namespace;

use crate::{SCALER, cgscaler, kubectl};

/// A line of [`SCALER`]'s spec, to add or to replace.
const GOOD_SPECS: &[&str] = &[
    "minReplicas: 0",
    "minReplicas: 2.0",
    "minReplicas: 010\n  maxReplicas: 8",
    "maxReplicas: 1_000",
    "maxReplicas:",
    "goal: {}",
    "goal: {maxDelay: 1h30m}",
    "goal: {onePerPartition: yes}",
    "goal: {onePerPartition: false, lagPerReplica: 5}",
    "goal: {<<: {maxDelay: 5s}}",
    "consumerGroup: 'no'",
    "topics: [a, b.c]",
    "topicPattern: 'a.*'\n  minReplicas: 0\n  offsetReset: earliest",
    "additionalGroups: []",
    "fallback: {replicas: 3}",
    "mode: Observe",
    "kafka: {bootstrapServers: ['[::1]:9092'], tls: {}}",
    "kafka: {bootstrapServers: [k:1], tls: {}, sasl: {mechanism: PLAIN, username: u, password: {name: s}}}",
    "kafka: {connectionRef: {name: main}}",
    "goal: {onTimePercent: 99.9}",
    "schedules: [{start: 0 8 * * *, end: 0 9 * * *, minReplicas: 2}]",
    "kafka: {bootstrapServers: [k:1], tls: {}, sasl: {mechanism: AWS_MSK_IAM, aws: {region: eu-west-1}}}",
    "kafka: {bootstrapServers: [k:1], tls: {}, sasl: {mechanism: OAUTHBEARER, oauth: {tokenUrl: 'https://a/b', clientId: c, clientSecret: {name: s}, extensions: {a: b}}}}",
];

const BAD_SPECS: &[&str] = &[
    "minReplicas: -1",
    "minReplicas: '2'",
    "minReplicas: 1.5",
    "minReplicas: 100001",
    "minReplicas: 99999999999999999999",
    "minReplicas: 5\n  maxReplicas: 4",
    "minReplica: 1",
    "maxDelay: 30s",
    "goal: 30s",
    "goal: {maxDelay: 30}",
    "goal: {maxDelay: 0s}",
    "goal: {maxDelay: 1.5m}",
    "goal: {maxDelay: ''}",
    "goal: {maxDelay: 5s, lagPerReplica: 5}",
    "goal: {onePerPartition: 'true'}",
    "consumerGroup: no",
    "consumerGroup: 7",
    "consumerGroup: ''",
    "consumerGroup:",
    "topics: a",
    "topics: []",
    "topics: [a, a]",
    "topics: [a, null]",
    "topics: ['a,b']",
    "topics: [a]\n  topicPattern: a",
    "topicPattern: 'a.*'\n  minReplicas: 0",
    "additionalGroups: [billing]",
    "fallback: {}",
    "fallback: {replicas: 5}\n  maxReplicas: 4",
    "mode: observe",
    "scaleTargetRef: {name: Billing}",
    "scaleTargetRef: {name: a, kind: deployment}",
    "goal: {onTimePercent: 100.5}",
    "goal: {onTimePercent: 99%}",
    "minAwakeReplicas: 5\n  maxReplicas: 4",
    "kafka: {connectionRef: {name: main}, tls: {}}",
    "kafka: {}",
    "kafka: {bootstrapServers: [kafka]}",
    "kafka: {bootstrapServers: ['a:1,b:1']}",
    "kafka: {bootstrapServers: [k:1], tls: true}",
    "kafka: {bootstrapServers: [k:1], tls: {certificate: {name: s}}}",
    "kafka: {bootstrapServers: [k:1], sasl: {mechanism: PLAIN, username: u}}",
    "kafka: {bootstrapServers: [k:1], sasl: {mechanism: GSSAPI}}",
    "kafka: {bootstrapServers: [k:1], sasl: {mechanism: AWS_MSK_IAM, aws: {region: eu-west-1}}}",
    "kafka: {bootstrapServers: [k:1], sasl: {mechanism: OAUTHBEARER, oauth: {tokenUrl: 'https://a/b', clientId: c, clientSecret: {name: s}, extensions: {a: 1}}}}",
];

/// A line beside `metadata.name`, and whether it is good.
const METADATA: &[(&str, bool)] = &[
    ("labels: {example.com/team: a-b, empty: ''}", true),
    ("annotations: {Example.com/Note: any text}", true),
    ("creationTimestamp: null", true),
    ("labels: {team: a b}", false),
    ("labels: {a/b/c: d}", false),
    ("labels: {version: 2}", false),
    ("label: {a: b}", false),
    ("annotations: {a b: c}", false),
];

fn with(spec: &str) -> String {
    let replaced = match spec.split(':').next() {
        Some("kafka") => "  kafka:\n    bootstrapServers: [kafka:9092]\n",
        Some("scaleTargetRef") => "  scaleTargetRef:\n    name: billing-worker\n",
        Some("consumerGroup") => "  consumerGroup: billing\n",
        _ => "",
    };
    format!("{}  {spec}\n", SCALER.replace(replaced, ""))
}

#[tokio::test]
async fn its_verdicts_are_the_api_servers() -> Result<()> {
    let namespace = Namespace::new("check").await?;
    let metadata = |line: &str| SCALER.replace("metadata:\n", &format!("metadata:\n  {line}\n"));
    let mut cases = vec![
        (SCALER.to_owned(), true),
        (format!("{SCALER}status: {{lag: 1}}\n"), true),
        (format!("{SCALER}minReplicas: 1\n"), false),
        (SCALER.replace("name: billing\n", "name: billing_X\n"), false),
        (SCALER.replace("v1alpha1", "v1"), false),
        (SCALER.replace("GroupScaler", "Scaler"), false),
        (SCALER[..SCALER.find("spec:").unwrap()].to_owned(), false),
    ];
    let connection = |kind: &str, spec: &str| {
        format!(
            "apiVersion: cgscaler.io/v1alpha1\nkind: {kind}KafkaConnection\nmetadata:\n  name: billing\nspec: {{{spec}}}\n"
        )
    };
    cases.extend([
        (connection("", "bootstrapServers: [k:1]"), true),
        (connection("", "connectionRef: {name: a}"), false),
        (connection("Cluster", "bootstrapServers: [k:1], namespaces: ['*']"), true),
        (connection("Cluster", "bootstrapServers: [k:1]"), false),
        (connection("Cluster", "bootstrapServers: [k], namespaces: [a]"), false),
    ]);
    cases.extend(GOOD_SPECS.iter().map(|spec| (with(spec), true)));
    cases.extend(BAD_SPECS.iter().map(|spec| (with(spec), false)));
    cases.extend(METADATA.iter().map(|&(line, good)| (metadata(line), good)));

    let folder = tempfile::tempdir()?;
    for (index, (manifest, _)) in cases.iter().enumerate() {
        let named = manifest.replacen("name: billing", &format!("name: case-{index}"), 1);
        fs::write(folder.path().join(format!("case-{index}.yaml")), named)?;
    }
    let files = folder.path().display();
    let server =
        kubectl(&format!("create --dry-run=server -o name -n {} -f {files}", namespace.name), "").await?;
    let ours = cgscaler(&format!("check -f {files}"), "").await?.failed();
    for (index, (manifest, good)) in cases.iter().enumerate() {
        let admitted = server.out.contains(&format!("/case-{index}\n"));
        let passed = !ours.out.contains(&format!("/case-{index}.yaml"));
        assert_eq!(
            (admitted, passed),
            (*good, *good),
            "case-{index}:\n{manifest}\n{}\n{}",
            ours.out,
            server.err
        );
    }
    ours.says(&format!("{} scalers and 2 connections valid", server.out.lines().count() - 2));
    Ok(())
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
