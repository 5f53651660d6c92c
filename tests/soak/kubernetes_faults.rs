//! Faults in the API server, and in the leader of two operators.

use anyhow::{Result, ensure};
use harness::kubernetes::{Launch, Namespace, Operator, Proxy, until};
use tokio::process::Command;
use tokio::time::sleep;

use crate::patiently;
use crate::plan::Run;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Freeze,
    CutOff,
    RestartApiServer,
}

/// Two operators on one Lease, each with its own way to the API server.
pub struct Pair(Vec<(Operator, Proxy)>);

impl Pair {
    pub async fn start(ns: &Namespace) -> Result<Self> {
        let mut pair = Vec::new();
        for identity in ["first", "second"] {
            let proxy = Proxy::to_api_server().await?;
            let launch = ns.launch(&["--lease=cgscaler", "--identity", identity]);
            pair.push((Operator::start(Launch { server: Some(proxy.url.clone()), ..launch }).await?, proxy));
        }
        Ok(Self(pair))
    }

    pub fn operators(&self) -> impl Iterator<Item = &Operator> {
        self.0.iter().map(|(operator, _)| operator)
    }

    /// Waits until exactly one leads. Fails if either has ended by itself.
    async fn leader(&mut self) -> Result<&mut (Operator, Proxy)> {
        let mut only_leader = async || {
            let mut leaders = Vec::new();
            for (index, (operator, _)) in self.0.iter_mut().enumerate() {
                operator.ensure_running()?;
                if operator.metric("cgscaler_leader", &[]).await? == Some(1.0) {
                    leaders.push(index);
                }
            }
            Ok((leaders.len() == 1).then(|| leaders[0]))
        };
        let index = patiently(async || until("one leader", &mut only_leader).await).await?;
        Ok(&mut self.0[index])
    }
}

pub async fn strike(run: &Run, pair: &mut Pair) -> Result<()> {
    use Fault::*;
    let mut rng = run.rng(1);
    let deck = [[Kill, Freeze, CutOff, Freeze, CutOff].repeat(3), vec![RestartApiServer]].concat();
    for fault in run.deal(&[Kill, Freeze, CutOff, RestartApiServer], &deck, rng.fork()) {
        let (leader, proxy) = pair.leader().await?;
        run.note(if let RestartApiServer = fault {
            "Restart the API server".into()
        } else {
            format!("{fault:?} the leader")
        });
        let pause = sleep(run.pause(&mut rng));
        match fault {
            Kill => {
                leader.ensure_running()?;
                leader.kill().await?;
                pause.await;
                leader.restart().await?;
            }
            Freeze => {
                leader.signal("STOP").await?;
                pause.await;
                leader.signal("CONT").await?;
            }
            CutOff => {
                proxy.cut();
                pause.await;
                proxy.mend();
            }
            RestartApiServer => ensure!(
                run.restarting_api_server(Command::new("restart-apiserver").status()).await?.success()
            ),
        }
        // Time to lead, and so to decide, between faults.
        sleep(std::time::Duration::from_secs(1)).await;
    }
    pair.leader().await.map(drop)
}
