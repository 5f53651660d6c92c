//! What the operator's service account may not do. `tests/node` shows that the rest is enough.

use anyhow::Result;
use harness::kubernetes::{Namespace, merged, until};
use harness::shell::Shell;
use serde_json::{Value, json};

use crate::{EXTRA_TARGET, install_in};

#[tokio::test]
async fn the_operator_can_neither_list_secrets_nor_change_what_a_pod_runs() -> Result<()> {
    let (shell, namespace) = (Shell::shared()?, Namespace::new("rbac").await?);
    install_in(&shell, &namespace, EXTRA_TARGET).await?;
    let name = &namespace.name;
    let can = async |action: &str| {
        let script =
            format!("kubectl auth can-i --as system:serviceaccount:{name}:cgscaler -n {name} {action}");
        let answer = shell.attempt(&script, "").await?;
        anyhow::ensure!(answer.as_ref().err().is_none_or(|no| no.starts_with("no")), "{answer:?}");
        anyhow::Ok(answer.is_ok())
    };

    for action in [
        "get secrets/any",
        "patch deployments --subresource scale",
        "update leases/cgscaler",
        "patch leases/cgscaler-asleep",
    ] {
        until(action, async || Ok(can(action).await?.then_some(()))).await?;
    }
    for action in [
        "list secrets",
        "watch secrets",
        "get secrets/any -n default",
        "patch deployments",
        "update statefulsets",
        "create pods",
        "delete pods",
        "patch pods --subresource ephemeralcontainers",
        "patch kafkaconnections",
        "patch consumergroupscalers",
        "update leases/another",
        "patch leases/another",
        "list consumergroupscalers --all-namespaces",
    ] {
        assert!(!can(action).await?, "it can {action}");
    }

    let rights = format!("kubectl auth can-i --list --as system:serviceaccount:{name}:cgscaler -n {name}");
    let rights = shell.run(&rights).await?;
    let scale = rights.lines().find(|line| line.starts_with("octopodes.example.com/scale"));
    assert!(scale.is_some_and(|line| line.ends_with("[get patch]")), "{rights}");
    Ok(())
}

#[tokio::test]
async fn the_operator_can_change_nothing_of_a_pod_but_its_deletion_cost_and_not_that_without_the_policy()
-> Result<()> {
    let (shell, namespace) = (Shell::shared()?, Namespace::new("pods").await?);
    install_in(&shell, &namespace, "--set serviceAccount.name=robot").await?;
    let name = &namespace.name;
    let run = |pod| format!("kubectl -n {name} run {pod} --image stand-in --labels app=a");
    for script in [run("bare"), run("noted") + " --annotations note=kept"] {
        until("a pod", async || Ok(shell.attempt(&script, "").await?.ok())).await?;
    }
    // kubectl reads a pod before it patches one.
    let reader = format!(
        "kubectl -n {name} create role reader --verb get --resource pods
         kubectl -n {name} create rolebinding reader --role reader --serviceaccount {name}:robot"
    );
    shell.run(&reader).await?;
    let patch = async |pod: &str, patch: Value| {
        let user = format!("--as system:serviceaccount:{name}:robot");
        shell
            .attempt(
                &format!("kubectl -n {name} {user} patch pod {pod} --dry-run=server --patch '{patch}'"),
                "",
            )
            .await
    };
    let is_refused = |answer: Result<String, String>, by: &str| answer.is_err_and(|why| why.contains(by));
    let cost = json!({"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "-1"}}});
    let image = json!({"spec": {"containers": [{"name": "noted", "image": "another"}]}});
    let policy = "nothing of a pod but its deletion cost";
    until("the policy", async || Ok(is_refused(patch("noted", image.clone()).await?, policy).then_some(())))
        .await?;

    for pod in ["bare", "noted"] {
        assert_eq!(patch(pod, cost.clone()).await?.err(), None);
    }
    let owner = json!([{"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "1"}]);
    for change in [
        image,
        json!({"spec": {"activeDeadlineSeconds": 1}}),
        json!({"metadata": {"labels": {"app": "b"}}}),
        json!({"metadata": {"annotations": {"note": "changed"}}}),
        json!({"metadata": {"annotations": {"added": "too"}}}),
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
        json!({"metadata": {"ownerReferences": owner}}),
    ] {
        assert!(is_refused(patch("noted", merged(cost.clone(), change.clone())).await?, policy), "{change}");
    }
    assert!(is_refused(patch("noted", json!({"metadata": {"annotations": null}})).await?, policy));
    shell.run(&format!("kubectl -n {name} label pod noted by=another-user")).await?;

    let off = "--reuse-values --set admissionPolicy.enabled=false";
    shell.run(&format!("helm upgrade cgscaler charts/cgscaler --namespace {name} {off}")).await?;
    until("the right to go", async || {
        Ok(is_refused(patch("bare", cost.clone()).await?, "cannot patch").then_some(()))
    })
    .await
}
