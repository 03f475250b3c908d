//! A request's signature: HMAC-SHA1 over the values of its fields, in the order of their keys, and its body.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use duemq_model::access::Secret;
use smallvec::SmallVec;

use crate::Frame;

/// The fields that carry a request's credentials.
pub const ACCESS_KEY: &str = "AccessKey";
pub const SIGNATURE: &str = "Signature";
pub const SECURITY_TOKEN: &str = "SecurityToken";

/// The Go client sends the first of these fields without signing it, and Java 4.5 the second.
const SOMETIMES_UNSIGNED: [&str; 2] = [SECURITY_TOKEN, "_UNIQUE_KEY_QUERY"];
/// The length of an HMAC-SHA1.
const SIGNATURE_LEN: usize = 20;

/// What a client signs its requests with.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// The access key, which names the account.
    pub key: String,
    pub secret: Secret,
}

/// Whether the request has a signature made with `secret`. The comparison takes constant time.
pub fn is_signed_by(frame: &Frame, secret: &Secret) -> bool {
    let mut buffer = [0; SIGNATURE_LEN];
    let Some(Ok(len)) = frame.get(SIGNATURE).map(|text| STANDARD.decode_slice(text, &mut buffer)) else {
        return false;
    };
    let signature = &buffer[..len];

    let mut fields: SmallVec<[_; 24]> = frame.fields().filter(|(key, _)| *key != SIGNATURE).collect();
    fields.sort_unstable();
    // Of two fields with one key the first counts, and the signature would not say which that is.
    if fields.windows(2).any(|pair| pair[0].0 == pair[1].0) {
        return false;
    }
    let fits_without = |left_out: &str| {
        secret.verify(fields.iter().filter(|(key, _)| *key != left_out), &frame.body, signature)
    };
    secret.verify(fields.iter(), &frame.body, signature)
        || SOMETIMES_UNSIGNED.into_iter().any(|key| frame.get(key).is_some() && fits_without(key))
}

/// The signature that a client of gRPC makes with `secret`, in hex.
pub fn sign_date(date: &str, secret: &Secret) -> String {
    let signature = STANDARD.decode(secret.sign(Vec::new(), date.as_bytes())).expect("a signature is Base64");
    signature.iter().map(|byte| format!("{byte:02X}")).collect()
}

/// Whether `hex` is the signature that a client of gRPC makes with `secret`, which covers only its date.
pub fn is_date_signed_by(date: &str, hex: &str, secret: &Secret) -> bool {
    // Any request's signature would otherwise pass for that of a "date" made of the request's own values.
    let is_in_date = |c: char| c.is_ascii_digit() || "TZ:+-.".contains(c);
    let is_date = date.contains('T') && date.chars().all(is_in_date);
    let byte_at = |at: usize| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    let signature: Option<SmallVec<[u8; SIGNATURE_LEN]>> = (0..hex.len()).step_by(2).map(byte_at).collect();
    is_date && signature.is_some_and(|signature| secret.verify([].iter(), date.as_bytes(), &signature))
}
