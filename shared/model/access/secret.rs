//! A key that signs requests, or a password.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

/// Secret bytes, which `Debug` does not show.
#[derive(Clone, Default, PartialEq)]
pub struct Secret(Vec<u8>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("(secret)")
    }
}

impl Secret {
    /// Wraps a key or a password.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Secret {
        Secret(bytes.into())
    }

    /// The secret as text, for a server that wants a password.
    pub fn reveal(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    /// HMAC-SHA1 over the values of `fields`, in the order of their keys, and `body`.
    /// The result is in Base64.
    pub fn sign(&self, mut fields: Vec<(&str, &str)>, body: &[u8]) -> String {
        fields.sort_unstable();
        STANDARD.encode(self.digest(fields.iter(), body).finalize().into_bytes())
    }

    /// Whether `signature` is that of these sorted fields and this body. The comparison takes constant time.
    pub fn verify<'a>(
        &self,
        sorted_fields: impl Iterator<Item = &'a (&'a str, &'a str)>,
        body: &[u8],
        signature: &[u8],
    ) -> bool {
        self.digest(sorted_fields, body).verify_slice(signature).is_ok()
    }

    fn digest<'a>(&self, fields: impl Iterator<Item = &'a (&'a str, &'a str)>, body: &[u8]) -> Hmac<Sha1> {
        let mut digest: Hmac<Sha1> = Hmac::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        for (_, value) in fields {
            digest.update(value.as_bytes());
        }
        digest.chain_update(body)
    }
}
