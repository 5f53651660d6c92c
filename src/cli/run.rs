//! `cgscaler run`.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{Level, info};

use super::logging::{LogFormat, start_logging};
use crate::controller::{self, BrokerPattern, CloudIdentity, ConnectionForm, Settings};

#[derive(clap::Args)]
pub struct Args {
    /// How to write the log
    #[arg(long, env = "CGSCALER_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,

    /// The least grave entries to log
    #[arg(long, env = "CGSCALER_LOG_LEVEL", value_name = "LEVEL", default_value = "info", value_parser = levels())]
    log_level: Level,

    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, env = "CGSCALER_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,

    /// Watch only these namespaces, which needs Roles alone [default: all]
    #[arg(long, env = "CGSCALER_WATCH_NAMESPACES", value_name = "NAMES", value_delimiter = ',', value_parser = namespace)]
    watch_namespaces: Vec<String>,

    /// Run only the scalers that match this label selector
    #[arg(long, env = "CGSCALER_SELECTOR", value_name = "LABELS")]
    selector: Option<String>,

    /// Elect a leader through this Lease. Without it, run only one replica
    #[arg(long, env = "CGSCALER_LEASE", value_name = "NAME")]
    lease: Option<String>,

    /// The Lease's namespace [default: the pod's, or the context's]
    #[arg(long, env = "CGSCALER_LEASE_NAMESPACE", value_name = "NAME", value_parser = namespace)]
    lease_namespace: Option<String>,

    /// This replica's name in the Lease and in events [default: $HOSTNAME]
    #[arg(long, env = "CGSCALER_IDENTITY", value_name = "NAME")]
    identity: Option<String>,

    /// The namespaces whose scalers may use the operator's own cloud identity
    #[arg(long, env = "CGSCALER_CLOUD_IDENTITY_NAMESPACES", value_name = "NAMES", value_delimiter = ',', value_parser = namespace)]
    cloud_identity_namespaces: Vec<String>,

    /// The brokers that it may be shown to, as host:port, where * matches within a DNS label
    #[arg(long, env = "CGSCALER_CLOUD_IDENTITY_BROKERS", value_name = "PATTERNS", value_delimiter = ',')]
    cloud_identity_brokers: Vec<BrokerPattern>,

    /// The ways in which a scaler may say where its brokers are [default: all]
    #[arg(long, env = "CGSCALER_ALLOWED_CONNECTIONS", value_name = "FORMS", value_delimiter = ',')]
    allowed_connections: Vec<ConnectionForm>,

    /// Start one pod of each sleeping target and exit, as after the operator has been removed
    #[arg(long, env = "CGSCALER_WAKE_AND_EXIT")]
    wake_and_exit: bool,
}

fn levels() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new(["error", "warn", "info", "debug"]).try_map(|level| level.parse::<Level>())
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let valid = !name.is_empty() && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    valid.then(|| name.into()).ok_or("a namespace's name has only lower-case letters, digits and '-'")
}

pub fn run(args: Args) -> Result<()> {
    start_logging(args.log_format, args.log_level);
    // The work is nearly all waiting, so a large node should not mean more threads.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(operate(args));
    // Closing a Kafka client can wait on a dead broker, and nothing is lost by leaving it open.
    runtime.shutdown_background();
    outcome
}

async fn operate(args: Args) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let config = kube::Config::infer().await.context("found no cluster to run against; set KUBECONFIG")?;

    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let lease_namespace = args.lease_namespace.unwrap_or_else(|| config.default_namespace.clone());
    let settings = Settings {
        namespaces: BTreeSet::from_iter(args.watch_namespaces).into_iter().collect(),
        selector: given(args.selector),
        lease: given(args.lease).map(|name| (lease_namespace, name)),
        identity: (given(args.identity).or_else(|| given(std::env::var("HOSTNAME").ok())))
            .unwrap_or_else(|| format!("cgscaler-{}", std::process::id())),
        cloud_identity: CloudIdentity {
            namespaces: args.cloud_identity_namespaces,
            brokers: args.cloud_identity_brokers,
        },
        allowed_connections: args.allowed_connections,
    };
    if args.wake_and_exit {
        return tokio::select! {
            outcome = controller::wake_all(config.try_into()?, &settings) => outcome,
            _ = terminate.recv() => anyhow::bail!("stopped before every target was woken"),
            _ = interrupt.recv() => anyhow::bail!("stopped before every target was woken"),
        };
    }
    let listener = (TcpListener::bind(args.listen).await)
        .with_context(|| format!("cannot listen on {}; choose another address with --listen", args.listen))?;
    info!("cgscaler {} serves metrics and probes on {}", env!("CARGO_PKG_VERSION"), listener.local_addr()?);
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        info!("stopping");
    };
    Ok(controller::run(config.try_into()?, settings, listener, stop).await?)
}
