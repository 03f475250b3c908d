//! How clients differ by language and version, and what a response has to remember of that.

use duemq_core::{ErrorKind, RequestTag};

use crate::codes::request;
use crate::frame::{Encoding, Frame};

/// The number by which 4.9.4 names itself.
const FIRST_VERSION_WITH_QUOTED_KEYS: i32 = 401;
/// The number by which 5.0.0 names itself.
const FIRST_VERSION_THAT_RECALLS: i32 = 413;

/// A fact about a request that its response depends on. Each is a bit of [`RequestTag::flags`].
#[derive(Clone, Copy)]
pub(super) enum TagFlag {
    BinaryHeader = 1,
    /// See [`must_not_be_refused`].
    MustNotBeRefused = 2,
    /// The client can recall a message. Older ones are spared the handle.
    WantsRecallHandle = 4,
    /// See [`wants_quoted_keys`].
    WantsQuotedKeys = 8,
    /// The heartbeat came without its subscriptions, so the client has to be asked for them.
    LacksSubscriptions = 16,
}

impl TagFlag {
    pub fn is_set(self, tag: RequestTag) -> bool {
        tag.flags & self as u32 != 0
    }

    pub fn set_if(self, condition: bool, tag: &mut RequestTag) {
        if condition {
            tag.flags |= self as u32;
        }
    }
}

/// What the core has to carry from a request's header to its response.
pub(super) fn tag_of(frame: &Frame) -> RequestTag {
    let mut tag =
        RequestTag { kind: frame.code, id: frame.opaque, is_send: request::is_send(frame.code), flags: 0 };
    TagFlag::BinaryHeader.set_if(frame.encoding == Encoding::Binary, &mut tag);
    TagFlag::MustNotBeRefused.set_if(must_not_be_refused(frame), &mut tag);
    TagFlag::WantsRecallHandle.set_if(frame.version >= FIRST_VERSION_THAT_RECALLS, &mut tag);
    TagFlag::WantsQuotedKeys.set_if(frame.code == request::ROUTE && wants_quoted_keys(frame), &mut tag);
    tag
}

pub(super) fn is_from_go(frame: &Frame) -> bool {
    frame.language == "GO"
}

/// Whether the request is from the C++ client, or from the Python client that wraps it.
pub(super) fn is_from_cpp(frame: &Frame) -> bool {
    matches!(&*frame.language, "CPP" | "PYTHON")
}

/// Clients from 4.9.4 on want a number that is a key in JSON to be in quotes. Some older ones misread that.
pub(super) fn wants_quoted_keys(frame: &Frame) -> bool {
    frame.version >= FIRST_VERSION_WITH_QUOTED_KEYS || frame.is_true("acceptStandardJsonOnly")
}

/// Whether the client is better served by no response to this request than by any refusal.
///
/// Go's client up to 2.1.2 takes any response to a send-back for success, and keeps the message after none.
pub fn must_not_be_refused(frame: &Frame) -> bool {
    frame.code == request::SEND_BACK && is_from_go(frame)
}

/// Whether a refusal of this kind is kept from the client. It is logged all the same.
///
/// A consumer keeps a message whose send-back gets no response. After an error, Java's client sends the
/// message itself and forgets it, which is no help where that send would be refused too.
pub(super) fn is_refused_silently(tag: RequestTag, kind: ErrorKind) -> bool {
    let would_refuse_a_send = matches!(kind, ErrorKind::Denied | ErrorKind::Busy | ErrorKind::Unavailable);
    TagFlag::MustNotBeRefused.is_set(tag) || (tag.kind == request::SEND_BACK && would_refuse_a_send)
}
