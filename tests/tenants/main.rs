//! Tenants that misbehave in every way at once, beside a neighbour that must not notice.

#[path = "../node/deployed.rs"]
#[allow(dead_code, reason = "the node's tests use the rest")]
mod deployed;
mod hostile;
mod neighbour;

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::{Context, Result};
use harness::kafka::readers::{status_field, with_children};
use harness::kafka::relay::Route;
use harness::kubernetes::{Launch, Operator};

use deployed::{OPERATOR_PODS, Site};
use hostile::Tenants;
use neighbour::Neighbour;

/// The chart's.
const MEMORY_LIMIT_KIB: u64 = 1 << 20;

#[tokio::test]
async fn as_a_process_with_few_descriptors_it_refuses_each_tenant_and_serves_the_neighbour() -> Result<()> {
    let route = Route::sandbox()?;
    let (neighbour, mut tenants) = (Neighbour::new(&route).await?, Tenants::new(&route).await?);
    let folder = tempfile::tempdir()?;
    let wrapper = folder.path().join("cgscaler");
    std::fs::write(
        &wrapper,
        format!("#!/bin/sh\nulimit -Sn 1024\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_cgscaler")),
    )?;
    std::fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755))?;
    let watched = format!("--watch-namespaces={},{}", neighbour.ns.name, tenants.namespaces());
    let launch = Launch { binary: Some(wrapper), ..neighbour.ns.launch(&[&watched, "--lease=cgscaler"]) };
    let mut operator = Operator::start(launch).await?;
    neighbour.follows_a_change().await?;

    let (pid, mut peak) = (operator.pid()?, 0);
    let sample = async {
        loop {
            peak = peak.max(with_children(pid).iter().filter_map(|&id| status_field(id, "RssAnon:")).sum());
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        outcome = neighbour.is_served_during(tenants.misbehave()) => outcome?,
        never = sample => never,
    }
    println!("all processes together took at most {} MiB", peak >> 10);
    assert!(peak < MEMORY_LIMIT_KIB);
    assert!(status_field(pid, "Threads:").context("the operator has ended")? < 20);
    assert_eq!(
        (operator.get("/healthz").await?.0, operator.metric("cgscaler_leader", &[]).await?),
        (200, Some(1.0))
    );

    // The same scalers are there on every start.
    operator.restart().await?;
    neighbour.follows_a_change().await?;
    operator.ensure_running()
}

#[tokio::test]
async fn as_a_pod_under_the_charts_memory_limit_it_is_never_killed_and_keeps_its_lease() -> Result<()> {
    let route = Route::from_pods()?;
    let (neighbour, mut tenants) = (Neighbour::new(&route).await?, Tenants::new(&route).await?);
    let home = Site::new("home").await?;
    home.install(&format!(
        "--set replicas=1 --set 'watchNamespaces={{{},{}}}'",
        neighbour.ns.name,
        tenants.namespaces()
    ))
    .await?;
    let limit =
        home.kubectl(&format!("get pods {OPERATOR_PODS} -o 'jsonpath={{..spec..limits.memory}}'")).await?;
    assert_eq!(limit, format!("{}Gi", MEMORY_LIMIT_KIB >> 20));
    neighbour.follows_a_change().await?;
    let lease = async || home.kubectl("get lease cgscaler --output jsonpath={.spec.acquireTime}").await;
    let acquired = lease().await?;

    neighbour.is_served_during(tenants.misbehave()).await?;
    assert_eq!(lease().await?, acquired);
    // Only the kernel would kill a reader without a stated cause.
    assert!(!home.untroubled_log().await?.contains("was killed"));
    Ok(())
}
