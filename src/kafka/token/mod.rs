//! Keeps a client supplied with OAUTHBEARER tokens.
//!
//! They are fetched here and not by librdkafka, whose errors quote the endpoint's answer.

mod aws;
mod oauth;
mod web;

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use self::web::failed;
use super::client::Client;
use super::connection::Sasl;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// Returns at once for a mechanism without tokens, and otherwise never.
pub async fn keep_fresh(client: &Client, sasl: Option<Sasl>) {
    let backoff = ExponentialBuilder::new().with_min_delay(FIRST_RETRY).with_max_delay(LONGEST_RETRY);
    let mut retries = backoff.without_max_times().build();
    loop {
        let token = match &sasl {
            Some(Sasl::OAuth(settings)) => oauth::token(settings).await,
            Some(Sasl::AwsMskIam(settings)) => aws::token(settings).await,
            _ => return,
        };
        let lifetime = token.and_then(|token| {
            let refusal = "the token has expired, or an extension has a name or value that SASL forbids";
            client.set_token(&token).map(|()| token.lifetime).map_err(|_| failed(refusal))
        });
        // The previous token stays in use for the other half of its life, while this is tried again.
        let wait = match &lifetime {
            Ok(lifetime) => {
                retries = backoff.without_max_times().build();
                FIRST_RETRY.max(*lifetime / 2)
            }
            Err(_) => retries.next().unwrap_or(LONGEST_RETRY),
        };
        client.faults().set_token_problem(lifetime.err());
        tokio::time::sleep(wait).await;
    }
}
