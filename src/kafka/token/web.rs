//! One HTTP request. It heeds `HTTPS_PROXY` and `NO_PROXY`, follows no redirect, and no error quotes the server.

use std::error::Error;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::scaling::{Problem, Reason};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BODY: usize = 1 << 20;
const BAD_BODY: &str = "gave an answer that breaks off or is over 1 MiB";

pub fn failed(message: impl Into<String>) -> Problem {
    Problem::new(Reason::AuthenticationFailed, message)
}

/// `ca` is PEM, in place of the public roots. An error completes the sentence "the server …".
pub async fn send(request: Request<Bytes>, ca: Option<&str>) -> Result<Response<Bytes>, &'static str> {
    let is_https = request.uri().scheme_str() == Some("https");
    let tls = tls_config(ca, is_https)?;
    let client = reqwest::Client::builder().tls_backend_preconfigured(tls);
    // A proxy could read the secret in any other request.
    let client = if is_https { client } else { client.no_proxy() };
    let client = client.redirect(reqwest::redirect::Policy::none()).build().map_err(|e| cause(&e))?;
    let request = reqwest::Request::try_from(request).map_err(|_| "has a URL that is not valid")?;
    let exchange = async {
        let mut answer = client.execute(request).await.map_err(|e| cause(&e))?;
        let mut body = Vec::new();
        while let Some(chunk) = answer.chunk().await.map_err(|_| BAD_BODY)? {
            if body.len() + chunk.len() > MAX_BODY {
                return Err(BAD_BODY);
            }
            body.extend(chunk);
        }
        let mut response = Response::new(Bytes::from(body));
        (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
        Ok(response)
    };
    tokio::time::timeout(TIMEOUT, exchange).await.unwrap_or(Err("does not answer"))
}

fn tls_config(ca: Option<&str>, needed: bool) -> Result<ClientConfig, &'static str> {
    const NO_ROOTS: &str = "cannot be verified: the public root certificates cannot be loaded";
    const BAD_CA: &str = "cannot be verified: its CA is not a PEM certificate";
    #[allow(deprecated, reason = "it takes the same ring provider as kube does")]
    let builder = ClientConfig::builder();
    let mut roots = RootCertStore::empty();
    if needed {
        let Some(ca) = ca else {
            return Ok(builder.with_platform_verifier().map_err(|_| NO_ROOTS)?.with_no_client_auth());
        };
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca.as_bytes()).flatten());
        if roots.is_empty() {
            return Err(BAD_CA);
        }
    }
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

fn cause(error: &(dyn Error + 'static)) -> &'static str {
    use rustls::CertificateError::UnknownIssuer;
    match error.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(UnknownIssuer)) => {
            return "has a certificate from an unknown CA";
        }
        Some(rustls::Error::InvalidCertificate(_)) => {
            return "has a certificate that has expired or is not for it";
        }
        Some(_) => return "failed the TLS handshake",
        None if error.to_string() == "dns error" => return "has a host name that does not resolve",
        None => {}
    }
    // An I/O error's `source` skips the error that it wraps.
    let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    wrapped.map(|inner| inner as &dyn Error).or(error.source()).map_or("cannot be reached", cause)
}
