//! Avro values.

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{Name, RecordField, ResolvedSchema};
use apache_avro::types::Value as Avro;

use super::schema::WriterSchema;
use crate::error::Result;
use crate::table::value::Value;

/// The most that one block, text or list may take once it is unpacked.
const LARGEST_PIECE: usize = 32 << 20;

/// The library keeps one limit for the process, fixed at its first use.
pub fn limit_memory() {
    apache_avro::util::max_allocation_bytes(LARGEST_PIECE);
}

/// Refuses a list whose items take no bytes: a few bytes could then stand for any number of values.
pub fn check_schema<'s>(schema: &'s Schema, names: &ResolvedSchema<'s>) -> Result<(), String> {
    weigh(schema, names, &mut HashMap::new())
        .map(drop)
        .ok_or_else(|| "it has a list of items that take no bytes".into())
}

/// Whether each value takes a byte or more. None if a list's items do not. `known` has the records seen so far.
fn weigh<'s>(
    schema: &'s Schema,
    names: &ResolvedSchema<'s>,
    known: &mut HashMap<&'s Name, bool>,
) -> Option<bool> {
    match schema {
        Schema::Null => Some(false),
        Schema::Fixed(fixed) => Some(fixed.size > 0),
        Schema::Array(array) => {
            weigh(&array.items, names, known).filter(|takes_bytes| *takes_bytes)
        }
        Schema::Map(map) => weigh(&map.types, names, known).and(Some(true)),
        Schema::Union(union) => union
            .variants()
            .iter()
            .try_fold(true, |_, one| weigh(one, names, known).and(Some(true))),
        Schema::Ref { name } => names
            .get_names()
            .get(name)
            .map_or(Some(true), |named| weigh(named, names, known)),
        Schema::Record(record) => {
            if !known.contains_key(&record.name) {
                // A record can hold itself only through a union, a list or a map, which all take a byte.
                known.insert(&record.name, true);
                let weigh_field =
                    |any, field: &'s RecordField| Some(weigh(&field.schema, names, known)? || any);
                let takes_bytes = record.fields.iter().try_fold(false, weigh_field)?;
                known.insert(&record.name, takes_bytes);
            }
            known.get(&record.name).copied()
        }
        _ => Some(true),
    }
}

/// Reads single values that were written with one schema.
pub struct Datum {
    root: Schema,
    references: Vec<Schema>,
}

impl Datum {
    pub(super) fn new(schema: &WriterSchema) -> Result<Datum, String> {
        limit_memory();
        let references = schema.references.iter().map(|reference| &reference.text);
        let (root, references) =
            Schema::parse_str_with_list(&schema.text, references).map_err(|e| e.to_string())?;
        let datum = Datum { root, references };
        check_schema(
            &datum.root,
            &datum.names().map_err(|error| error.to_string())?,
        )?;
        Ok(datum)
    }

    fn names(&self) -> apache_avro::AvroResult<ResolvedSchema<'_>> {
        ResolvedSchema::new_with_schemata(self.references.iter().chain([&self.root]).collect())
    }

    pub(super) fn decode(&self, mut body: &[u8]) -> Option<Value> {
        let resolved = self.names().ok()?;
        let reader = GenericDatumReader::builder(&self.root)
            .resolved_writer_schemata(resolved.clone())
            .build()
            .ok()?;
        let avro = reader.read_value(&mut body).ok()?;
        // Bytes left over mean another schema wrote them, and the fields read are not the real ones.
        body.is_empty()
            .then(|| to_value(avro, &self.root, &resolved))?
    }
}

/// The schema is needed for the scale of decimals, which their values do not carry.
pub fn to_value(avro: Avro, schema: &Schema, names: &ResolvedSchema) -> Option<Value> {
    let named = |name: &Name| names.get_names().get(name).copied();
    let schema = if let Schema::Ref { name } = schema {
        named(name).unwrap_or(schema)
    } else {
        schema
    };
    match (avro, schema) {
        (Avro::Union(index, inner), Schema::Union(union)) => to_value(
            *inner,
            union.variants().get(index as usize).unwrap_or(schema),
            names,
        ),
        (Avro::Array(items), Schema::Array(array)) => items
            .into_iter()
            .map(|item| to_value(item, &array.items, names))
            .collect::<Option<_>>()
            .map(Value::List),
        (Avro::Map(entries), Schema::Map(map)) => {
            let entries = entries
                .into_iter()
                .map(|(key, value)| Some((key, to_value(value, &map.types, names)?)));
            let mut entries: Vec<_> = entries.collect::<Option<_>>()?;
            // They arrive in hash order, and a rebuilt segment must come out the same.
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            Some(Value::Map(entries))
        }
        (Avro::Record(fields), Schema::Record(record)) => {
            let fields = fields.into_iter().zip(&record.fields);
            let fields = fields
                .map(|((name, value), field)| Some((name, to_value(value, &field.schema, names)?)));
            fields.collect::<Option<_>>().map(Value::Map)
        }
        (Avro::Decimal(unscaled), Schema::Decimal(decimal)) => {
            Value::scaled(unscaled.into(), decimal.scale as i64)
        }
        (single, _) => Some(single_value(single)),
    }
}

fn single_value(avro: Avro) -> Value {
    match avro {
        Avro::Boolean(truth) => Value::Bool(truth),
        Avro::Int(number) | Avro::Date(number) | Avro::TimeMillis(number) => {
            Value::Int(number.into())
        }
        Avro::Long(number) | Avro::TimeMicros(number) => Value::Int(number),
        Avro::TimestampMillis(millis) | Avro::LocalTimestampMillis(millis) => Value::Int(millis),
        Avro::TimestampMicros(micros) | Avro::LocalTimestampMicros(micros) => {
            Value::Int(micros.div_euclid(1000))
        }
        Avro::TimestampNanos(nanos) | Avro::LocalTimestampNanos(nanos) => {
            Value::Int(nanos.div_euclid(1_000_000))
        }
        Avro::Float(number) => number.into(),
        Avro::Double(number) => Value::Float(number),
        Avro::Bytes(bytes) | Avro::Fixed(_, bytes) => Value::Bytes(bytes),
        Avro::String(text) | Avro::Enum(_, text) => Value::Text(text),
        Avro::BigDecimal(number) => Value::Decimal(number.to_string()),
        Avro::Uuid(id) => Value::Text(id.to_string()),
        Avro::Duration(length) => Value::Bytes(<[u8; 12]>::from(length).to_vec()),
        Avro::Null
        | Avro::Union(..)
        | Avro::Array(_)
        | Avro::Map(_)
        | Avro::Record(_)
        | Avro::Decimal(_) => Value::Null,
    }
}
