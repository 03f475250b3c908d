//! Reading what RocketMQ writes as JSON, in which a number that is a key has no quotes.

use serde::de::DeserializeOwned;

pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(&with_quoted_keys(bytes))
}

/// Puts quotes round each number that is a key. Real JSON stays as it is.
pub fn with_quoted_keys(mut rest: &[u8]) -> Vec<u8> {
    let mut json = Vec::with_capacity(rest.len());
    while let Some(&first) = rest.first() {
        let number_len = rest.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'-').count();
        let token_len = if first == b'"' { string_len(rest) } else { number_len.max(1) };
        let (token, after) = rest.split_at(token_len);
        if number_len > 0 && after.trim_ascii_start().starts_with(b":") {
            json.push(b'"');
            json.extend_from_slice(token);
            json.push(b'"');
        } else {
            json.extend_from_slice(token);
        }
        rest = after;
    }
    json
}

/// The length of the string that `bytes` starts with, its quotes included.
fn string_len(bytes: &[u8]) -> usize {
    let mut at = 1;
    while at < bytes.len() && bytes[at] != b'"' {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    bytes.len().min(at + 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_bare_keys_get_quotes() {
        let json = super::with_quoted_keys(br#"{"t@g":{0:12, -1 : [3,4]},"a\"{5:":"6:"}"#);
        assert_eq!(json, br#"{"t@g":{"0":12, "-1" : [3,4]},"a\"{5:":"6:"}"#);
    }
}
