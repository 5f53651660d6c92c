//! From a spec's references to Secrets to the values that a Kafka client needs.

use super::secrets::Contents;
use crate::api::{self, Kafka, Mechanism, SecretKey};
use crate::kafka::{Aws, AwsKeys, Connection, Identity, Kerberos, Keytab, Login, OAuth, Sasl, Secret, Tls};
use crate::scaling::{Problem, Reason};

/// Every Secret that `kafka` names, once. The chart's admission policy checks the same fields.
pub fn secret_names(kafka: &Kafka) -> Vec<&str> {
    let tls = kafka.tls.iter().flat_map(|it| [&it.ca, &it.certificate, &it.key, &it.key_password]);
    let login = kafka.sasl.iter().flat_map(|it| [&it.username_from, &it.password]);
    let aws = kafka.sasl.iter().flat_map(|it| &it.aws);
    let aws = aws.flat_map(|it| [&it.access_key_id, &it.secret_access_key, &it.session_token]);
    let oauth = kafka.sasl.iter().flat_map(|it| &it.oauth);
    let oauth = oauth.flat_map(|it| [it.client_id_from.as_ref(), Some(&it.client_secret), it.ca.as_ref()]);
    let keytab = kafka.sasl.iter().flat_map(|it| &it.kerberos).map(|it| &it.keytab);
    let references = tls.chain(login).chain(aws).flatten().chain(oauth.flatten()).chain(keytab);
    let mut names: Vec<_> = references.map(|reference| reference.name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// `secrets` holds each of [`secret_names`] with its contents.
pub fn resolve(kafka: &Kafka, secrets: &[(&str, &Contents)]) -> Result<Connection, Problem> {
    let values = Values { secrets, trims_spaces: kafka.trim_spaces };
    Ok(Connection {
        bootstrap_servers: kafka.bootstrap_servers.clone(),
        tls: kafka.tls.as_ref().map(|tls| values.tls(tls)).transpose()?,
        sasl: kafka.sasl.as_ref().map(|sasl| values.sasl(sasl)).transpose()?,
    })
}

struct Values<'a> {
    secrets: &'a [(&'a str, &'a Contents)],
    trims_spaces: bool,
}

impl Values<'_> {
    fn tls(&self, tls: &api::Tls) -> Result<Tls, Problem> {
        let identity = match (&tls.certificate, &tls.key) {
            (None, None) => None,
            (certificate, key) => Some(Identity {
                certificate: self.required("tls.certificate", certificate, &["tls.crt", "user.crt"])?,
                key: self.required("tls.key", key, &["tls.key", "user.key"])?.into(),
                key_password: self
                    .optional("tls.keyPassword", &tls.key_password, &["password"])?
                    .map(Secret::from),
            }),
        };
        Ok(Tls {
            ca: self.optional("tls.ca", &tls.ca, &["ca.crt"])?,
            with_public_roots: tls.public_roots,
            identity,
        })
    }

    fn sasl(&self, sasl: &api::Sasl) -> Result<Sasl, Problem> {
        Ok(match sasl.mechanism {
            Mechanism::Plain => Sasl::Plain(self.login(sasl)?),
            Mechanism::ScramSha256 => Sasl::ScramSha256(self.login(sasl)?),
            Mechanism::ScramSha512 => Sasl::ScramSha512(self.login(sasl)?),
            Mechanism::OAuthBearer => {
                Sasl::OAuth(self.oauth(sasl.oauth.as_ref().ok_or_else(|| absent("sasl.oauth"))?)?)
            }
            Mechanism::Gssapi => {
                Sasl::Gssapi(self.kerberos(sasl.kerberos.as_ref().ok_or_else(|| absent("sasl.kerberos"))?)?)
            }
            Mechanism::AwsMskIam => {
                Sasl::AwsMskIam(self.aws(sasl.aws.as_ref().ok_or_else(|| absent("sasl.aws"))?)?)
            }
        })
    }

    fn login(&self, sasl: &api::Sasl) -> Result<Login, Problem> {
        let stored = || self.required("sasl.usernameFrom", &sasl.username_from, &["username"]);
        Ok(Login {
            username: sasl.username.clone().map_or_else(stored, Ok)?.into(),
            password: self.required("sasl.password", &sasl.password, &["password"])?.into(),
        })
    }

    fn oauth(&self, oauth: &api::OAuth) -> Result<OAuth, Problem> {
        let stored = || self.required("sasl.oauth.clientIdFrom", &oauth.client_id_from, &["clientId"]);
        Ok(OAuth {
            token_url: oauth.token_url.clone(),
            client_id: oauth.client_id.clone().map_or_else(stored, Ok)?.into(),
            client_secret: self
                .value("sasl.oauth.clientSecret", &oauth.client_secret, &["clientSecret"])?
                .into(),
            scopes: oauth.scopes.clone(),
            extensions: oauth.extensions.clone(),
            ca: self.optional("sasl.oauth.ca", &oauth.ca, &["ca.crt"])?,
        })
    }

    fn aws(&self, aws: &api::Aws) -> Result<Aws, Problem> {
        let keys = aws.access_key_id.as_ref().map(|id| {
            let (secret, token) = (&aws.secret_access_key, &aws.session_token);
            Ok(AwsKeys {
                access_key_id: self.value("sasl.aws.accessKeyId", id, &["accessKeyId"])?.into(),
                secret_access_key: self
                    .required("sasl.aws.secretAccessKey", secret, &["secretAccessKey"])?
                    .into(),
                session_token: self
                    .optional("sasl.aws.sessionToken", token, &["sessionToken"])?
                    .map(Secret::from),
            })
        });
        Ok(Aws { region: aws.region.clone(), keys: keys.transpose()? })
    }

    fn kerberos(&self, declared: &api::Kerberos) -> Result<Kerberos, Problem> {
        let (_, keytab) = self.bytes("sasl.kerberos.keytab", &declared.keytab, &["keytab"])?;
        let kerberos = Kerberos {
            principal: declared.principal.clone(),
            keytab: Some(Keytab(keytab.into())),
            service_name: declared.service_name.clone(),
            realm: declared.broker_realm.clone(),
            kdcs: declared.kdcs.clone(),
        };
        kerberos.check().map(|()| kerberos)
    }

    fn required(
        &self,
        field: &str,
        reference: &Option<SecretKey>,
        usual: &[&str],
    ) -> Result<String, Problem> {
        self.optional(field, reference, usual)?.ok_or_else(|| absent(field))
    }

    fn optional(
        &self,
        field: &str,
        reference: &Option<SecretKey>,
        usual: &[&str],
    ) -> Result<Option<String>, Problem> {
        reference.as_ref().map(|reference| self.value(field, reference, usual)).transpose()
    }

    /// The named key, or else the first of the `usual` ones that the Secret has, with its value.
    fn bytes(&self, field: &str, reference: &SecretKey, usual: &[&str]) -> Result<(&str, &[u8]), Problem> {
        let SecretKey { name, key } = reference;
        let (_, contents) = (self.secrets.iter().find(|(known, _)| known == name))
            .ok_or_else(|| unusable(field, &format!("Secret {name} was not read")))?;
        let data = contents.as_ref().map_err(|why| unusable(field, why))?;
        let keys = key.as_deref().map_or(usual.to_vec(), |key| vec![key]);
        let (key, bytes) = (keys.iter().find_map(|&key| data.get_key_value(key)))
            .ok_or_else(|| unusable(field, &format!("Secret {name} has no key {}", keys.join(" or "))))?;
        Ok((key, &bytes.0))
    }

    fn value(&self, field: &str, reference: &SecretKey, usual: &[&str]) -> Result<String, Problem> {
        let (key, bytes) = self.bytes(field, reference, usual)?;
        let not = |what| unusable(field, &format!("key {key} of Secret {} is {what}", reference.name));
        // librdkafka takes C strings, which a NUL would cut short.
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| not("not UTF-8 text; certificates and keys must be PEM"))?;
        // What `echo` and editors add to a file. Spaces may be part of a password.
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        match if self.trims_spaces { text.trim() } else { text } {
            "" => Err(not("empty")),
            text => Ok(text.into()),
        }
    }
}

fn unusable(field: &str, why: &str) -> Problem {
    Problem::new(Reason::SecretUnusable, format!("kafka.{field}: {why}"))
}

fn absent(field: &str) -> Problem {
    Problem::new(Reason::InvalidSpec, format!("spec.kafka.{field} is missing"))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use serde_json::{Value, json};

    use super::*;

    /// Every Secret that the spec names holds `values`.
    fn resolved(mut kafka: Value, values: &[(&str, &[u8])]) -> Result<Connection, String> {
        kafka["bootstrapServers"] = json!(["kafka:9093"]);
        let kafka: Kafka = serde_json::from_value(kafka).unwrap();
        let contents =
            Ok(values.iter().map(|(key, bytes)| (key.to_string(), ByteString(bytes.to_vec()))).collect());
        let secrets: Vec<_> = secret_names(&kafka).into_iter().map(|name| (name, &contents)).collect();
        resolve(&kafka, &secrets).map_err(|problem| problem.message)
    }

    fn with_password(bytes: &[u8]) -> Result<Connection, String> {
        let sasl = json!({"mechanism": "PLAIN", "username": "app", "password": {"name": "login"}});
        resolved(json!({"sasl": sasl}), &[("password", bytes)])
    }

    #[test]
    fn a_value_saved_by_an_editor_reads_like_a_clean_one() {
        let clean = with_password(b"two words ").unwrap();
        for saved in ["two words \n", "two words \r\n", "\u{feff}two words \n\n"] {
            assert_eq!(with_password(saved.as_bytes()).unwrap(), clean);
        }
        assert_ne!(with_password(b"two words").unwrap(), clean);
    }

    #[test]
    fn spaces_are_trimmed_on_request() {
        let sasl = json!({"mechanism": "PLAIN", "username": "app", "password": {"name": "login"}});
        let trimmed = resolved(json!({"sasl": sasl, "trimSpaces": true}), &[("password", b" two words\t\n")]);
        assert_eq!(trimmed.unwrap(), with_password(b"two words").unwrap());
    }

    #[test]
    fn a_value_that_cannot_be_used_is_named_and_not_shown() {
        assert_eq!(
            with_password(b"\n").unwrap_err(),
            "kafka.sasl.password: key password of Secret login is empty"
        );
        for binary in [&b"hunter\xff"[..], b"h\0u\0"] {
            assert!(
                with_password(binary)
                    .unwrap_err()
                    .ends_with("is not UTF-8 text; certificates and keys must be PEM")
            );
        }
    }

    #[test]
    fn the_secrets_of_strimzi_and_cert_manager_need_no_key_names() {
        let tls = json!({"tls": {"ca": {"name": "a"}, "certificate": {"name": "b"}, "key": {"name": "c"}}});
        let with = |certificate, key| {
            resolved(tls.clone(), &[("ca.crt", b"ca"), (certificate, b"crt"), (key, b"key")])
        };
        assert_eq!(with("user.crt", "user.key").unwrap(), with("tls.crt", "tls.key").unwrap());
        assert_eq!(
            with("tls.crt", "other").unwrap_err(),
            "kafka.tls.key: Secret c has no key tls.key or user.key"
        );
    }

    #[test]
    fn a_keytab_is_passed_on_byte_for_byte() {
        let kerberos = json!({"principal": "app@EXAMPLE.COM", "keytab": {"name": "a"}, "kdcs": ["kdc:88"]});
        let kafka = json!({"sasl": {"mechanism": "GSSAPI", "kerberos": kerberos}, "trimSpaces": true});
        // One key of app@EXAMPLE.COM, whose last bytes look like a space and a line end.
        let bytes =
            b"\x05\x02\0\0\0\x24\0\x01\0\x0bEXAMPLE.COM\0\x03app\0\0\0\x01\0\0\0\0\x01\0\x12\0\x03\xff \n";
        let Some(Sasl::Gssapi(kerberos)) = resolved(kafka, &[("keytab", bytes)]).unwrap().sasl else {
            panic!()
        };
        assert_eq!((kerberos.keytab, &*kerberos.service_name), (Some(Keytab(bytes.into())), "kafka"));
    }

    #[test]
    fn each_field_of_oauth_and_aws_comes_from_its_own_secret_and_key() {
        let keys = ["clientId", "clientSecret", "ca.crt", "accessKeyId", "secretAccessKey", "sessionToken"];
        let values = keys.map(|key| (key, key.as_bytes()));
        let (a, b, c) = (json!({"name": "a"}), json!({"name": "b"}), json!({"name": "c"}));
        let sasl = |sasl| resolved(json!({"sasl": sasl}), &values).unwrap().sasl.unwrap();

        let oauth = json!({"tokenUrl": "https://idp", "clientIdFrom": a, "clientSecret": b, "ca": c});
        let Sasl::OAuth(oauth) = sasl(json!({"mechanism": "OAUTHBEARER", "oauth": oauth})) else { panic!() };
        assert_eq!([oauth.client_id.expose(), oauth.client_secret.expose(), &oauth.ca.unwrap()], keys[..3]);

        let aws = json!({"region": "eu-west-1", "accessKeyId": a, "secretAccessKey": b, "sessionToken": c});
        let Sasl::AwsMskIam(aws) = sasl(json!({"mechanism": "AWS_MSK_IAM", "aws": aws})) else { panic!() };
        let AwsKeys { access_key_id, secret_access_key, session_token } = aws.keys.unwrap();
        assert_eq!(
            [access_key_id.expose(), secret_access_key.expose(), session_token.unwrap().expose()],
            keys[3..]
        );
    }
}
