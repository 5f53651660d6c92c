//! The operator: it connects scalers, their targets and Kafka to [`crate::scaling::decide`].
//!
//! The elected replica watches each [`scope`], and [`dispatch`] runs one task for each [`scaler`] in it. Each
//! module uses only those that come before it here:
//!
//! - [`api_server`]: calls, watches, events and the election.
//! - [`connections`]: from a spec and its Secrets to readings of Kafka.
//! - [`targets`]: the workloads, and who else scales them.
//! - [`reporting`]: the status, the log and metrics.

mod api_server;
mod connections;
mod dispatch;
mod reporting;
mod scaler;
mod scope;
mod targets;
mod text;
mod uninstall;

use std::sync::Arc;
use std::time::Duration;

use kube::{Api, Client};
use tokio::net::TcpListener;

use self::api_server::{ApiServer, Election, Mandate};
pub use self::connections::{BrokerPattern, CloudIdentity, ConnectionForm};
use self::connections::{Clients, Connections};
use self::reporting::{Metrics, Readiness, serve};
pub use self::scope::Settings;
use self::scope::Shared;
pub use self::uninstall::wake_all;
use crate::kafka::Pool;

/// How long scalers get to store what they have learned as the operator stops. The next leader waits for this.
const WIND_DOWN: Duration = Duration::from_secs(3);

/// Runs until `stop` completes, and then hands the Lease back.
pub async fn run(
    client: Client,
    settings: Settings,
    listener: TcpListener,
    stop: impl Future<Output = ()>,
) -> std::io::Result<()> {
    let (mandate, readiness, pool) = (Mandate::default(), Readiness::default(), Arc::new(Pool::new()));
    let metrics = Arc::new(Metrics::new(mandate.clone(), pool.clone()));
    let mut election = settings.lease.as_ref().map(|(namespace, name)| {
        let leases = Api::namespaced(client.clone(), namespace);
        Election::new(leases, name.clone(), settings.identity.clone(), mandate.clone())
    });
    let serving = serve(listener, metrics.clone(), readiness.clone());
    let clients = Arc::new(Clients::new(pool, settings.cloud_identity.clone()));
    let (sharers, stopping) = Default::default();
    let shared = Arc::new(Shared { settings, clients, metrics, sharers, stopping });
    let work = async {
        let term = || lead(&client, &mandate, &shared, &readiness);
        let Some(election) = &mut election else {
            mandate.assume();
            term().await;
        };
        loop {
            election.win(|| readiness.set()).await;
            tokio::select! {
                () = election.hold() => {}
                never = term() => never,
            }
        }
    };
    let wound_down = async {
        stop.await;
        shared.stopping.send_replace(true);
        let _ = tokio::time::timeout(WIND_DOWN, shared.stopping.closed()).await;
    };
    let outcome = tokio::select! {
        () = wound_down => Ok(()),
        failed = serving => failed,
        never = work => never,
    };
    if let Some(election) = &mut election {
        election.resign().await;
    }
    outcome
}

/// One term. It starts from fresh lists, so it sees all that the last leader wrote; dropping it ends it.
async fn lead(client: &Client, mandate: &Mandate, shared: &Arc<Shared>, readiness: &Readiness) -> ! {
    let settings = &shared.settings;
    let (api, _term) = ApiServer::begin_term(client.clone(), mandate.clone(), &settings.identity);
    let connections = Connections::new(&api, &shared.clients, &settings.allowed_connections);
    let start = |namespace| dispatch::start(&api, shared, connections.in_scope(namespace), namespace);
    let scopes: Vec<_> = settings.scopes().into_iter().map(start).collect();
    futures::future::select_all(scopes.iter().map(|scope| Box::pin(scope.synced()))).await;
    readiness.set();
    std::future::pending().await
}
