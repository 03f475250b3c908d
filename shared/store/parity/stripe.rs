//! The parity of one stripe: a checksum for each of its pages, and the XOR of them all.

use duemq_model::record::codec::get;
use twox_hash::XxHash3_64;

/// The unit in which disks lose data, and in which the log is mended.
pub const PAGE: u64 = 4096;
const PAGES_PER_STRIPE: usize = 32;
/// How many bytes of a log file share one page of parity.
pub const STRIPE: u64 = PAGES_PER_STRIPE as u64 * PAGE;

const CHECK_LEN: usize = 8;

/// What is known of a stripe's first `covered` bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stripe {
    covered: u32,
    /// The length of a compacted file, which tells it from its other forms under the same name.
    /// It is 0 for a full segment.
    pub compacted_len: u32,
    crcs: [u32; PAGES_PER_STRIPE],
    xor: Vec<u8>,
}

impl Stripe {
    /// The length of the stored form.
    pub const LEN: usize = CHECK_LEN + (2 + PAGES_PER_STRIPE) * size_of::<u32>() + PAGE as usize;

    /// A stripe that covers nothing yet.
    pub fn new(compacted_len: u32) -> Stripe {
        Stripe { covered: 0, compacted_len, crcs: [0; _], xor: vec![0; PAGE as usize] }
    }

    pub fn covered(&self) -> u64 {
        self.covered.into()
    }

    /// Covers the `bytes` that follow. The earlier ones are not read again, so damage that they have
    /// suffered meanwhile does not get into the parity.
    pub fn extend(&mut self, mut bytes: &[u8]) {
        assert!(self.covered() + bytes.len() as u64 <= STRIPE, "the bytes go beyond the stripe");
        while !bytes.is_empty() {
            let page = (self.covered() / PAGE) as usize;
            let offset = (self.covered() % PAGE) as usize;
            let (piece, rest) = bytes.split_at(bytes.len().min(PAGE as usize - offset));
            let mut crc = crc32fast::Hasher::new_with_initial(self.crcs[page]);
            crc.update(piece);
            self.crcs[page] = crc.finalize();
            xor_into(&mut self.xor[offset..], piece);
            self.covered += piece.len() as u32;
            bytes = rest;
        }
    }

    /// The numbers of the pages that have changed. `bytes` are the covered ones, as the file has them now.
    pub fn changed_pages(&self, bytes: &[u8]) -> Vec<usize> {
        assert_eq!(bytes.len() as u64, self.covered());
        let pages = bytes.chunks(PAGE as usize).enumerate();
        let changed = pages.filter(|&(number, page)| crc32fast::hash(page) != self.crcs[number]);
        changed.map(|(number, _)| number).collect()
    }

    /// The covered bytes of the page `number` as they were, if all the other pages of `bytes` are good.
    pub fn rebuild(&self, bytes: &[u8], number: usize) -> Option<Vec<u8>> {
        let mut rebuilt = self.xor.clone();
        for (other, page) in bytes.chunks(PAGE as usize).enumerate() {
            if other == number {
                continue;
            }
            xor_into(&mut rebuilt, page);
        }
        rebuilt.truncate(bytes.len() - number * PAGE as usize);
        (crc32fast::hash(&rebuilt) == self.crcs[number]).then_some(rebuilt)
    }

    /// The stored form, which is valid under this `seed` only.
    pub fn encode(&self, seed: u64) -> Vec<u8> {
        let mut bytes = vec![0; CHECK_LEN];
        let numbers = [self.covered, self.compacted_len].into_iter().chain(self.crcs);
        bytes.extend(numbers.flat_map(u32::to_le_bytes));
        bytes.extend(&self.xor);
        let check = XxHash3_64::oneshot_with_seed(seed, &bytes[CHECK_LEN..]);
        bytes[..CHECK_LEN].copy_from_slice(&check.to_le_bytes());
        bytes
    }

    /// `None` if the stored form is damaged, or is that of another stripe.
    pub fn decode(bytes: &[u8; Stripe::LEN], seed: u64) -> Option<Stripe> {
        let rest = &mut bytes.as_slice();
        let check: u64 = get(rest)?;
        if XxHash3_64::oneshot_with_seed(seed, rest) != check {
            return None;
        }
        let covered = get(rest).filter(|&covered: &u32| u64::from(covered) <= STRIPE)?;
        let compacted_len = get(rest)?;
        let mut crcs = [0; _];
        for crc in &mut crcs {
            *crc = get(rest)?;
        }
        Some(Stripe { covered, compacted_len, crcs, xor: rest.to_vec() })
    }
}

fn xor_into(target: &mut [u8], bytes: &[u8]) {
    let (words, rest) = bytes.as_chunks();
    let (target_words, target_rest) = target[..bytes.len()].as_chunks_mut();
    for (target, word) in target_words.iter_mut().zip(words) {
        *target = (u128::from_ne_bytes(*target) ^ u128::from_ne_bytes(*word)).to_ne_bytes();
    }
    for (target, byte) in target_rest.iter_mut().zip(rest) {
        *target ^= byte;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_page_is_rebuilt_however_the_stripe_grew() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut bytes = vec![0; random.usize(1..=STRIPE as usize)];
            random.fill(&mut bytes);
            let mut stripe = Stripe::new(0);
            for piece in bytes.chunks(random.usize(1..10_000)) {
                stripe.extend(piece);
            }
            assert!(stripe.changed_pages(&bytes).is_empty(), "seed {seed}");

            for (number, page) in bytes.chunks(PAGE as usize).enumerate() {
                let mut damaged = bytes.clone();
                damaged[number * PAGE as usize + random.usize(..page.len())] ^= 1;
                assert_eq!(stripe.changed_pages(&damaged), [number], "seed {seed}");
                assert_eq!(stripe.rebuild(&damaged, number).unwrap(), page, "seed {seed}");
            }
        }
    }

    #[test]
    fn the_stored_form_is_valid_under_its_own_seed_only() {
        let mut stripe = Stripe::new(7);
        stripe.extend(b"some bytes");
        let stored = stripe.encode(1).try_into().unwrap();
        assert_eq!(Stripe::decode(&stored, 1), Some(stripe));
        assert_eq!(Stripe::decode(&stored, 2), None);
    }
}
