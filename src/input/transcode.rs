//! Text in another encoding than UTF-8.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};

use encoding_rs::{DecoderResult, Encoding};

use crate::error::{Result, invalid};

/// Refuses bytes that are not in the encoding, since a key with a replacement character would find nobody.
pub fn to_utf8(file: File, encoding: &'static Encoding) -> Result<File> {
    let (mut source, mut decoder) = (BufReader::new(file), encoding.new_decoder());
    let (mut text, mut buffer) = (tempfile::tempfile()?, vec![0; 64 << 10]);
    loop {
        let bytes = source.fill_buf()?;
        let is_last = bytes.is_empty();
        let (outcome, read, written) =
            decoder.decode_to_utf8_without_replacement(bytes, &mut buffer, is_last);
        if let DecoderResult::Malformed(..) = outcome {
            return Err(invalid!(
                "the text is not {}; save it as UTF-8, or set `encoding`",
                encoding.name()
            ));
        }
        text.write_all(&buffer[..written])?;
        source.consume(read);
        if is_last {
            text.rewind()?;
            return Ok(text);
        }
    }
}
