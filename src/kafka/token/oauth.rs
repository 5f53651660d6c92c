//! OAuth's client credentials grant (RFC 6749, section 4.4).

use std::time::Duration;

use base64::prelude::*;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{Request, StatusCode, Uri};
use serde_json::Value;

use super::web::{self, failed};
use crate::kafka::connection::OAuth;
use crate::kafka::messages::Token;
use crate::scaling::Problem;

/// For a token whose life nothing states.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(300);
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// The RFC's own words are all of an answer that a message may repeat.
const ERRORS: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

pub async fn token(settings: &OAuth) -> Result<Token, Problem> {
    let url: Uri = settings.token_url.parse().map_err(|_| failed("the OAuth token URL is not valid"))?;
    let endpoint =
        |what: &str| failed(format!("the token endpoint at {} {what}", url.host().unwrap_or_default()));
    let ask = async |in_header| {
        let request =
            request(settings, &url, in_header).map_err(|_| endpoint("has a URL that is not valid"))?;
        let response = web::send(request, settings.ca.as_deref()).await.map_err(endpoint)?;
        Ok::<_, Problem>((
            response.status(),
            serde_json::from_slice::<Value>(response.body()).unwrap_or_default(),
        ))
    };
    let (mut status, mut answer) = ask(true).await?;
    // Servers must take the client's credentials in the header, but some take them only in the form.
    if matches!(status, StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED)
        && let (StatusCode::OK, second) = ask(false).await?
    {
        (status, answer) = (StatusCode::OK, second);
    }
    if !status.is_success() {
        let error = ERRORS.iter().find(|&&error| answer["error"] == error);
        let error = error.map(|error| format!(" ({error})")).unwrap_or_default();
        return Err(endpoint(&format!("answered HTTP {}{error}", status.as_u16())));
    }
    let value = answer["access_token"].as_str().filter(|value| !value.is_empty() && !value.contains('\0'));
    let value = value.ok_or_else(|| endpoint("gave no access_token"))?;
    let lifetime = lifetime(value, &answer["expires_in"]);
    Ok(Token { value: value.into(), lifetime, extensions: settings.extensions.clone() })
}

fn request(settings: &OAuth, url: &Uri, in_header: bool) -> http::Result<Request<Bytes>> {
    let mut request = Request::post(url)
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .header(ACCEPT, "application/json");
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.append_pair("grant_type", "client_credentials");
    if !settings.scopes.is_empty() {
        form.append_pair("scope", &settings.scopes.join(" "));
    }
    let (id, secret) = (settings.client_id.expose(), settings.client_secret.expose());
    if in_header {
        let encoded =
            [id, secret].map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
        request =
            request.header(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(encoded.join(":"))));
    } else {
        form.append_pair("client_id", id).append_pair("client_secret", secret);
    }
    request.body(form.finish().into())
}

/// `expires_in` is optional, and some servers write it as a string. A JWT carries its own expiry.
fn lifetime(token: &str, expires_in: &Value) -> Duration {
    let from_claims = || {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        Some(
            serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?
                - crate::clock::now().as_secs_f64(),
        )
    };
    let seconds = expires_in.as_f64().or_else(|| expires_in.as_str()?.parse().ok()).or_else(from_claims);
    let lifetime = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    lifetime.filter(|lifetime| !lifetime.is_zero()).unwrap_or(ASSUMED_LIFETIME).min(LONGEST_LIFETIME)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_lives_as_long_as_the_answer_or_its_claims_say() {
        let claims = json!({"exp": crate::clock::now().as_secs_f64() + 3600.0}).to_string();
        let jwt = format!("header.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(claims));
        assert_eq!(lifetime(&jwt, &json!(60)).as_secs(), 60);
        assert_eq!(lifetime("opaque", &json!("90")).as_secs(), 90);
        assert!((3000..=3600).contains(&lifetime(&jwt, &Value::Null).as_secs()));
        assert_eq!(lifetime("opaque", &json!(-1)), ASSUMED_LIFETIME);
        assert_eq!(lifetime("opaque", &json!(1e15)), LONGEST_LIFETIME);
    }
}
