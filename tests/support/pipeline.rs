//! Making very many requests at once, to take a broker to its limits.

use std::collections::BTreeMap;

use duemq_client::Client;
use duemq_remoting::codes::result;
use duemq_remoting::frame::Kind;

use super::DEADLINE;

/// So many requests are posted before their replies are read.
const IN_FLIGHT: usize = 256;

/// Calls `post`, which posts one request, with each number below `count`.
/// Returns how many replies had each result code.
pub fn pipeline(
    client: &mut Client,
    count: usize,
    mut post: impl FnMut(&mut Client, usize),
) -> BTreeMap<i32, usize> {
    let mut codes = BTreeMap::new();
    for first in (0..count).step_by(IN_FLIGHT) {
        let end = count.min(first + IN_FLIGHT);
        for number in first..end {
            post(client, number);
        }
        for _ in first..end {
            *codes.entry(next_result(client)).or_default() += 1;
        }
    }
    codes
}

/// Like `pipeline`, for requests that all have to succeed.
#[track_caller]
pub fn all_succeed(client: &mut Client, count: usize, post: impl FnMut(&mut Client, usize)) {
    assert_eq!(pipeline(client, count, post), BTreeMap::from([(result::SUCCESS, count)]));
}

/// The result code of the next reply. Requests that the broker makes meanwhile are passed over.
pub fn next_result(client: &mut Client) -> i32 {
    loop {
        let frame = client.receive(DEADLINE).unwrap().expect("a reply");
        if frame.kind == Kind::Reply {
            return frame.code;
        }
    }
}
