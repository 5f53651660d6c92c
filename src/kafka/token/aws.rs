//! Tokens for Amazon MSK: a presigned `kafka-cluster:Connect` URL, in unpadded URL-safe Base64.

use std::time::Duration;

use base64::prelude::*;
use bytes::Bytes;
use http::{Request, Response};
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, ECSCredentialProvider, EMPTY_STRING_SHA256,
    EnvCredentialProvider, PayloadHash, RequestSigner,
};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, Error, ErrorKind, FileRead, HttpSend, OsEnv, ProvideCredentialDyn, SignRequest};
use ring::{digest, hmac};

use super::web::{self, failed};
use crate::kafka::connection::Aws;
use crate::kafka::messages::Token;
use crate::scaling::Problem;

const LIFETIME: Duration = Duration::from_secs(900);

pub async fn token(settings: &Aws) -> Result<Token, Problem> {
    let context = Context::new().with_crypto(Host);
    let credential = match &settings.keys {
        Some(keys) => Credential {
            access_key_id: keys.access_key_id.expose().into(),
            secret_access_key: keys.secret_access_key.expose().into(),
            session_token: keys.session_token.as_ref().map(|token| token.expose().into()),
            expires_in: None,
        },
        None => {
            let context = context.clone().with_env(OsEnv).with_file_read(Host).with_http_send(Host);
            own_identity(&context, &settings.region).await?
        }
    };
    let now = Timestamp::now();
    let url = presign(&context, &credential, &settings.region, now).await;
    let url =
        url.map_err(|_| failed("cannot sign an MSK token: the AWS keys or the region are not valid"))?;
    let left = |end: Timestamp| Duration::from_secs((end.as_second() - now.as_second()).max(0) as u64);
    let lifetime = credential.expires_in.map_or(LIFETIME, left).min(LIFETIME);
    Ok(Token { value: BASE64_URL_SAFE_NO_PAD.encode(url).into(), lifetime, extensions: Default::default() })
}

/// The node's role is left out on purpose: it is shared by every pod there.
async fn own_identity(context: &Context, region: &str) -> Result<Credential, Problem> {
    let irsa = AssumeRoleWithWebIdentityCredentialProvider::new()
        .with_region(context.env_var("AWS_REGION").unwrap_or(region.to_owned()))
        .with_role_session_name("cgscaler".into())
        .with_regional_sts_endpoint();
    let sources: [(_, &dyn ProvideCredentialDyn<Credential = Credential>); 3] = [
        ("the environment", &EnvCredentialProvider::new()),
        ("STS, for the service account's role", &irsa),
        ("the Pod Identity agent", &ECSCredentialProvider::new()),
    ];
    for (name, source) in sources {
        // These errors quote the server's answer, so only their kind is told.
        let cause = match source.provide_credential_dyn(context).await.map_err(|error| error.kind()) {
            Ok(Some(credential)) => return Ok(credential),
            Ok(None) => continue,
            Err(ErrorKind::PermissionDenied | ErrorKind::CredentialInvalid) => "it refused them",
            Err(ErrorKind::ConfigInvalid) => "its settings or its token file are not valid",
            Err(_) => "the request failed",
        };
        return Err(failed(format!("no AWS credentials from {name}: {cause}")));
    }
    Err(failed(
        "the operator has no AWS identity: no keys in its environment, no IRSA role and no Pod Identity",
    ))
}

async fn presign(
    context: &Context,
    credential: &Credential,
    region: &str,
    now: Timestamp,
) -> anyhow::Result<String> {
    let url = format!("https://kafka.{region}.amazonaws.com/?Action=kafka-cluster%3AConnect");
    let (mut request, ()) =
        Request::get(url).extension(PayloadHash::new(EMPTY_STRING_SHA256)?).body(())?.into_parts();
    let signer = RequestSigner::new("kafka-cluster", region).with_time(now);
    signer.sign_request(context, &mut request, Some(credential), Some(LIFETIME)).await?;
    Ok(format!("{}&User-Agent=cgscaler%2F{}", request.uri, env!("CARGO_PKG_VERSION")))
}

/// What reqsign needs of the process.
#[derive(Debug)]
struct Host;

impl FileRead for Host {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        std::fs::read(path).map_err(|error| Error::config_invalid(error.to_string()))
    }
}

impl HttpSend for Host {
    async fn http_send(&self, request: Request<Bytes>) -> reqsign_core::Result<Response<Bytes>> {
        web::send(request, None).await.map_err(Error::unexpected)
    }
}

impl CryptoProvider for Host {
    fn sha256(&self, input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 32]> {
        array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn sha1(&self, _: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        Err(Error::unexpected("SigV4 does not use SHA-1"))
    }

    fn hmac_sha1(&self, _: &[u8], input: &[u8]) -> reqsign_core::Result<[u8; 20]> {
        self.sha1(input)
    }
}

fn array(hash: impl AsRef<[u8]>) -> reqsign_core::Result<[u8; 32]> {
    hash.as_ref().try_into().map_err(|_| Error::unexpected("a hash of the wrong length"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// The signatures are those of AWS's own aws-msk-iam-sasl-signer-python 1.0.2 for the same input.
    #[tokio::test]
    async fn the_url_is_signed_as_by_aws_own_signer() {
        let cases = [
            (None, "4ee45bbfcefe70c6db6f8e4d2c34c01142d5817d0258dc98cd174d27bc240f4f"),
            (
                Some("session/token+with=signs"),
                "4fc3d37d7eeab08006175959d3414fbf202b61eab47cadcc985d8af089163e24",
            ),
        ];
        for (session_token, signature) in cases {
            let credential = Credential {
                access_key_id: "AKIDEXAMPLE".into(),
                secret_access_key: "not-a-real/secret+key".into(),
                session_token: session_token.map(str::to_owned),
                expires_in: None,
            };
            let now = Timestamp::from_second(1_767_323_045).unwrap();
            let url =
                presign(&Context::new().with_crypto(Host), &credential, "eu-west-1", now).await.unwrap();

            let query = url.strip_prefix("https://kafka.eu-west-1.amazonaws.com/?").unwrap();
            let pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
            let mut expected = BTreeMap::from([
                ("Action", "kafka-cluster:Connect"),
                ("User-Agent", concat!("cgscaler/", env!("CARGO_PKG_VERSION"))),
                ("X-Amz-Algorithm", "AWS4-HMAC-SHA256"),
                ("X-Amz-Credential", "AKIDEXAMPLE/20260102/eu-west-1/kafka-cluster/aws4_request"),
                ("X-Amz-Date", "20260102T030405Z"),
                ("X-Amz-Expires", "900"),
                ("X-Amz-Signature", signature),
                ("X-Amz-SignedHeaders", "host"),
            ]);
            expected.extend(session_token.map(|token| ("X-Amz-Security-Token", token)));
            assert_eq!(
                pairs.iter().map(|(name, value)| (&**name, &**value)).collect::<BTreeMap<_, _>>(),
                expected
            );
        }
    }
}
