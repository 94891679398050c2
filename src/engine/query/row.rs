//! A row as a query sees it: typed columns first, and then the record.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::archive::LiveSegment;
use crate::table::expr::Fields;
use crate::table::{FILTERED_COLUMN, Fault, Header, Row, Value};

/// The columns that come from a segment's place in the table.
pub const PLACE_COLUMNS: [&str; 2] = ["_partition", "_generation"];

pub struct QueryRow<'a> {
    pub live: &'a LiveSegment,
    pub columns: &'a BTreeMap<&'a str, Vec<Value>>,
    pub number: usize,
    pub row: Row<'a>,
}

impl Fields for QueryRow<'_> {
    fn field(&self, name: &str) -> Result<Value, Fault> {
        match (self.columns.get(name), name) {
            (Some(values), _) => Ok(values[self.number].clone()),
            (None, "_partition") => Ok(Value::Int(self.live.segment.partition.into())),
            (None, "_generation") => Ok(Value::Int(self.live.segment.generation as i64 + 1)),
            (None, _) => self.row.field(name),
        }
    }
}

impl QueryRow<'_> {
    pub fn is_filtered_out(&self) -> bool {
        self.columns
            .get(FILTERED_COLUMN)
            .is_some_and(|hidden| hidden[self.number] == Value::Bool(true))
    }

    /// A predicate compares keys and values as text where it can. The output must not depend on their content.
    pub fn output(&self, name: &str) -> Result<Value, Fault> {
        let record = self.row.record;
        let binary = |bytes: &Option<Bytes>| {
            bytes
                .as_ref()
                .map_or(Value::Null, |bytes| Value::Bytes(bytes.to_vec()))
        };
        let pair = |header: &Header| {
            Value::Map(vec![
                (
                    "key".into(),
                    String::from_utf8_lossy(&header.key)[..].into(),
                ),
                ("value".into(), binary(&header.value)),
            ])
        };
        Ok(match name {
            "_key" => binary(&record.key),
            "_value" => binary(&record.value),
            "_headers" => Value::List(record.headers.iter().map(pair).collect()),
            _ => self.field(name)?,
        })
    }
}
