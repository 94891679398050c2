//! Whether bytes are really framed: only if they decode with the saved schema of the id that they seem to have.

use super::decoder::{Decoder, frame_in_header};
use super::framing::{Frame, Part};
use super::key::without_window;
use super::schema::SchemaId;
use crate::table::record::Record;

pub enum Framing<'a> {
    None,
    /// `is_likely` is false where the bytes could also be a number or a UUID.
    Fits {
        digest: &'a str,
        is_likely: bool,
    },
    /// They look framed, and the archive has no such schema.
    Unknown(SchemaId),
    /// They look framed, and do not decode with that schema.
    Misfit(SchemaId),
}

impl Decoder {
    pub fn framing(&self, record: &Record, part: Part) -> Framing<'_> {
        let Some(bytes) = part.of(record) else {
            return Framing::None;
        };
        let Some(mut frame) =
            frame_in_header(record, part, bytes).or_else(|| Frame::prefixed(bytes))
        else {
            return Framing::None;
        };
        let mut writer = self.writer_of(&frame);
        if writer.is_none()
            && part == Part::Key
            && let Some(inner) = without_window(bytes)
        {
            let Some(inner) = Frame::prefixed(inner) else {
                return Framing::None;
            };
            (writer, frame) = (self.writer_of(&inner), inner);
        }
        match writer {
            Some(digest) => Framing::Fits {
                digest,
                is_likely: frame.is_likely(),
            },
            None if !frame.is_likely() => Framing::None,
            None if self.knows(&frame.id) => Framing::Misfit(frame.id),
            None => Framing::Unknown(frame.id),
        }
    }
}
