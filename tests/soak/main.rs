//! Seeded faults in three brokers, the API server the leader and a tenant, while scalers work under load.
//!
//! It restarts the API server, so it is a test binary of its own and runs beside no other test.

mod fleet;
mod kafka_faults;
mod kubernetes_faults;
mod plan;
mod tenant;
mod usage;

use std::time::Duration;

use anyhow::{Context, Result};
use harness::kafka::ThreeBrokers;
use harness::kubernetes::Operator;

use fleet::{Fleet, Groups};
use kubernetes_faults::Pair;
use plan::{Plan, Run};
use usage::Usage;

#[tokio::test]
async fn scalers_hold_through_each_kind_of_fault() -> Result<()> {
    let outage = ("STOP", Duration::ZERO);
    soak(Plan {
        faults: 0,
        span: Duration::ZERO,
        longest_pause: Duration::from_secs(10),
        outage,
        wake_within: Duration::MAX,
    })
    .await
}

#[tokio::test]
#[ignore = "takes 40 minutes; `make soak` runs it"]
async fn scalers_hold_through_200_faults_over_30_minutes() -> Result<()> {
    let outage = ("KILL", Duration::from_secs(300));
    soak(Plan {
        faults: 200,
        span: Duration::from_secs(1800),
        longest_pause: Duration::from_secs(24),
        outage,
        wake_within: Duration::from_secs(2),
    })
    .await
}

/// Repeats a wait that has run out: on a busy machine, three JVMs can take minutes to agree on a leader.
async fn patiently<T>(mut wait: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    for _ in 0..2 {
        match wait().await {
            Ok(done) => return Ok(done),
            Err(error) => println!("slow: {}", error.to_string().lines().next().unwrap_or_default()),
        }
    }
    wait().await
}

async fn soak(plan: Plan) -> Result<()> {
    std::env::var("SANDBOX_OWNER")
        .context("this restarts the API server: give it its own tests/sandbox/run")?;
    let mut cluster = ThreeBrokers::start().await?;
    let groups = Groups::new(&cluster.bootstrap).await?;
    // Killing an operator would hide its leaks, so one is spared, with the same scalers as the pair.
    let (paired, spared) = tokio::try_join!(Fleet::new("paired", &groups), Fleet::new("spared", &groups))?;
    let (mut pair, mut witness) =
        tokio::try_join!(Pair::start(&paired.ns), Operator::start(spared.ns.launch(&[])))?;
    tokio::try_join!(paired.until_ready(), spared.until_ready())?;
    let neighbour = tenant::Neighbour::new(&spared.ns).await?;
    neighbour.scaler.until_ready().await?;
    let before = Usage::at_rest(&witness).await?;

    let run = Run::start(plan)?;
    let faults = async {
        tokio::try_join!(
            kafka_faults::one_broker_at_a_time(&run, &mut cluster, &groups, &spared),
            kubernetes_faults::strike(&run, &mut pair),
            tenant::misbehave(&run, &spared.ns, &neighbour, &witness),
        )
    };
    let during = usage::follow(&witness, faults).await?;
    run.report();
    kafka_faults::all_brokers_away(&run, &mut cluster, &groups, [&paired, &spared]).await?;

    for fleet in [&paired, &spared] {
        fleet.check(&groups).await?;
    }
    witness.ensure_running()?;
    for operator in pair.operators().chain([&witness]) {
        assert_eq!(operator.lines_with("panicked"), [""; 0]);
    }
    usage::check(&witness, before, &during).await?;
    run.check_wakes()
}
