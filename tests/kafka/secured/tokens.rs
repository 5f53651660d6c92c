//! OAUTHBEARER, with tokens from an OAuth endpoint or signed for Amazon MSK.

use std::time::Duration;

use anyhow::Result;
use base64::prelude::*;
use cgscaler::clock::now;
use cgscaler::kafka::{Aws, AwsKeys, OAuth, Sasl};
use cgscaler::scaling::Reason::AuthenticationFailed;
use futures::future::try_join_all;
use harness::kubernetes::PATIENCE;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::Secured;
use super::endpoint::{Request, serve};
use crate::readers::pool_with;
use crate::watched::{Watched, discovered};

pub const CLIENT_SECRET: &str = "client s3cret+:";
const LIFETIME: Duration = Duration::from_secs(20);

/// Issues the unsigned JWTs that Kafka's own validator takes, with the scopes that were asked for.
pub fn issue(request: Request) -> (u16, String) {
    if request.authorization != format!("Basic {}", BASE64_STANDARD.encode("scaler:client+s3cret%2B%3A")) {
        return (401, json!({"error": "invalid_client", "error_description": "a remote s3cret"}).to_string());
    }
    granted(&request)
}

fn granted(request: &Request) -> (u16, String) {
    assert_eq!(request.field("grant_type"), "client_credentials");
    let scopes: Vec<_> = request.field("scope").split(' ').map(str::to_owned).collect();
    let claims = json!({"sub": "reader", "scope": scopes, "exp": (now() + LIFETIME).as_secs_f64()});
    let [header, claims] =
        [json!({"alg": "none"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    (
        200,
        json!({"access_token": format!("{header}.{claims}."), "expires_in": LIFETIME.as_secs()}).to_string(),
    )
}

fn oauth(secured: &Secured, token_url: String) -> OAuth {
    OAuth {
        token_url,
        client_id: "scaler".into(),
        client_secret: CLIENT_SECRET.into(),
        scopes: vec!["kafka".into(), "describe".into()],
        extensions: Default::default(),
        ca: Some(secured.file("ca.crt")),
    }
}

/// The presigned URLs that the recording listener has been given as tokens.
pub fn msk_urls(secured: &Secured) -> Vec<String> {
    let decode =
        |line: &str| String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(line.split(' ').next()?).ok()?).ok();
    secured.file("logins").lines().filter_map(decode).collect()
}

#[tokio::test]
async fn oauth_tokens_are_renewed_so_that_reading_outlives_them() -> Result<()> {
    let secured = Secured::get().await;
    let settings = oauth(secured, serve(Some(secured), issue)?);
    let watched = secured.watch(secured.connection("SASL", Some(Sasl::OAuth(settings))));
    let first = watched.whole().await?;
    watched.until(|seen| seen.commits_at > first.at + LIFETIME * 3 / 2).await.map(drop)
}

#[tokio::test]
async fn an_endpoint_that_wants_the_client_in_the_form_gets_it_there() -> Result<()> {
    let secured = Secured::get().await;
    let url = serve(None, |request| {
        match [request.field("client_id"), request.field("client_secret")] == ["scaler", CLIENT_SECRET] {
            true => granted(&request),
            false => (400, String::new()),
        }
    })?;
    secured.reads(secured.connection("SASL", Some(Sasl::OAuth(oauth(secured, url))))).await
}

#[tokio::test]
async fn a_token_is_fetched_through_the_https_proxy() -> Result<()> {
    let (secured, folder) = (Secured::get().await, tempfile::tempdir()?);
    let (url, proxy) = (serve(Some(secured), issue)?, TcpListener::bind("127.0.0.1:0").await?);
    let endpoint = url.split('/').nth(2).unwrap_or_default().to_owned();
    let pool =
        pool_with(&folder, &format!("HTTPS_PROXY=http://{} NO_PROXY= no_proxy=", proxy.local_addr()?))?;
    let connection = secured.connection("SASL", Some(Sasl::OAuth(oauth(secured, url))));
    let watched = Watched::through(&pool, connection, &secured.group, discovered(&[]));

    let (mut client, mut head) = (timeout(PATIENCE, proxy.accept()).await??.0, Vec::new());
    while !head.ends_with(b"\r\n\r\n") {
        head.push(client.read_u8().await?);
    }
    assert!(head.starts_with(format!("CONNECT {endpoint} ").as_bytes()));
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let mut server = TcpStream::connect(endpoint).await?;
    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
    watched.whole().await.map(drop)
}

#[tokio::test]
async fn sasl_extensions_reach_the_broker() -> Result<()> {
    let secured = Secured::get().await;
    let extensions = [("logicalCluster".into(), "lkc-1".into())].into();
    let settings = OAuth { extensions, ..oauth(secured, serve(None, issue)?) };
    secured.reads(secured.connection("RECORDING", Some(Sasl::OAuth(settings)))).await?;
    assert!(secured.file("logins").contains("logicalCluster=lkc-1"));
    Ok(())
}

#[tokio::test]
async fn a_failure_to_get_a_token_is_named_without_the_endpoints_words() -> Result<()> {
    let secured = Secured::get().await;
    let good = oauth(secured, serve(Some(secured), issue)?);
    let answering =
        |status, body: String| anyhow::Ok(oauth(secured, serve(None, move |_| (status, body.clone()))?));
    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    let cases = [
        (
            OAuth { client_secret: "wrong-s3cret".into(), ..good.clone() },
            "answered HTTP 401 (invalid_client)",
        ),
        (OAuth { scopes: vec!["kafka".into()], ..good.clone() }, "the brokers refused the OAUTHBEARER token"),
        (OAuth { ca: Some(secured.file("other-ca.crt")), ..good.clone() }, "unknown CA"),
        (OAuth { ca: None, ..good.clone() }, "unknown CA"),
        (OAuth { token_url: "http://no..such.invalid/".into(), ..good.clone() }, "does not resolve"),
        (OAuth { extensions: [("not a name".into(), "x".into())].into(), ..good }, "SASL forbids"),
        (answering(500, json!({"error": "s3cret"}).to_string())?, "answered HTTP 500"),
        (answering(200, "<html>s3cret</html>".into())?, "gave no access_token"),
        (answering(302, String::new())?, "answered HTTP 302"),
        (answering(200, "[".repeat(500_000))?, "gave no access_token"),
        (
            answering(200, json!({"access_token": "s3cret\u{0}", "expires_in": 1e300}).to_string())?,
            "gave no access_token",
        ),
        (oauth(secured, format!("http://{}/token", silent.local_addr()?)), "does not answer"),
        (answering(200, "s3cret".repeat(200_000))?, "over 1 MiB"),
    ];
    let refused = cases.map(|(settings, cause)| {
        secured.refuses(secured.connection("SASL", Some(Sasl::OAuth(settings))), AuthenticationFailed, cause)
    });
    try_join_all(refused).await.map(drop)
}

#[tokio::test]
async fn an_msk_token_reaches_the_broker_as_a_presigned_url() -> Result<()> {
    let secured = Secured::get().await;
    let keys = AwsKeys {
        access_key_id: "AKIDSTATIC".into(),
        secret_access_key: "aws-s3cret".into(),
        session_token: None,
    };
    let aws = Aws { region: "eu-west-1".into(), keys: Some(keys) };
    secured.reads(secured.connection("RECORDING", Some(Sasl::AwsMskIam(aws)))).await?;
    let url =
        msk_urls(secured).into_iter().find(|url| url.contains("X-Amz-Credential=AKIDSTATIC%2F")).unwrap();
    assert!(
        url.starts_with("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect&"),
        "{url}"
    );
    assert!(!url.contains("s3cret"));
    Ok(())
}
