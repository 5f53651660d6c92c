//! A Kerberos identity, and the files that MIT Kerberos needs for it.
//!
//! Every value is checked against a narrow alphabet before it reaches `krb5.conf` or librdkafka, so
//! none can add a line, name a file or load a plug-in.

use std::fmt;

use bytes::Buf;
use rdkafka::ClientConfig;
use serde::{Deserialize, Serialize};

use crate::scaling::{Problem, Reason};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kerberos {
    /// Such as `reader@EXAMPLE.COM` or `reader/host@EXAMPLE.COM`.
    pub principal: String,
    /// `None` uses the tickets that `kinit` got, which only the command line may do.
    pub keytab: Option<Keytab>,
    /// The first part of the brokers' own principals, usually `kafka`.
    pub service_name: String,
    /// The brokers' realm, if it is not the principal's.
    pub realm: Option<String>,
    /// Each is `host` or `host:port`. With none, the machine's own Kerberos settings apply, or else DNS.
    pub kdcs: Vec<String>,
}

/// The bytes of a keytab file, which `Debug` hides.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Keytab(pub Vec<u8>);

impl fmt::Debug for Keytab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

/// The format's number, with which every keytab starts.
const KEYTAB_VERSION: [u8; 2] = [5, 2];

impl Kerberos {
    /// Names the first value that cannot be used.
    pub fn check(&self) -> Result<(), Problem> {
        let invalid = |what: &str, value: &str, form: &str| {
            Err(Problem::new(Reason::InvalidSpec, format!("the Kerberos {what} {value:?} must be {form}")))
        };
        let (name, realm) = self.principal.split_once('@').unwrap_or_default();
        if !is_made_of(name, "._-/$") || !is_made_of(realm, "._-") {
            return invalid("principal", &self.principal, "name@REALM, of letters, digits and . _ - / $");
        }
        let words = [("service name", Some(&self.service_name)), ("realm", self.realm.as_ref())];
        for (what, word) in words {
            if let Some(word) = word.filter(|word| !is_made_of(word, "._-")) {
                return invalid(what, word, "made of letters, digits and . _ -");
            }
        }
        if let Some(kdc) = self.kdcs.iter().find(|kdc| !is_address(kdc)) {
            return invalid("KDC", kdc, "host or host:port");
        }
        self.own_keys().map(drop)
    }

    pub(super) fn configure(&self, config: &mut ClientConfig) -> Result<(), Problem> {
        self.check()?;
        config
            .set("sasl.kerberos.service.name", &self.service_name)
            .set("sasl.kerberos.principal", &self.principal)
            // librdkafka would run `kinit` through a shell. The library gets tickets from the keytab itself.
            .set("sasl.kerberos.min.time.before.relogin", "0")
            .set("sasl.kerberos.kinit.cmd", "");
        Ok(())
    }

    /// The text of `krb5.conf`, if KDCs are given.
    pub(super) fn settings(&self) -> Option<String> {
        let own_realm = self.principal.split_once('@')?.1;
        let realm = self.realm.as_deref().unwrap_or(own_realm);
        let kdcs: String = self.kdcs.iter().map(|kdc| format!("kdc = {kdc}\n")).collect();
        let realms = std::collections::BTreeSet::from([own_realm, realm]);
        let realms: String = realms.iter().map(|realm| format!("{realm} = {{\n{kdcs}}}\n")).collect();
        // As in Java's client, a broker's principal has the host name that the broker advertises.
        let defaults = "dns_lookup_kdc = false\ndns_canonicalize_hostname = false\nrdns = false\n\
                        qualify_shortname = \"\"\nudp_preference_limit = 1";
        (!kdcs.is_empty())
            .then(|| format!("[libdefaults]\ndefault_realm = {realm}\n{defaults}\n[realms]\n{realms}"))
    }

    /// The keytab with only this principal's keys: the library logs in as the first that it finds.
    pub(super) fn own_keys(&self) -> Result<Option<Vec<u8>>, Problem> {
        let Some(Keytab(keytab)) = &self.keytab else { return Ok(None) };
        let unusable = |why: String| Problem::new(Reason::SecretUnusable, why);
        let entries = entries(keytab).ok_or_else(|| unusable("the keytab is not in MIT's format".into()))?;
        let mut own = KEYTAB_VERSION.to_vec();
        for (_, entry) in entries.iter().filter(|(principal, _)| *principal == self.principal) {
            own.extend((entry.len() as u32).to_be_bytes());
            own.extend(*entry);
        }
        if own == KEYTAB_VERSION {
            return Err(unusable(format!("the keytab has no key for {}", self.principal)));
        }
        Ok(Some(own))
    }
}

fn is_made_of(text: &str, signs: &str) -> bool {
    (1..=255).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
}

fn is_address(text: &str) -> bool {
    let (host, port) = text.split_once(':').unwrap_or((text, "88"));
    text.parse::<std::net::SocketAddr>().is_ok() || (is_made_of(host, "._-") && port.parse::<u16>().is_ok())
}

/// Each entry of a keytab, with its principal. An entry has a length, which is negative once it is deleted.
fn entries(keytab: &[u8]) -> Option<Vec<(String, &[u8])>> {
    let (mut rest, mut entries) = (keytab.strip_prefix(&KEYTAB_VERSION)?, Vec::new());
    while let Ok(length) = rest.try_get_i32() {
        let entry = rest.split_off(..length.unsigned_abs() as usize)?;
        if length > 0 {
            entries.push((principal(entry)?, entry));
        }
    }
    Some(entries)
}

/// An entry starts with the number of the name's parts, then the realm, then the parts.
fn principal(mut entry: &[u8]) -> Option<String> {
    let parts = entry.try_get_u16().ok()?;
    let mut texts = (0..=parts).map(|_| {
        let length = entry.try_get_u16().ok()?.into();
        entry.split_off(..length).map(String::from_utf8_lossy)
    });
    let realm = texts.next()??;
    Some(format!("{}@{realm}", texts.collect::<Option<Vec<_>>>()?.join("/")))
}
