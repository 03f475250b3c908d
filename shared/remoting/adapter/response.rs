//! The frame that answers one request.

use duemq_core::RequestTag;
use serde::Serialize;

use super::quirks::TagFlag;
use crate::codes::result;
use crate::frame::{Encoding, Fields, Kind, Outgoing};

/// The place for one response. Each method writes the whole frame.
pub(super) struct Response<'a> {
    /// That of the request.
    pub tag: RequestTag,
    pub out: &'a mut Vec<u8>,
}

impl Response<'_> {
    pub fn write(self, code: i32, remark: &str, fields: &Fields, write_body: impl FnOnce(&mut Vec<u8>)) {
        let encoding = if TagFlag::BinaryHeader.is_set(self.tag) { Encoding::Binary } else { Encoding::Json };
        Outgoing { encoding, kind: Kind::Reply, code, opaque: self.tag.id, remark, fields }
            .write(self.out, write_body);
    }

    pub fn succeed(self, fields: &Fields, write_body: impl FnOnce(&mut Vec<u8>)) {
        self.write(result::SUCCESS, "", fields, write_body);
    }

    pub fn with_fields(self, fields: &Fields) {
        self.succeed(fields, |_| {});
    }

    pub fn with_body(self, body: &[u8]) {
        self.succeed(&[], |out| out.extend_from_slice(body));
    }

    pub fn with_json(self, body: &impl Serialize) {
        self.succeed(&[], |out| write_json(out, body));
    }

    /// A body that is an object with one member.
    pub fn with_member(self, key: &str, value: &impl Serialize) {
        self.succeed(&[], |out| {
            out.push(b'{');
            write_member(out, &key, value);
            out.push(b'}');
        });
    }
}

pub(super) fn write_json(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect("the keys of every body are text");
}

/// Writes `key:value`.
/// RocketMQ has maps with objects for keys, which are not JSON and are what Java clients read.
pub(super) fn write_member(out: &mut Vec<u8>, key: &impl Serialize, value: &impl Serialize) {
    write_json(out, key);
    out.push(b':');
    write_json(out, value);
}

/// Writes a map whose keys may be objects.
pub(super) fn write_map(
    out: &mut Vec<u8>,
    members: impl IntoIterator<Item = (impl Serialize, impl Serialize)>,
) {
    out.push(b'{');
    for (number, (key, value)) in members.into_iter().enumerate() {
        if number > 0 {
            out.push(b',');
        }
        write_member(out, &key, &value);
    }
    out.push(b'}');
}
