//! The leases in a snapshot. Each is stored as its difference from the one before, as there may be a million.

use super::holders::NAMELESS;
use super::{Leases, OpenLease, QueueLeases};
use crate::lease::{LeaseTime, OnExpiry, OrderKey};
use crate::record::codec::{Field, get};

/// What the first lease of a queue is compared with.
const BLANK: OpenLease = OpenLease {
    offset: 0,
    deadline: LeaseTime::PAST,
    attempt: 0,
    on_expiry: OnExpiry::NextAttempt,
    key: OrderKey::UNORDERED,
    given_millis: 0,
    nonce: 0,
    holder: NAMELESS,
};

/// The numbers of a lease besides its offset. A bit of one byte says of each whether it is stored.
type Numbers = [u64; 7];

impl Field<'_> for Leases {
    fn put(&self, out: &mut Vec<u8>) {
        self.clock.put(out);
        let (hashes, names): (Vec<_>, Vec<_>) = self.holders.names().unzip();
        names.put(out);
        for (group, queue, leases) in self.iter() {
            group.put(out);
            queue.put(out);
            leases.next.put(out);
            (leases.open_count() as u32).put(out);
            let mut offset = 0;
            let mut before = numbers_of(&BLANK, &hashes);
            for lease in leases.iter() {
                put_varint(lease.offset - offset, out);
                let numbers = numbers_of(lease, &hashes);
                put_differences(&before, &numbers, out);
                offset = lease.offset;
                before = numbers;
            }
        }
    }

    /// Takes all of `input`.
    fn get(input: &mut &[u8]) -> Option<Leases> {
        let mut all = Leases { clock: get(input)?, ..Leases::default() };
        let names: Vec<&str> = get(input)?;
        while !input.is_empty() {
            let group: &str = get(input)?;
            let queue = get(input)?;
            let next = get(input)?;
            let mut open = Vec::new();
            let mut offset: u64 = 0;
            let mut numbers = numbers_of(&BLANK, &[]);
            for _ in 0..get::<u32>(input)? {
                let distance = get_varint(input).filter(|&distance| distance > 0 || open.is_empty())?;
                offset = offset.checked_add(distance)?;
                add_differences(&mut numbers, input)?;
                let [deadline, attempt, on_expiry, key, given_millis, nonce, holder] = numbers;
                let name = match (holder as usize).checked_sub(1) {
                    Some(place) => names.get(place)?,
                    None => "",
                };
                open.push(OpenLease {
                    offset,
                    deadline: LeaseTime(deadline as i64),
                    attempt: attempt as u32,
                    on_expiry: get(&mut &[on_expiry as u8][..])?,
                    key: OrderKey(key as u32),
                    given_millis: given_millis as i64,
                    nonce: nonce as u32,
                    holder: all.holders.add(name, 1),
                });
            }
            all.open_count += open.len();
            let groups = all.by_queue.entry(queue).or_default();
            if groups.insert(group.into(), QueueLeases::new(next, &open)).is_some() {
                return None;
            }
        }
        Some(all)
    }
}

/// A holder is numbered by its place among the sorted `holders`, from 1.
fn numbers_of(lease: &OpenLease, holders: &[u64]) -> Numbers {
    [
        lease.deadline.0 as u64,
        lease.attempt.into(),
        lease.on_expiry as u64,
        lease.key.0.into(),
        lease.given_millis as u64,
        lease.nonce.into(),
        holders.binary_search(&lease.holder).map_or(0, |place| place as u64 + 1),
    ]
}

fn put_differences(before: &Numbers, numbers: &Numbers, out: &mut Vec<u8>) {
    let bits_at = out.len();
    out.push(0);
    for (bit, (old, new)) in before.iter().zip(numbers).enumerate() {
        let difference = new.wrapping_sub(*old) as i64;
        if difference != 0 {
            out[bits_at] |= 1 << bit;
            // The sign goes into the lowest bit, so that a small step back is short too.
            put_varint((difference << 1 ^ difference >> 63) as u64, out);
        }
    }
}

fn add_differences(numbers: &mut Numbers, input: &mut &[u8]) -> Option<()> {
    let bits: u8 = get(input)?;
    for (bit, number) in numbers.iter_mut().enumerate() {
        if bits & 1 << bit != 0 {
            let folded = get_varint(input)?;
            *number = number.wrapping_add(folded >> 1 ^ (folded & 1).wrapping_neg());
        }
    }
    Some(())
}

/// Seven bits in each byte, the lowest first. The high bit says that another byte follows.
fn put_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn get_varint(input: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte: u8 = get(input)?;
        number |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
