//! Takes values out of a record, and leaves the rest of it.

use super::blanking::{Aim, Blanking};
use super::decode::{Decoder, Payload, WantedFields, edit_document};
use super::element::Focus;
use super::envelope::envelope_only;
use super::name::check_name_depth;
use super::record::Record;
use super::row::Row;
use super::value::{Fault, Value};
use crate::error::{Result, invalid};

const HEADERS: &str = "_headers.";

/// Refuses what is no path into the payload or to a header.
pub fn check_path(path: &str) -> Result<()> {
    check_name_depth(path)?;
    let cause = match path.strip_prefix(HEADERS) {
        _ if path.split('.').any(str::is_empty) => "is no path; write names with dots between them",
        Some("__key_schema_id" | "__value_schema_id") => {
            "names the record's schema, without which it cannot be read"
        }
        Some(_) => return Ok(()),
        None if path == "_headers" || path.starts_with("__header$") => {
            "must name a header, as in `_headers.client-ip`"
        }
        None if envelope_only(path) => {
            "cannot be redacted, since offsets, keys and timestamps stay; erase such records instead"
        }
        None if path == "_value" => {
            "is the whole payload; name fields in it, or erase such records instead"
        }
        None => return Ok(()),
    };
    Err(invalid!("`{path}` {cause}"))
}

/// The record without the values at these paths. `is_theirs` chooses among the elements of lists.
///
/// A fault if it cannot be established that every such value is gone and that the record can still be read.
pub fn redact<'a>(
    record: &Record,
    decoder: &Decoder,
    paths: impl IntoIterator<Item = &'a String>,
    is_theirs: &mut dyn FnMut(Focus) -> bool,
) -> Result<Record, Fault> {
    let (mut edited, original) = (
        record.clone(),
        Row::new(record, decoder, &WantedFields::All),
    );
    for path in paths {
        if original.locate(path)?.is_empty() {
            continue;
        }
        // The reader has the last word on where a path leads, and the editor must have got to each such place.
        let found = Row::new(&edited, decoder, &WantedFields::paths([&path[..]])).locate(path)?;
        let is_stored = |value: &Value| value.is_filled() && *value != Value::Map(Vec::new());
        let mut blanking = Blanking::new(path, is_theirs);
        if path.starts_with(HEADERS) {
            edit_headers(&mut edited, &mut blanking)?;
        } else {
            edited.value = Some(decoder.edit(&edited, &mut blanking)?.into());
        }
        if blanking.reached < found.iter().filter(|one| is_stored(&one.value)).count() {
            return Err(Fault);
        }
    }
    let is_readable = || {
        matches!(
            decoder.payload(&edited, &WantedFields::All),
            Payload::Fields(_)
        )
    };
    if edited.value == record.value || is_readable() {
        Ok(edited)
    } else {
        Err(Fault)
    }
}

/// The headers of one name are a list.
fn edit_headers(record: &mut Record, blanking: &mut Blanking) -> Result<(), Fault> {
    let mut counts = foldhash::HashMap::<_, usize>::default();
    for header in &mut record.headers {
        let aim = blanking.aim(HEADERS.len(), &String::from_utf8_lossy(&header.key));
        let count = counts.entry(header.key.clone()).or_default();
        *count += 1;
        header.value = blanking.in_element(aim, *count - 1, |blanking| {
            match (aim, header.value.take()) {
                (Aim::Here, _) if blanking.takes() => Ok(None),
                (Aim::Inside(start), Some(bytes)) => {
                    edit_document(&bytes, start, blanking).map(|edited| Some(edited.into()))
                }
                (_, value) => Ok(value),
            }
        })?;
    }
    Ok(())
}
