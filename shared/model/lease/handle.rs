//! The text by which a consumer names a lease.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

use super::LeaseId;
use crate::record::codec::{Field, get, stored_as_fields};
use crate::segment::StoreSecret;
use crate::units::Queue;

const SIGNATURE_LEN: usize = 10;

/// One lease of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle {
    pub queue: Queue,
    pub offset: u64,
    pub id: LeaseId,
}
stored_as_fields!(Handle { queue, offset, id });

/// Writes and reads one group's handles. Each is signed, so no other group's or store's passes for one.
#[derive(Clone, Debug)]
pub struct HandleSigner(Hmac<Sha1>);

impl HandleSigner {
    pub fn new(secret: StoreSecret, group: &str) -> HandleSigner {
        let mac = Hmac::<Sha1>::new_from_slice(&secret.0.to_le_bytes()).expect("any key fits an HMAC");
        HandleSigner(mac.chain_update(group).chain_update([0]))
    }

    pub fn encode(&self, handle: Handle) -> String {
        let mut bytes = Vec::new();
        handle.put(&mut bytes);
        let signature = self.0.clone().chain_update(&bytes).finalize().into_bytes();
        bytes.extend_from_slice(&signature[..SIGNATURE_LEN]);
        URL_SAFE_NO_PAD.encode(bytes)
    }

    /// `None` for any text that `encode` has not written.
    pub fn decode(&self, text: &str) -> Option<Handle> {
        let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let (mut fields, signature) = bytes.split_last_chunk::<SIGNATURE_LEN>()?;
        self.0.clone().chain_update(fields).verify_truncated_left(signature).ok()?;
        get(&mut fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::TopicId;

    #[test]
    fn only_an_unchanged_handle_of_the_same_group_and_store_is_read() {
        let queue = Queue { topic: TopicId(3), id: 1 };
        let handle = Handle { queue, offset: 77, id: LeaseId { given_millis: 1 << 40, nonce: 5000 } };
        let signer = HandleSigner::new(StoreSecret(1), "g");
        let text = signer.encode(handle);
        assert_eq!(signer.decode(&text), Some(handle));
        assert_eq!(HandleSigner::new(StoreSecret(1), "h").decode(&text), None);
        assert_eq!(HandleSigner::new(StoreSecret(2), "g").decode(&text), None);
        for place in 0..text.len() {
            let other = if &text[place..=place] == "A" { "B" } else { "A" };
            assert_eq!(signer.decode(&format!("{}{other}{}", &text[..place], &text[place + 1..])), None);
            assert_eq!(signer.decode(&text[..place]), None);
        }
    }
}
