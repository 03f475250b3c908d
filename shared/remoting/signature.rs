//! A request's signature: HMAC-SHA1 over the values of its fields, in the order of their keys, and its body.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use duemq_model::access::Secret;

use crate::Frame;

pub const ACCESS_KEY: &str = "AccessKey";
pub const SIGNATURE: &str = "Signature";
/// The Go client sends the first without signing it, and Java 4.5 the second.
const SOMETIMES_UNSIGNED: [&str; 2] = ["SecurityToken", "_UNIQUE_KEY_QUERY"];

#[derive(Clone, Debug)]
pub struct Credentials {
    pub key: String,
    pub secret: Secret,
}

/// Checks signatures.
pub trait Signer {
    fn has_signed(&self, frame: &Frame) -> bool;
}

impl Signer for Secret {
    /// The comparison takes the same time wherever the signatures differ.
    fn has_signed(&self, frame: &Frame) -> bool {
        let Some(Ok(given)) = frame.get(SIGNATURE).map(|text| STANDARD.decode(text)) else { return false };
        let mut fields: Vec<_> = frame.fields().filter(|(key, _)| *key != SIGNATURE).collect();
        fields.sort_unstable();
        let fits_without = |left_out: &str| {
            self.verify(fields.iter().filter(|(key, _)| *key != left_out), &frame.body, &given)
        };
        let has_twins = fields.windows(2).any(|pair| pair[0].0 == pair[1].0);
        !has_twins
            && (fits_without(SIGNATURE)
                || SOMETIMES_UNSIGNED.into_iter().any(|key| frame.get(key).is_some() && fits_without(key)))
    }
}
