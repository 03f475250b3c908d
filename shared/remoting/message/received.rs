//! Reading a message as a consumer does.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use bytes::Buf;
use duemq_model::properties::{self, DUE_MILLIS};
use duemq_model::units::{MIB, Position};

use super::{CHECKSUM_BITS, LONG_TOPIC_MAGIC, MAGIC};
use crate::codes::message_flag;

/// A compressed body may expand to this many bytes.
const PLAIN_BODY_LEN_MAX: u64 = 256 * MIB;

/// A message at a consumer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Received {
    pub topic: String,
    pub queue: u16,
    pub offset: u64,
    pub position: Position,
    /// A number that is the application's own.
    pub flag: i32,
    /// Bits of [`message_flag`].
    pub sys_flag: i32,
    pub born_millis: i64,
    pub born_host: SocketAddr,
    pub store_millis: i64,
    pub store_host: SocketAddr,
    pub reconsume_times: i32,
    pub properties: String,
    /// The body as it was sent, and so perhaps compressed.
    pub body: Vec<u8>,
}

impl Received {
    /// Every message in the body of a pull's response.
    pub fn decode_all(mut body: &[u8]) -> io::Result<Vec<Received>> {
        let mut messages = Vec::new();
        while !body.is_empty() {
            messages.push(Received::decode(&mut body)?);
        }
        Ok(messages)
    }

    /// Takes one message off the start of `input`.
    pub fn decode(input: &mut &[u8]) -> io::Result<Received> {
        let _size = input.try_get_u32()?;
        let magic = input.try_get_u32()?;
        let body_crc = input.try_get_u32()?;
        let queue = input.try_get_u32()? as u16;
        let flag = input.try_get_i32()?;
        let offset = input.try_get_u64()?;
        let position = Position(input.try_get_u64()?);
        let sys_flag = input.try_get_i32()?;
        let topic_length_bytes = match magic {
            MAGIC => 1,
            LONG_TOPIC_MAGIC => 2,
            _ => return Err(io::Error::other("a message has an unknown form")),
        };
        let born_millis = input.try_get_i64()?;
        let born_host = take_host(input, sys_flag & message_flag::BORN_HOST_V6 != 0)?;
        let store_millis = input.try_get_i64()?;
        let store_host = take_host(input, sys_flag & message_flag::STORE_HOST_V6 != 0)?;
        let reconsume_times = input.try_get_i32()?;
        let _prepared_at = input.try_get_u64()?;
        let body = take_sized(input, 4)?.to_vec();
        if crc32fast::hash(&body) & CHECKSUM_BITS != body_crc {
            return Err(io::Error::other("a message's body does not match its checksum"));
        }
        let topic = String::from_utf8_lossy(take_sized(input, topic_length_bytes)?).into();
        let properties = String::from_utf8_lossy(take_sized(input, 2)?).into();
        Ok(Received {
            topic,
            queue,
            offset,
            position,
            flag,
            sys_flag,
            born_millis,
            born_host,
            store_millis,
            store_host,
            reconsume_times,
            properties,
            body,
        })
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        properties::get(&self.properties, name)
    }

    /// When a delayed message was due.
    pub fn due_millis(&self) -> Option<i64> {
        self.property(DUE_MILLIS)?.parse().ok()
    }

    /// The body as its producer's application wrote it.
    pub fn plain_body(&self) -> io::Result<Vec<u8>> {
        let mut plain = Vec::new();
        unpacked(self.sys_flag, &self.body)?.take(PLAIN_BODY_LEN_MAX + 1).read_to_end(&mut plain)?;
        if plain.len() as u64 > PLAIN_BODY_LEN_MAX {
            return Err(io::Error::other("it expands to more than 256 MiB"));
        }
        Ok(plain)
    }
}

/// Takes a length of `length_bytes` bytes, and then that many bytes.
fn take_sized<'a>(input: &mut &'a [u8], length_bytes: usize) -> io::Result<&'a [u8]> {
    let len = input.try_get_uint(length_bytes)? as usize;
    input.split_off(..len).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn take_host(input: &mut &[u8], is_ipv6: bool) -> io::Result<SocketAddr> {
    let address: IpAddr = if is_ipv6 {
        Ipv6Addr::from_bits(input.try_get_u128()?).into()
    } else {
        Ipv4Addr::from_bits(input.try_get_u32()?).into()
    };
    Ok(SocketAddr::new(address, input.try_get_u32()? as u16))
}

/// Reads a body without the compression that `sys_flag` names. The caller has to limit how much it reads.
pub fn unpacked(sys_flag: i32, body: &[u8]) -> io::Result<Box<dyn Read + '_>> {
    if sys_flag & message_flag::COMPRESSED == 0 {
        return Ok(Box::new(body));
    }
    Ok(match sys_flag & message_flag::COMPRESSION {
        message_flag::LZ4 => Box::new(lz4_flex::frame::FrameDecoder::new(body)),
        message_flag::ZSTD => {
            Box::new(ruzstd::decoding::StreamingDecoder::new(body).map_err(io::Error::other)?)
        }
        _ => Box::new(flate2::read::ZlibDecoder::new(body)),
    })
}
