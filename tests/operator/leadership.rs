//! Two replicas and one Lease. Each test prints its takeover time; `--show-output` shows it.

use std::time::{Duration, Instant};

use anyhow::Result;
use harness::kubernetes::{Launch, Operator, Proxy, Scaler, Workload, merged, until};
use serde_json::json;

use crate::world::{A_WHILE, World, one_per_partition};

struct Pair {
    leader: Operator,
    standby: Operator,
    /// The leader's way to the API server.
    proxy: Proxy,
    worker: Workload,
    scaler: Scaler,
    world: World,
}

async fn leads(operator: &Operator) -> Result<bool> {
    Ok(operator.metric("cgscaler_leader", &[]).await? == Some(1.0))
}

impl Pair {
    /// The leader has taken the target to 2 replicas, one for each partition.
    async fn new(name: &str) -> Result<Self> {
        let (world, proxy) = (World::new(name, 2, 0).await?, Proxy::to_api_server().await?);
        let launch = |identity| world.ns.launch(&["--lease=cgscaler", "--identity", identity]);
        let leader = Operator::start(Launch { server: Some(proxy.url.clone()), ..launch("first") }).await?;
        let standby = Operator::start(launch("second")).await?;
        let (worker, scaler) =
            world.scaled(1, merged(one_per_partition(), json!({"maxReplicas": 8}))).await?;
        scaler.until_status("2 replicas", |status| status["currentReplicas"] == 2).await?;
        assert!(leads(&leader).await? && !leads(&standby).await?);
        assert_eq!(standby.lines_with("/worker"), [""; 0]);
        Ok(Self { leader, standby, proxy, worker, scaler, world })
    }

    /// Waits until the standby runs the scaler, and shows that it scales.
    async fn until_taken_over(&self, since: Instant) -> Result<()> {
        self.standby.until_logged("/worker").await?;
        println!("takeover: {:.1?}", since.elapsed());
        self.scaler.change(json!({"maxReplicas": 3})).await?;
        self.world.kafka.grow_topic(&self.world.topic, 5).await?;
        self.worker.until_replicas(3).await
    }

    /// The old leader comes back believing that `maxReplicas` is 8, and must not act on it.
    async fn until_the_old_leader_stands_by(&self) -> Result<()> {
        self.leader.until_logged("standing by: second leads").await?;
        self.standby.keeps(&self.worker, 3, A_WHILE).await?;
        assert_eq!(self.worker.counts().await?, [1, 2, 3]);
        assert_eq!(self.leader.metric("cgscaler_scalers", &[]).await?, Some(0.0));
        assert_eq!(self.leader.get("/readyz").await?.0, 200);
        Ok(())
    }
}

#[tokio::test]
async fn a_leader_that_stops_hands_the_lease_over() -> Result<()> {
    let mut pair = Pair::new("handover").await?;
    let lease = async || pair.world.ns.api("coordination.k8s.io/v1", "Lease").get("cgscaler").await;
    assert_eq!(lease().await?.data["spec"]["holderIdentity"], "first");

    let stopped = Instant::now();
    pair.leader.stop().await?;
    assert_ne!(lease().await?.data["spec"]["holderIdentity"], "first");
    pair.until_taken_over(stopped).await
}

#[tokio::test]
async fn the_standby_takes_over_from_a_leader_that_is_killed() -> Result<()> {
    let mut pair = Pair::new("killed").await?;
    pair.leader.kill().await?;
    pair.until_taken_over(Instant::now()).await
}

#[tokio::test]
async fn a_leader_that_was_frozen_writes_nothing_when_it_thaws() -> Result<()> {
    let pair = Pair::new("frozen").await?;
    pair.leader.signal("STOP").await?;
    pair.until_taken_over(Instant::now()).await?;
    pair.leader.signal("CONT").await?;
    pair.until_the_old_leader_stands_by().await
}

#[tokio::test]
async fn a_leader_that_is_cut_off_stops_before_the_standby_starts() -> Result<()> {
    let pair = Pair::new("severed").await?;
    pair.proxy.cut();
    let cut = Instant::now();
    until("the standby to lead", async || {
        let standby_leads = leads(&pair.standby).await?;
        assert!(!(standby_leads && leads(&pair.leader).await?), "both lead");
        Ok(standby_leads.then_some(()))
    })
    .await?;
    pair.until_taken_over(cut).await?;
    assert_eq!(pair.leader.get("/healthz").await?.0, 200);
    pair.proxy.mend();
    pair.until_the_old_leader_stands_by().await
}

#[tokio::test]
async fn a_lone_leader_that_loses_the_api_server_for_a_while_carries_on() -> Result<()> {
    let mut pair = Pair::new("outage").await?;
    pair.standby.kill().await?;
    pair.proxy.cut();
    until("its mandate to end", async || Ok((!leads(&pair.leader).await?).then_some(()))).await?;
    pair.world.kafka.grow_topic(&pair.world.topic, 4).await?;
    tokio::time::sleep(Duration::from_secs(3)).await;

    pair.proxy.mend();
    pair.worker.until_replicas(4).await?;
    assert_eq!(pair.leader.lines_with("leading as").len(), 1);
    Ok(())
}

#[tokio::test]
async fn two_replicas_with_one_name_do_not_both_lead() -> Result<()> {
    let pair = Pair::new("namesake").await?;
    let twin = pair.world.ns.operator_with(&["--lease=cgscaler", "--identity=first"]).await?;
    twin.until_logged("standing by: first leads").await?;
    assert!(leads(&pair.leader).await? && !leads(&twin).await?);
    Ok(())
}
