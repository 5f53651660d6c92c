//! Makes a Kerberos identity the process's own. MIT Kerberos has one for each process.

use super::connection::{Connection, Sasl};
use super::ffi::{private_file, set_environment};
use super::kerberos::Kerberos;
use crate::scaling::{Problem, Reason};

/// Does nothing for other mechanisms. It must be called before the process starts a thread.
pub fn adopt_identity(connection: &Connection) -> Result<(), Problem> {
    match &connection.sasl {
        Some(Sasl::Gssapi(kerberos)) => adopt(kerberos),
        _ => Ok(()),
    }
}

pub(super) fn adopt(kerberos: &Kerberos) -> Result<(), Problem> {
    kerberos.check()?;
    let keys = kerberos.own_keys()?;
    let adopt = || {
        if let Some(settings) = kerberos.settings() {
            set_environment("KRB5_CONFIG", &private_file(settings.as_bytes())?)?;
        }
        if let Some(keys) = keys {
            // With a client keytab the library gets a ticket when it needs one, and renews it.
            set_environment("KRB5_CLIENT_KTNAME", &format!("FILE:{}", private_file(&keys)?))?;
            set_environment("KRB5CCNAME", "MEMORY:cgscaler")?;
        }
        std::io::Result::Ok(())
    };
    adopt().map_err(|error| {
        Problem::new(Reason::AuthenticationFailed, format!("cannot set up Kerberos: {error}"))
    })
}
