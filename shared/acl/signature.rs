//! A request's signature: HMAC-SHA1 over the values of its fields, in the order of their keys, and its body.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

use crate::wire::Frame;

pub const ACCESS_KEY: &str = "AccessKey";
pub const SIGNATURE: &str = "Signature";
/// The Go client sends the first without signing it, and Java 4.5 the second.
const SOMETIMES_UNSIGNED: [&str; 2] = ["SecurityToken", "_UNIQUE_KEY_QUERY"];

/// It cannot be printed.
#[derive(Clone, Default, PartialEq)]
pub struct Secret(Vec<u8>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("(secret)")
    }
}

#[derive(Clone, Debug)]
pub struct Credentials {
    pub key: String,
    pub secret: Secret,
}

impl Secret {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Secret {
        Secret(bytes.into())
    }

    /// For a server that wants the secret itself.
    pub fn reveal(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    pub fn sign(&self, mut fields: Vec<(&str, &str)>, body: &[u8]) -> String {
        fields.sort_unstable();
        STANDARD.encode(self.digest(fields.iter(), body).finalize().into_bytes())
    }

    /// The comparison takes the same time wherever the signatures differ.
    pub fn has_signed(&self, frame: &Frame) -> bool {
        let Some(Ok(given)) = frame.get(SIGNATURE).map(|text| STANDARD.decode(text)) else { return false };
        let mut fields: Vec<_> = frame.fields().filter(|(key, _)| *key != SIGNATURE).collect();
        fields.sort_unstable();
        let fits_without = |left_out: &str| {
            self.digest(fields.iter().filter(|(key, _)| *key != left_out), &frame.body)
                .verify_slice(&given)
                .is_ok()
        };
        let has_twins = fields.windows(2).any(|pair| pair[0].0 == pair[1].0);
        !has_twins
            && (fits_without(SIGNATURE)
                || SOMETIMES_UNSIGNED.into_iter().any(|key| frame.get(key).is_some() && fits_without(key)))
    }

    fn digest<'a>(&self, fields: impl Iterator<Item = &'a (&'a str, &'a str)>, body: &[u8]) -> Hmac<Sha1> {
        let mut digest = Hmac::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        fields.for_each(|(_, value)| Mac::update(&mut digest, value.as_bytes()));
        digest.chain_update(body)
    }
}
