//! The HTTP endpoints: metrics and probes. None of them depends on Kafka.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use super::metrics::Metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Set once this replica has listed its scalers, or has found that another leads.
#[derive(Clone, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>, ready: Readiness) -> std::io::Result<()> {
    let mut registry = Registry::default();
    registry.register_collector(Box::new(metrics));
    let registry = Arc::new(registry);

    // Many scalers make megabytes of text, which must not hold up a decision.
    let scrape = move || async move {
        let text = tokio::task::spawn_blocking(move || {
            let mut text = String::new();
            encode(&mut text, &registry).map(|()| text)
        });
        match text.await {
            Ok(Ok(text)) => Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text)),
            _ => Err(StatusCode::INTERNAL_SERVER_ERROR),
        }
    };
    let readyz = move || async move {
        match ready.0.load(Ordering::Relaxed) {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the API server\n"),
        }
    };
    let routes = Router::new()
        .route("/metrics", get(scrape))
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(readyz));
    axum::serve(listener, routes).await
}
