//! Derives a row's typed columns from its envelope.

use std::ops::Range;

use super::convert::DataType;
use super::decode::{Payload, WantedFields, parse_json};
use super::definition::{Column, Definition, Encoding, TooLong};
use super::expr::Expr;
use super::row::Row;
use super::source::ColumnSource;
use super::time::TimeFormat;
use super::value::{Fault, Meaning, Value};
use crate::error::{At, Result, invalid};
use crate::support::text::fingerprint;

/// True for the rows that `filterFunction` hides.
pub const FILTERED_COLUMN: &str = "_filtered";
/// 1971 to 2071, the times that Pinot takes as valid.
const VALID_MILLIS: Range<i64> = 31_536_000_000..3_187_296_000_000;

/// A definition, ready to apply to records.
#[derive(Debug, Default)]
pub struct Projection {
    pub definition: Definition,
    /// The definition's columns, then [`FILTERED_COLUMN`] if it has a filter.
    pub columns: Vec<Derivation>,
}

#[derive(Debug)]
pub struct Derivation {
    pub column: Column,
    pub origin: ColumnSource,
    /// Gives the value before conversion, from the record alone: transforms that it depends on are written out.
    pub source: Expr,
    /// Changes whenever the same record could give another value.
    pub digest: String,
    default: Value,
    checked_time: Option<TimeFormat>,
}

/// One row's value in one column.
#[derive(Default)]
pub struct Cell {
    pub value: Value,
    /// It could not be decoded or converted, and is null.
    pub failed: bool,
    /// It was cut or replaced.
    pub sanitized: bool,
    /// The record has no value for it.
    pub missing: bool,
    /// Every cell of a request that is like the original is like the stored value too.
    pub lossless: bool,
}

impl Projection {
    pub fn new(definition: Definition) -> Result<Projection> {
        let mut columns = Vec::new();
        for column in &definition.columns {
            let origin = ColumnSource::of(column, &definition)?;
            let source = origin.expr(&column.name)?;
            let time = definition
                .time
                .as_ref()
                .filter(|time| definition.check_time && time.name == column.name);
            // The type's default would pass for what the transform gives.
            let lacks_transform = source
                .fields()
                .iter()
                .any(|field| definition.unusable_transforms.contains_key(*field));
            let derivation = Derivation::new(
                Column {
                    nullable: column.nullable || lacks_transform,
                    ..column.clone()
                },
                source,
                origin,
                time.map(|time| time.format.clone()),
            );
            columns.push(derivation.at(format_args!("column `{}`", column.name))?);
        }
        if let Some(filter) = &definition.filter {
            let origin = ColumnSource::computed(&filter_column(), filter, &definition)?;
            // No payload can answer for the filter.
            let source = match origin.expr(FILTERED_COLUMN)? {
                Expr::Fill(_, filter) => *filter,
                other => other,
            };
            columns.push(Derivation::new(filter_column(), source, origin, None)?);
        }
        Ok(Projection {
            definition,
            columns,
        })
    }

    /// Says of each of these columns that has a transform which cannot be run why it is null, and of the filter why it
    /// hides nothing.
    pub fn left_out<'a>(&self, columns: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let unusable = &self.definition.unusable_transforms;
        let of_column = |derivation: &Derivation| {
            let cause = derivation
                .source
                .fields()
                .into_iter()
                .find_map(|field| unusable.get(field))?;
            Some(format!(
                "`{}` is null unless the payload has it, since its transform uses {cause}, which is not supported",
                derivation.column.name
            ))
        };
        let filter = self.definition.unusable_filter.iter().map(|cause| {
            format!("no row is hidden, since filterFunction uses {cause}, which is not supported")
        });
        columns
            .into_iter()
            .filter_map(|name| of_column(self.column(name)?))
            .chain(filter)
            .collect()
    }

    /// A column that users can name.
    pub fn column(&self, name: &str) -> Option<&Derivation> {
        self.visible()
            .iter()
            .find(|derivation| derivation.column.name == name)
    }

    pub fn visible(&self) -> &[Derivation] {
        &self.columns[..self.definition.columns.len()]
    }

    pub fn filter(&self) -> Option<&Derivation> {
        self.columns.get(self.definition.columns.len())
    }
}

fn filter_column() -> Column {
    Column {
        name: FILTERED_COLUMN.into(),
        data_type: DataType::Boolean,
        multi: false,
        default: "false".into(),
        nullable: false,
        max_length: 0,
        too_long: TooLong::NoAction,
        trailing_zeros: false,
        decimal: None,
        encoding: Encoding::default(),
    }
}

impl Derivation {
    fn new(
        column: Column,
        source: Expr,
        origin: ColumnSource,
        checked_time: Option<TimeFormat>,
    ) -> Result<Derivation> {
        let default = column
            .data_type
            .convert(column.default.as_str().into())
            .ok()
            .filter(|value| {
                !value.is_null()
                    && column
                        .decimal
                        .is_none_or(|decimal| decimal.encode(value).is_some())
            });
        let default = default.ok_or_else(|| {
            invalid!(
                "defaultNullValue `{}` does not fit its type",
                column.default
            )
        })?;
        let meaning = Column {
            encoding: Encoding::default(),
            ..column.clone()
        };

        let digest = fingerprint(&(
            meaning,
            &origin.transforms,
            source.fields(),
            origin.split,
            &checked_time,
        ));
        Ok(Derivation {
            column,
            origin,
            source,
            digest,
            default,
            checked_time,
        })
    }

    /// The payload fields that `derivations` read.
    pub fn wanted<'a>(derivations: impl IntoIterator<Item = &'a Derivation>) -> WantedFields {
        WantedFields::paths(
            derivations
                .into_iter()
                .flat_map(|derivation| derivation.source.fields()),
        )
    }

    /// The payload's top-level field that is its original value, if it is that simple.
    pub fn plain_field(&self) -> Option<&str> {
        let Expr::Field(name) = &self.source else {
            return None;
        };
        (!name.starts_with('_') && !name.contains('.') && self.column.name != FILTERED_COLUMN)
            .then_some(name)
    }

    /// Whether converting this text, which has no control character, would leave it as it is.
    pub fn stores_unchanged(&self, text: &[u8]) -> bool {
        let Column {
            data_type,
            multi,
            max_length,
            ..
        } = self.column;
        data_type == DataType::String
            && !multi
            && text.len() <= max_length
            && self.checked_time.is_none()
    }

    pub fn derive(&self, row: &Row) -> Cell {
        let mut cell = self.derive_or_null(row);
        // Other engines' `NOT _filtered` would hide a null.
        if cell.value.is_null() && self.column.name == FILTERED_COLUMN {
            cell.value = Value::Bool(false);
        }
        cell
    }

    fn derive_or_null(&self, row: &Row) -> Cell {
        match self.source.evaluate(row) {
            // A tombstone has no payload to lack the field.
            Ok(Value::Null) if row.is_tombstone() => Cell {
                lossless: true,
                missing: true,
                ..Cell::default()
            },
            Ok(original) => self.convert(original),
            Err(Fault) => Cell {
                failed: true,
                ..Cell::default()
            },
        }
    }

    pub fn convert(&self, original: Value) -> Cell {
        let mut cell = Cell {
            lossless: original.elements().iter().all(|value| self.keeps(value)),
            missing: original.is_null(),
            ..Cell::default()
        };
        let original = if original.is_opaque() {
            original.into_plain()
        } else {
            original
        };
        let converted = match original {
            Value::List(items) if self.column.multi => self.list(items, &mut cell.sanitized),
            single if self.column.multi => self.list(vec![single], &mut cell.sanitized),
            single => self.single(single, &mut cell.sanitized),
        };
        cell.lossless &= !cell.sanitized;
        cell.value = match converted {
            Err(Fault) => {
                return Cell {
                    failed: true,
                    ..Cell::default()
                };
            }
            Ok(Value::Null) if self.column.nullable => Value::Null,
            Ok(Value::Null) if self.column.multi => Value::List(vec![self.default.clone()]),
            Ok(Value::Null) => self.default.clone(),
            Ok(value) => value,
        };
        cell
    }

    /// Whether the stored text is all that any path into the payload's field of its name could find in this row.
    pub fn holds_all_paths(&self, row: &Row) -> bool {
        fn is_json(value: &Value) -> bool {
            match value {
                Value::List(items) => items.iter().all(is_json),
                Value::Map(entries) => entries.iter().all(|(_, inner)| is_json(inner)),
                other => matches!(
                    other,
                    Value::Null
                        | Value::Bool(_)
                        | Value::Int(_)
                        | Value::Decimal(_)
                        | Value::Text(_)
                ),
            }
        }
        let name = self.column.name.as_str();
        let Payload::Fields(payload @ Value::Map(entries)) = &row.payload else {
            return row.is_tombstone();
        };
        let is_inside = |key: &str| {
            key.strip_prefix(name)
                .is_some_and(|rest| rest.starts_with('.'))
        };
        self.plain_field() == Some(name)
            && !entries.iter().any(|(key, _)| is_inside(key))
            && payload.get(name).is_none_or(|original| match original {
                Value::Text(text) => {
                    parse_json(text.as_bytes()).map_or(true, |document| is_json(&document))
                }
                // A STRING column takes a list of one for its item.
                Value::List(_) => self.column.data_type == DataType::Json && is_json(original),
                other => is_json(other),
            })
    }

    fn keeps(&self, original: &Value) -> bool {
        // A `where` converts the original just so. No request's cells are looked for in such a column.
        if self.column.data_type == DataType::Timestamp {
            return !original.is_opaque();
        }
        let is_default = matches!(original, Value::Logical(logical) if logical.meaning == Meaning::Unset && logical.plain.meaning().is_none());
        let original = if is_default {
            original.plain()
        } else {
            original
        };
        matches!(
            self.column.data_type,
            DataType::Int | DataType::Long | DataType::String
        ) && matches!(original, Value::Null | Value::Int(_) | Value::Text(_))
    }

    fn list(&self, items: Vec<Value>, sanitized: &mut bool) -> Result<Value, Fault> {
        let mut values = items
            .into_iter()
            .map(|item| self.single(item, sanitized))
            .collect::<Result<Vec<_>, _>>()?;
        values.retain(|value| !value.is_null());
        Ok(if values.is_empty() {
            Value::Null
        } else {
            Value::List(values)
        })
    }

    fn single(&self, original: Value, sanitized: &mut bool) -> Result<Value, Fault> {
        let is_whole_type = matches!(self.column.data_type, DataType::Int | DataType::Long);
        *sanitized |= is_whole_type
            && !matches!(original, Value::Int(_) | Value::Text(_))
            && original
                .decimal()
                .is_some_and(|number| !number.is_integer());
        let mut value = self.column.data_type.convert(original)?;
        if let Some(format) = self.checked_time.as_ref().filter(|_| !value.is_null())
            && !VALID_MILLIS.contains(&format.to_millis(&value)?)
        {
            return Err(Fault);
        }
        if !value.is_null()
            && self
                .column
                .decimal
                .is_some_and(|decimal| decimal.encode(&value).is_none())
        {
            return Err(Fault);
        }
        // It is stored in microseconds.
        if self.column.data_type == DataType::Timestamp
            && matches!(value, Value::Int(millis) if millis.checked_mul(1000).is_none())
        {
            return Err(Fault);
        }
        let limit = self.column.max_length;
        let excess_from = match &mut value {
            Value::Decimal(text) if !self.column.trailing_zeros && text.contains('.') => {
                text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
                None
            }
            Value::Text(text) => {
                let nul = text
                    .find('\0')
                    .filter(|_| self.column.data_type == DataType::String);
                if let (Some(nul), TooLong::NoAction) = (nul, self.column.too_long) {
                    text.truncate(nul);
                    *sanitized = true;
                }
                nul.into_iter().chain(utf16_limit(text, limit)).min()
            }
            Value::Bytes(bytes) => (bytes.len() > limit).then_some(limit),
            _ => None,
        };
        let Some(excess_from) = excess_from else {
            return Ok(value);
        };
        match (self.column.too_long, &mut value) {
            (TooLong::NoAction, _) => return Ok(value),
            (TooLong::Error, _) => return Err(Fault),
            (TooLong::TrimLength, Value::Text(text)) => text.truncate(excess_from),
            (TooLong::TrimLength, Value::Bytes(bytes)) => bytes.truncate(excess_from),
            _ => value = self.default.clone(),
        }
        *sanitized = true;
        Ok(value)
    }
}

/// The byte at which `text` passes `limit` UTF-16 units, which is how Pinot counts length.
fn utf16_limit(text: &str, limit: usize) -> Option<usize> {
    if text.len() <= limit {
        return None;
    }
    let mut units = 0;
    text.char_indices().find_map(|(at, letter)| {
        units += letter.len_utf16();
        (units > limit).then_some(at)
    })
}
