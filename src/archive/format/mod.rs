//! The bytes of `HEAD` and of pages. Everything is written in the newest format, and an older one is brought up to it
//! as it is read, so no other code sees more than one. See `docs/segment-format.md`.

mod v1;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, failure};

const VERSION: u32 = 2;
const MAGIC: &str = "segmentry ";

fn corrupt(cause: impl std::fmt::Display) -> Error {
    failure!(Damaged, "is corrupt: {cause}")
}

fn refuse_newer(version: &str) -> Result<()> {
    match version.parse::<u32>() {
        Ok(newer) if newer > VERSION => Err(failure!(
            Invalid,
            "has format version {newer}, and this release reads up to {VERSION}; upgrade Segmentry"
        )),
        _ => Ok(()),
    }
}

fn crc(json: &str) -> String {
    format!("{:08x}", crc32fast::hash(json.as_bytes()))
}

/// What follows the magic word on the first line, and the rest.
fn split_first_line(bytes: &[u8]) -> Option<(&str, &str)> {
    std::str::from_utf8(bytes)
        .ok()?
        .strip_prefix(MAGIC)?
        .split_once('\n')
}

/// A line with the format version and the CRC of the rest, then JSON.
pub fn encode_head(head: &impl Serialize) -> Bytes {
    let json = serde_json::to_string(head).unwrap_or_default();
    format!("{MAGIC}{VERSION} {}\n{json}", crc(&json)).into()
}

/// An error's message goes after the object's URI.
pub fn decode_head<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let damaged =
        |cause: &str| corrupt(format_args!("{cause}; rebuild it with `segmentry recover`"));
    let not_a_head = || damaged("it is not a table head");
    let (first_line, json) = split_first_line(bytes).ok_or_else(not_a_head)?;
    let (version, stated_crc) = first_line.split_once(' ').ok_or_else(not_a_head)?;
    refuse_newer(version)?;
    let decoded = match version {
        _ if stated_crc != crc(json) => return Err(damaged("it fails its CRC check")),
        v1::VERSION => v1::read_head(json),
        _ if version == VERSION.to_string() => serde_json::from_str(json),
        _ => return Err(not_a_head()),
    };
    decoded.map_err(|error| damaged(&error.to_string()))
}

/// A page states its own version, since it outlives the `HEAD` that wrote it.
pub fn encode_page(content: &impl Serialize) -> Result<Vec<u8>> {
    let text = format!(
        "{MAGIC}{VERSION}\n{}",
        serde_json::to_string(content).unwrap_or_default()
    );
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    Ok(compressor.compress(text.as_bytes())?)
}

/// An error's message goes after the object's URI.
pub fn decode_page<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T> {
    let text = zstd::decode_all(bytes).map_err(corrupt)?;
    match split_first_line(&text) {
        Some((version, json)) => refuse_newer(version).map(|()| serde_json::from_str(json))?,
        None => v1::read_page(name, &text),
    }
    .map_err(corrupt)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::error::ErrorKind;

    #[test]
    fn what_is_written_states_version_2_and_reads_back() {
        let content = json!({"commit": 7});
        let (head, page) = (encode_head(&content), encode_page(&content).unwrap());
        assert!(head.starts_with(b"segmentry 2 "));
        assert!(
            zstd::decode_all(&page[..])
                .unwrap()
                .starts_with(b"segmentry 2\n")
        );
        assert_eq!(decode_head::<Json>(&head).unwrap(), content);
        assert_eq!(decode_page::<Json>("ledger-leaf", &page).unwrap(), content);
    }

    #[test]
    fn a_newer_version_is_refused_by_name_and_is_no_damage() {
        let page = zstd::encode_all(&b"segmentry 3\n{}"[..], 1).unwrap();
        let refusals = [
            decode_head::<Json>(b"segmentry 3 0\n{}"),
            decode_page("gaps-leaf", &page),
        ];
        for error in refusals.map(Result::unwrap_err) {
            assert_eq!(error.kind, ErrorKind::Invalid);
            assert!(error.message.starts_with("has format version 3"), "{error}");
        }
    }

    #[test]
    fn a_head_with_a_wrong_crc_or_version_is_damaged() {
        let good = crc("{}");
        for first_line in [
            "1 00000000".into(),
            "2 00000000".into(),
            format!("0 {good}"),
            format!("x {good}"),
        ] {
            let error = decode_head::<Json>(format!("segmentry {first_line}\n{{}}").as_bytes())
                .unwrap_err();
            assert_eq!(error.kind, ErrorKind::Damaged, "{first_line}");
        }
    }
}
