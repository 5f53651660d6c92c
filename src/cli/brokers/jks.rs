//! Reads Java's own key store format, JKS.

use std::iter::successors;

use anyhow::{Context, Result, bail};
use bytes::Buf;
use der::Decode;
use der::asn1::AnyRef;
use openssl::sha::sha1;

pub const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
/// The format puts this between the password and the content in its checksum.
const SEAL: &[u8] = b"Mighty Aphrodite";
const DIGEST: usize = 20;

pub struct Jks<'a> {
    pub entries: Vec<Entry<'a>>,
    content: &'a [u8],
    checksum: &'a [u8],
}

/// A trusted certificate, or a key with its chain.
pub struct Entry<'a> {
    pub key: Option<LockedKey<'a>>,
    /// In DER, the entry's own first.
    pub certificates: Vec<&'a [u8]>,
}

pub struct LockedKey<'a> {
    salt: [u8; DIGEST],
    scrambled: &'a [u8],
    checksum: &'a [u8; DIGEST],
}

impl<'a> Jks<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut rest = bytes;
        let (_magic, version) = (rest.try_get_u32()?, rest.try_get_u32()?);
        let entries = (0..rest.try_get_u32()?).map(|_| entry(&mut rest, version)).collect::<Result<_>>()?;
        let content = &bytes[..bytes.len() - rest.len()];
        Ok(Self { entries, content, checksum: take(&mut rest, DIGEST)? })
    }

    pub fn is_sealed_with(&self, password: &str) -> bool {
        digest(password, &[SEAL, self.content].concat()) == self.checksum
    }
}

impl<'a> LockedKey<'a> {
    fn parse(encrypted_key_info: &'a [u8]) -> Result<Self> {
        let fields = Vec::<AnyRef>::from_der(encrypted_key_info)?;
        let [_algorithm, data] = fields[..] else { bail!("a key is not in PKCS #8") };
        let (&salt, rest) = data.value().split_first_chunk().context("a key has no salt")?;
        let (scrambled, checksum) = rest.split_last_chunk().context("a key has no checksum")?;
        Ok(Self { salt, scrambled, checksum })
    }

    /// The key as PKCS #8 in DER, if the password is right.
    pub fn unlock(&self, password: &str) -> Option<Vec<u8>> {
        let stream = successors(Some(self.salt), |last| Some(digest(password, last))).skip(1).flatten();
        let key: Vec<u8> = self.scrambled.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect();
        (digest(password, &key) == *self.checksum).then_some(key)
    }
}

fn entry<'a>(rest: &mut &'a [u8], version: u32) -> Result<Entry<'a>> {
    let (kind, _alias, _created) = (rest.try_get_u32()?, name(rest)?, rest.try_get_u64()?);
    let (key, count) = match kind {
        1 => (Some(LockedKey::parse(blob(rest)?)?), rest.try_get_u32()?),
        2 => (None, 1),
        _ => bail!("an entry is of the unknown kind {kind}"),
    };
    let mut certificates = Vec::new();
    for _ in 0..count {
        if version > 1 {
            let _kind = name(rest)?;
        }
        certificates.push(blob(rest)?);
    }
    Ok(Entry { key, certificates })
}

fn name<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = rest.try_get_u16()?;
    take(rest, length.into())
}

fn blob<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = rest.try_get_u32()?;
    take(rest, length.try_into()?)
}

fn take<'a>(rest: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    rest.split_off(..length).context("it ends too early")
}

fn digest(password: &str, data: &[u8]) -> [u8; DIGEST] {
    let password: Vec<u8> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    sha1(&[&password, data].concat())
}
