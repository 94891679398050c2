//! Avro container files.

use std::fs::File;
use std::io::BufReader;

use apache_avro::Reader;
use apache_avro::schema::ResolvedSchema;

use super::rows::{Content, Visit};
use crate::error::{Result, invalid};
use crate::table::Value;
use crate::table::decode::avro::{check_schema, limit_memory, to_value};

pub fn read(file: File, visit: &mut Visit) -> Result<()> {
    limit_memory();
    let unreadable = |error| invalid!("its Avro header cannot be read: {error}");
    let reader = Reader::new(BufReader::new(file)).map_err(unreadable)?;
    let schema = reader.writer_schema().clone();
    let names = ResolvedSchema::try_from(&schema).map_err(unreadable)?;
    check_schema(&schema, &names)
        .map_err(|cause| invalid!("its Avro header cannot be used: {cause}"))?;
    for (record, number) in reader.zip(1..) {
        // The library's message can quote the value.
        let value = record
            .ok()
            .and_then(|record| to_value(record, &schema, &names));
        match value.ok_or_else(|| {
            invalid!("record {number} cannot be read: the file is cut short, or a block or a value is too large")
        })? {
            fields @ Value::Map(_) => visit(number, Content::Fields(fields))?,
            _ => return Err(invalid!("its values are not records with named fields")),
        }
    }
    Ok(())
}
