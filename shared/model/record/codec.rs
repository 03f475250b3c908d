//! The fields that records and snapshots are made of. Numbers are little-endian.

use std::collections::BTreeMap;

use bytes::BufMut;

use crate::lane::{Lane, Ticket};
use crate::units::{Position, Queue, Time, TopicId};

/// A value with a stored form. `get` gives `None` if the bytes run out or make no sense.
pub trait Field<'a>: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn get(input: &mut &'a [u8]) -> Option<Self>;
}

pub fn get<'a, T: Field<'a>>(input: &mut &'a [u8]) -> Option<T> {
    T::get(input)
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Field<'_> for $integer {
            fn put(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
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
            fn put(&self, out: &mut Vec<u8>) {
                $($crate::record::codec::Field::put(&self.$field, out);)*
            }
            fn get(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::record::codec::get(input)?),* })
            }
        }
    };
}
pub use stored_as_fields;

stored_as_fields!(Position { 0 });
stored_as_fields!(Time { 0 });
stored_as_fields!(TopicId { 0 });
stored_as_fields!(Lane { 0 });
stored_as_fields!(Queue { topic, id });

impl Field<'_> for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.put_u8((*self).into());
    }
    fn get(input: &mut &[u8]) -> Option<bool> {
        get::<u8>(input).map(|byte| byte != 0)
    }
}

impl Field<'_> for Ticket {
    fn put(&self, out: &mut Vec<u8>) {
        (self.offset << 8 | u64::from(self.lane.0)).put(out);
    }
    fn get(input: &mut &[u8]) -> Option<Ticket> {
        get(input).map(|both: u64| Ticket { lane: Lane(both as u8), offset: both >> 8 })
    }
}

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

pub fn put_list<'a, 'b, T: Field<'a> + 'b>(items: impl ExactSizeIterator<Item = &'b T>, out: &mut Vec<u8>) {
    out.put_u32_le(items.len() as u32);
    items.for_each(|item| item.put(out));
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
