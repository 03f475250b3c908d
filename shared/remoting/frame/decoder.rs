//! Turning a frame's bytes into a [`Frame`], without allocating for the usual ones.

use std::borrow::Cow;

use duemq_model::limits;

use super::{Encoding, Extent, FieldList, Frame, Malformed, PREFIX_LEN, binary_header, json_header};

/// A send from the Java client has up to this many fields, its signature included.
pub(super) const USUAL_FIELD_COUNT: usize = 16;

/// Reads one frame after another, and uses the same buffers for all of them.
#[derive(Default)]
pub struct FrameDecoder {
    /// Empty between frames. Only its capacity is kept.
    fields: FieldList<'static>,
    /// For a field of a JSON header that has escapes in it, as the properties of every send do.
    unescaped: String,
}

impl FrameDecoder {
    /// Calls `act` with the frame that `bytes` starts with, as [`Frame::decode`] would give it.
    #[inline]
    pub fn with_frame<T>(
        &mut self,
        bytes: &[u8],
        extent: Extent,
        act: impl FnOnce(&Frame) -> T,
    ) -> Result<T, Malformed> {
        let frame = decode(bytes, extent, std::mem::take(&mut self.fields), Some(&mut self.unescaped))?;
        let result = act(&frame);
        self.fields = emptied(frame.fields);
        Ok(result)
    }

    #[cfg(test)]
    pub(super) fn buffer_addresses(&self) -> [usize; 2] {
        [self.fields.as_ptr().addr(), self.unescaped.as_ptr().addr()]
    }
}

/// The same allocation without its contents, and so without their lifetime. A vector collects in place.
fn emptied(mut fields: FieldList<'_>) -> FieldList<'static> {
    fields.clear();
    fields.into_iter().map(|_| unreachable!("the list is empty")).collect()
}

/// `fields` is an empty list for the frame to fill.
pub(super) fn decode<'a>(
    bytes: &'a [u8],
    extent: Extent,
    fields: FieldList<'a>,
    unescaped: Option<&'a mut String>,
) -> Result<Frame<'a>, Malformed> {
    let header = &bytes[PREFIX_LEN..extent.header_end];
    let mut frame = match extent.encoding {
        Encoding::Json => json_header::read(header, fields, unescaped)?,
        Encoding::Binary => binary_header::read(header, fields)
            .ok_or_else(|| Malformed("a binary header is cut short".into()))?,
    };
    if frame.fields.len() > limits::FIELDS {
        return Err(Malformed(format!("a header has more than {} fields", limits::FIELDS)));
    }
    frame.body = Cow::Borrowed(&bytes[extent.header_end..extent.end.min(bytes.len())]);
    Ok(frame)
}
