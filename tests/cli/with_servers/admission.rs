//! What `check` and `from-keda` say offline, beside what the API server says.

use std::fs;

use anyhow::Result;
use harness::kubernetes::Namespace;
use serde_json::json;

use super::kubectl;
use crate::check::with;
use crate::from_keda::{INPUT, SIGNALS, items};
use crate::{SCALER, cgscaler};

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

#[tokio::test]
async fn checks_verdicts_are_the_api_servers() -> Result<()> {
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
async fn the_api_server_takes_every_result_of_from_keda_in_observe_mode() -> Result<()> {
    let namespace = Namespace::new("from-keda").await?;
    let mut all = items(&format!("{INPUT}---\n{SIGNALS}"), "").await?;
    // The sandbox has no KEDA.
    all.retain(|item| item["kind"] != "ScaledObject");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": all}).to_string();
    let apply = format!("apply --dry-run=server -n {} -f - -o jsonpath={{..spec.mode}}", namespace.name);
    assert_eq!(kubectl(&apply, &list).await?.ok().out, ["Observe"; 7].join(" "));
    cgscaler("check -f -", cgscaler("from-keda -f -", SIGNALS).await?.ok().out)
        .await?
        .ok()
        .says("3 scalers and 1 connection valid; skipped 2 other objects");
    Ok(())
}
