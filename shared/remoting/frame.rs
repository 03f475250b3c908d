//! Finding frames in a stream, and writing them.

use bytes::{Buf, BufMut};
use duemq_model::limits;

use crate::Malformed;

/// RocketMQ 4.9.8's number. Clients read it to decide which features a broker has.
pub const VERSION: i16 = 409;
pub(super) const FLAG_REPLY: i32 = 1;
pub(super) const FLAG_ONE_WAY: i32 = 2;
/// The first byte of a connection with TLS. No frame is so long as to start with it.
pub const TLS_HANDSHAKE: u8 = 22;
const TLS_ALERT: u8 = 21;
pub(super) const PREFIX: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Json = 0,
    Binary = 1,
}

/// What the first bytes of a frame say about it. Lengths count from the frame's first byte.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub encoding: Encoding,
    pub header_end: usize,
    pub end: usize,
}

impl Extent {
    /// `None` until enough has arrived to tell.
    pub fn of(stream: &[u8]) -> Result<Option<Extent>, Malformed> {
        let Some(mut prefix) = stream.get(..PREFIX) else { return Ok(None) };
        if prefix.starts_with(&[TLS_HANDSHAKE, 3]) || prefix.starts_with(&[TLS_ALERT, 3]) {
            return Err(Malformed(
                "it speaks TLS, and this end does not: see tls.server.mode and useTLS".into(),
            ));
        } else if prefix == b"PRI * HT" {
            return Err(Malformed(
                "it speaks gRPC, which duemq does not: use a client of the remoting protocol".into(),
            ));
        }
        let end = 4 + prefix.get_u32() as usize;
        if end > limits::SKIPPED_FRAME {
            return Err(Malformed(format!("a frame claims {end} bytes")));
        }
        let encoding_and_len = prefix.get_u32();
        let encoding = match encoding_and_len >> 24 {
            0 => Encoding::Json,
            1 => Encoding::Binary,
            other => return Err(Malformed(format!("header encoding {other} is unknown"))),
        };
        let header_end = PREFIX + (encoding_and_len & 0xFF_FFFF) as usize;
        if header_end > end.min(limits::FRAME_HEADER) {
            return Err(Malformed(format!("a frame of {end} bytes claims a header of {header_end}")));
        }
        Ok(Some(Extent { encoding, header_end, end }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    OneWay,
    Reply,
}

/// A named field's value. Numbers travel as text, because some clients read nothing else.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Text(&'a str),
    Number(i64),
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Value<'a> {
        Value::Text(text)
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl From<$number> for Value<'_> {
            fn from(number: $number) -> Self {
                Value::Number(number as i64)
            }
        }
    )*};
}
numbers!(u16, i32, i64, u64);

pub type Fields<'a> = [(&'static str, Value<'a>)];

pub struct Outgoing<'a> {
    pub encoding: Encoding,
    pub kind: Kind,
    pub code: i32,
    pub opaque: i32,
    pub remark: &'a str,
    pub fields: &'a Fields<'a>,
}

impl Outgoing<'_> {
    pub fn write(&self, out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        out.put_bytes(0, PREFIX);
        match self.encoding {
            Encoding::Json => self.write_json(out),
            Encoding::Binary => self.write_binary(out),
        }
        let header_len = out.len() - start - PREFIX;
        body(out);
        let len = out.len() - start - 4;
        let mut prefix = &mut out[start..];
        prefix.put_u32(len as u32);
        prefix.put_u32((self.encoding as u32) << 24 | header_len as u32);
    }

    fn flag(&self) -> i32 {
        match self.kind {
            Kind::Request => 0,
            Kind::OneWay => FLAG_ONE_WAY,
            Kind::Reply => FLAG_REPLY,
        }
    }

    /// Written by hand because this runs once for every acknowledged send.
    fn write_json(&self, out: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        let quote = |out: &mut Vec<u8>, text: &str| {
            serde_json::to_writer(out, text).expect("a vector takes any write")
        };
        // The Rust client cannot read a header that does not name its own encoding.
        out.put_slice(br#"{"language":"JAVA","serializeTypeCurrentRPC":"JSON""#);
        let numbers = [
            ("code", self.code),
            ("flag", self.flag()),
            ("opaque", self.opaque),
            ("version", VERSION.into()),
        ];
        for (key, number) in numbers {
            for part in [",\"", key, "\":", digits.format(number)] {
                out.put_slice(part.as_bytes());
            }
        }
        if !self.remark.is_empty() {
            out.put_slice(br#","remark":"#);
            quote(out, self.remark);
        }
        for (number, (key, value)) in self.fields.iter().enumerate() {
            for part in [if number == 0 { r#","extFields":{""# } else { ",\"" }, key, "\":"] {
                out.put_slice(part.as_bytes());
            }
            quote(out, value.text(&mut digits));
        }
        out.put_slice(if self.fields.is_empty() { b"}" } else { b"}}" });
    }

    fn write_binary(&self, out: &mut Vec<u8>) {
        const JAVA: u8 = 0;
        out.put_i16(self.code as i16);
        out.put_u8(JAVA);
        out.put_i16(VERSION);
        out.put_i32(self.opaque);
        out.put_i32(self.flag());
        out.put_u32(self.remark.len() as u32);
        out.put_slice(self.remark.as_bytes());
        out.put_u32(0);
        let start = out.len();
        let mut digits = itoa::Buffer::new();
        for (key, value) in self.fields {
            let text = value.text(&mut digits);
            out.put_u16(key.len() as u16);
            out.put_slice(key.as_bytes());
            out.put_u32(text.len() as u32);
            out.put_slice(text.as_bytes());
        }
        let len = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&len.to_be_bytes());
    }
}

impl<'a> Value<'a> {
    pub fn text(self, digits: &'a mut itoa::Buffer) -> &'a str {
        match self {
            Value::Text(text) => text,
            Value::Number(number) => digits.format(number),
        }
    }
}
