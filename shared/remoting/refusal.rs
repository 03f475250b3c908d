//! A response that is not a success.

/// A cause can quote what a client has sent, so it is cut to this many bytes.
const CAUSE_LEN_MAX: usize = 3000;

/// A result code other than success, and the remark that gives its cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Refusal {
    pub code: i32,
    pub cause: String,
}

impl Refusal {
    pub fn new(code: i32, cause: impl Into<String>) -> Refusal {
        let mut cause = cause.into();
        cause.truncate(cause.floor_char_boundary(CAUSE_LEN_MAX));
        Refusal { code, cause }
    }
}
