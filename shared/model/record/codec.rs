//! The fields that records and snapshots are made of. Numbers are little-endian.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::ops::Range;
use std::time::Duration;

use bytes::BufMut;
use roaring::RoaringTreemap;

use crate::entry::IndexId;
use crate::lane::{Lane, Ticket};
use crate::levels::LevelTable;
use crate::units::{Position, Queue, Time, TopicId};

/// A value with a stored form.
pub trait Field<'a>: Sized {
    /// Appends the stored form.
    fn put(&self, out: &mut Vec<u8>);
    /// Reads a value and advances `input` past it. `None` if the bytes run out or make no sense.
    fn get(input: &mut &'a [u8]) -> Option<Self>;
}

/// `Field::get` for a type that is inferred.
pub fn get<'a, T: Field<'a>>(input: &mut &'a [u8]) -> Option<T> {
    T::get(input)
}

/// Stores integers as their little-endian bytes.
macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Field<'_> for $integer {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
            #[inline]
            fn get(input: &mut &[u8]) -> Option<Self> {
                let (bytes, rest) = input.split_first_chunk()?;
                *input = rest;
                Some(Self::from_le_bytes(*bytes))
            }
        }
    )*};
}
integers!(u8, u16, u32, u64, u128, i32, i64);

/// Stores a struct as its fields, in the order given here.
#[macro_export]
macro_rules! stored_as_fields {
    ($type:ty { $($field:tt),* }) => {
        impl $crate::record::codec::Field<'_> for $type {
            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::record::codec::Field::put(&self.$field, out);)*
            }
            #[inline]
            fn get(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::record::codec::get(input)?),* })
            }
        }
    };
}
pub use stored_as_fields;

/// Stores an enum without fields as its discriminant, in one byte.
macro_rules! stored_as_code {
    ($type:ident { $($variant:ident),* }) => {
        impl $crate::record::codec::Field<'_> for $type {
            fn put(&self, out: &mut Vec<u8>) {
                // The match makes the compiler notice a variant that is missing from the list.
                match self {
                    $($type::$variant)|* => out.push(*self as u8),
                }
            }
            fn get(input: &mut &[u8]) -> Option<Self> {
                let code: u8 = $crate::record::codec::get(input)?;
                [$($type::$variant),*].into_iter().find(|&variant| variant as u8 == code)
            }
        }
    };
}
pub(crate) use stored_as_code;

stored_as_fields!(Position { 0 });
stored_as_fields!(Time { 0 });
stored_as_fields!(TopicId { 0 });
stored_as_fields!(Lane { 0 });
stored_as_fields!(Queue { topic, id });
stored_as_fields!(Range<u64> { start, end });

impl Field<'_> for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_u8((*self).into());
    }
    fn get(input: &mut &[u8]) -> Option<bool> {
        get::<u8>(input).map(|byte| byte != 0)
    }
}

/// One word: the offset above the lane's byte.
impl Field<'_> for Ticket {
    fn put(&self, out: &mut Vec<u8>) {
        (self.offset << 8 | u64::from(self.lane.0)).put(out);
    }
    fn get(input: &mut &[u8]) -> Option<Ticket> {
        get(input).map(|both: u64| Ticket { lane: Lane(both as u8), offset: both >> 8 })
    }
}

/// A 16-bit length, and UTF-8.
impl<'a> Field<'a> for &'a str {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_u16_le(u16::try_from(self.len()).expect("names and properties have lower limits"));
        out.put_slice(self.as_bytes());
    }
    fn get(input: &mut &'a [u8]) -> Option<&'a str> {
        let len = usize::from(get::<u16>(input)?);
        str::from_utf8(input.split_off(..len)?).ok()
    }
}

impl Field<'_> for String {
    fn put(&self, out: &mut Vec<u8>) {
        self.as_str().put(out);
    }
    fn get(input: &mut &[u8]) -> Option<String> {
        get::<&str>(input).map(String::from)
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        put_list(self.iter(), out);
    }
    fn get(input: &mut &'a [u8]) -> Option<Vec<T>> {
        (0..get::<u32>(input)?).map(|_| get(input)).collect()
    }
}

/// Appends a 32-bit count and the items, as a `Vec` is stored.
pub fn put_list<'a, 'b, T: Field<'a> + 'b>(items: impl ExactSizeIterator<Item = &'b T>, out: &mut Vec<u8>) {
    out.put_u32_le(items.len() as u32);
    for item in items {
        item.put(out);
    }
}

/// A byte that says whether the value follows.
impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        put_if_some(self, out);
    }
    fn get(input: &mut &'a [u8]) -> Option<Option<T>> {
        if get(input)? { get(input).map(Some) } else { Some(None) }
    }
}

/// Appends a value if there is one, and nothing otherwise. That serves for the last field of a head.
#[inline]
pub fn put_if_some<'a>(value: &Option<impl Field<'a>>, out: &mut Vec<u8>) {
    if let Some(value) = value {
        value.put(out);
    }
}

impl<'a, A: Field<'a>, B: Field<'a>> Field<'a> for (A, B) {
    fn put(&self, out: &mut Vec<u8>) {
        self.0.put(out);
        self.1.put(out);
    }
    fn get(input: &mut &'a [u8]) -> Option<Self> {
        Some((get(input)?, get(input)?))
    }
}

/// As a list of pairs.
impl<'a, K: Field<'a> + Ord, V: Field<'a>> Field<'a> for BTreeMap<K, V> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u32).put(out);
        for (key, value) in self {
            key.put(out);
            value.put(out);
        }
    }
    fn get(input: &mut &'a [u8]) -> Option<Self> {
        (0..get::<u32>(input)?).map(|_| get(input)).collect()
    }
}

impl Field<'_> for RoaringTreemap {
    fn put(&self, out: &mut Vec<u8>) {
        self.serialize_into(out).expect("a vector takes any write");
    }

    fn get(input: &mut &[u8]) -> Option<RoaringTreemap> {
        RoaringTreemap::deserialize_from(input).ok()
    }
}

/// Always as an IPv6 address and a port.
impl Field<'_> for SocketAddr {
    fn put(&self, out: &mut Vec<u8>) {
        let address = match self.ip() {
            IpAddr::V4(address) => address.to_ipv6_mapped(),
            IpAddr::V6(address) => address,
        };
        address.to_bits().put(out);
        self.port().put(out);
    }

    fn get(input: &mut &[u8]) -> Option<SocketAddr> {
        Some(SocketAddr::new(Ipv6Addr::from_bits(get(input)?).to_canonical(), get(input)?))
    }
}

/// A lane as its number, and a queue after a zero, which is no lane's number.
impl Field<'_> for IndexId {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            IndexId::Lane(lane) => lane.put(out),
            IndexId::Queue(queue) => {
                0u8.put(out);
                queue.put(out);
            }
        }
    }

    fn get(input: &mut &[u8]) -> Option<IndexId> {
        Some(match get(input)? {
            0u8 => IndexId::Queue(get(input)?),
            lane => IndexId::Lane(Lane(lane)),
        })
    }
}

/// As a list of delays in milliseconds.
impl Field<'_> for LevelTable {
    fn put(&self, out: &mut Vec<u8>) {
        let millis: Vec<u64> = self.delays().iter().map(|delay| delay.as_millis() as u64).collect();
        millis.put(out);
    }

    fn get(input: &mut &[u8]) -> Option<LevelTable> {
        let millis: Vec<u64> = get(input)?;
        LevelTable::new(millis.into_iter().map(Duration::from_millis).collect()).ok()
    }
}
