//! Turns Java's trust and key stores into PEM.
//!
//! A store is known by its content: `keytool` writes PKCS12 into files named `.jks`, and Java reads those.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::X509;
use regex::Regex;

use super::jks::{self, Jks};
use super::properties::Properties;
use crate::cli::input;
use crate::kafka::Identity;

const JCEKS_MAGIC: [u8; 4] = [0xce; 4];

/// The PEM blocks of a store.
#[derive(Default)]
struct Store {
    certificates: String,
    key: Option<String>,
}

impl Store {
    fn of(certificates: impl IntoIterator<Item = X509>, key: Option<PKey<Private>>) -> Result<Self> {
        let blocks: Vec<_> = certificates.into_iter().map(|it| it.to_pem()).collect::<Result<_, _>>()?;
        let key = key.map(|key| key.private_key_to_pem_pkcs8()).transpose()?;
        Ok(Self {
            certificates: String::from_utf8(blocks.concat())?,
            key: key.map(String::from_utf8).transpose()?,
        })
    }
}

pub fn trust(properties: &Properties) -> Result<Option<String>> {
    let store = load(properties, "truststore", &["certificates"])?;
    Ok(store.map(|store| store.certificates))
}

pub fn identity(properties: &Properties) -> Result<Option<Identity>> {
    let Some(store) = load(properties, "keystore", &["certificate.chain", "key"])? else { return Ok(None) };
    let key = store.key.context("the keystore holds no private key")?;
    let key_password =
        properties.get("ssl.key.password").filter(|_| key.contains("ENCRYPTED")).map(Into::into);
    Ok(Some(Identity { certificate: store.certificates, key: key.into(), key_password }))
}

/// From the properties that hold PEM themselves, else from the store's file.
fn load(properties: &Properties, store: &str, inline: &[&str]) -> Result<Option<Store>> {
    let property = |name: &str| properties.get(&format!("ssl.{store}.{name}"));
    let text: String = inline.iter().filter_map(|name| property(name)).collect();
    let loaded = match property("location") {
        _ if !text.is_empty() => pem(&text)?,
        Some(path) => {
            let (password, key_password) = (property("password"), properties.get("ssl.key.password"));
            let file = StoreFile { store, path, password, key_password };
            file.read().with_context(|| format!("ssl.{store}.location"))?
        }
        None => return Ok(None),
    };
    ensure!(!loaded.certificates.is_empty(), "the {store} holds no certificate");
    Ok(Some(loaded))
}

struct StoreFile<'a> {
    /// `truststore` or `keystore`.
    store: &'a str,
    path: &'a str,
    password: Option<&'a str>,
    key_password: Option<&'a str>,
}

impl StoreFile<'_> {
    fn read(&self) -> Result<Store> {
        let path = self.path;
        let bytes = input::read(Path::new(path))?;
        if bytes.starts_with(&JCEKS_MAGIC) {
            bail!(
                "{path} is a JCEKS store. Convert it to one that Kafka's tools read too: {}",
                self.convert()
            );
        }
        if bytes.starts_with(&jks::MAGIC) {
            return self.jks(&Jks::parse(&bytes).with_context(|| format!("{path} is a damaged JKS store"))?);
        }
        if let Ok(archive) = Pkcs12::from_der(&bytes) {
            return self.pkcs12(&archive);
        }
        let found = pem(&encoding_rs::UTF_8.decode(&bytes).0)?;
        ensure!(!found.certificates.is_empty() || found.key.is_some(), "{path} is not JKS, PKCS12 or PEM");
        Ok(found)
    }

    /// As in Java, a store needs no password for its certificates, and a key's is by default the store's.
    fn jks(&self, jks: &Jks) -> Result<Store> {
        if self.password.is_some_and(|password| !jks.is_sealed_with(password)) {
            return Err(self.wrong_password());
        }
        let identity = jks.entries.iter().find_map(|entry| Some((entry.key.as_ref()?, &entry.certificates)));
        let (certificates, key) = match identity.filter(|_| self.store == "keystore") {
            Some((key, chain)) => {
                let key = key.unlock(self.key_password.or(self.password).unwrap_or_default());
                let key =
                    key.with_context(|| format!("ssl.key.password does not open the key in {}", self.path))?;
                (chain.clone(), Some(PKey::private_key_from_pkcs8(&key)?))
            }
            None => {
                (jks.entries.iter().filter_map(|entry| entry.certificates.first().copied()).collect(), None)
            }
        };
        let certificates: Result<Vec<_>, _> = certificates.into_iter().map(X509::from_der).collect();
        Store::of(certificates.with_context(|| format!("{} holds a damaged certificate", self.path))?, key)
    }

    fn pkcs12(&self, archive: &Pkcs12) -> Result<Store> {
        let password = self.password.unwrap_or_default();
        ensure!(!password.contains('\0'), "ssl.{}.password holds a NUL", self.store);
        // Java 8 and cert-manager encrypt with RC2, which OpenSSL keeps in a module that not every system has.
        let _legacy = Provider::try_load(None, "legacy", true);
        let parsed =
            archive.parse2(password).map_err(|error| match error.to_string().contains("unsupported") {
                true => anyhow!(
                    "{} uses an old cipher that this OpenSSL lacks. Convert it with Java 12 or later: {}",
                    self.path,
                    self.convert()
                ),
                false => self.wrong_password(),
            })?;
        Store::of(parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()), parsed.pkey)
    }

    fn wrong_password(&self) -> anyhow::Error {
        anyhow!("ssl.{}.password does not open {}", self.store, self.path)
    }

    fn convert(&self) -> String {
        let Self { path, store, .. } = self;
        format!("keytool -importkeystore -srckeystore {path} -destkeystore {store}.p12 -deststoretype PKCS12")
    }
}

/// In a properties file a block is on one line, which Java takes and OpenSSL does not.
fn pem(text: &str) -> Result<Store> {
    let mut store = Store::default();
    for block in Regex::new(r"-+BEGIN ([A-Z0-9 ]+)-+([A-Za-z0-9+/=\s]*)-+END")?.captures_iter(text) {
        let (label, body) = (&block[1], block[2].split_whitespace().collect::<String>());
        let lines: Vec<_> = body.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
        let block = format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"));
        if label.ends_with("PRIVATE KEY") {
            store.key = Some(block);
        } else if label == "CERTIFICATE" {
            store.certificates += &block;
        }
    }
    Ok(store)
}
