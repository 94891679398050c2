//! The schema's fields.

use std::collections::BTreeMap;

use super::columns::column_position;
use super::section::Section;
use crate::error::{At, Result, invalid};
use crate::table::FixedPoint;
use crate::table::convert::DataType;
use crate::table::definition::{Column, Definition, Encoding, TooLong};
use crate::table::derive::FILTERED_COLUMN;
use crate::table::envelope::ENVELOPE_COLUMNS;
use crate::table::name::check_name_depth;
use crate::table::time::{TimeColumn, TimeFormat};

const DEFAULT_MAX_LENGTH: usize = 512;
const MOST_COLUMNS: usize = 2000;
const UNSUPPORTED_TYPES: [&str; 5] = ["MAP", "LIST", "STRUCT", "OPEN_STRUCT", "UUID"];

/// The formats of the dateTime fields, by name.
pub struct TimeFormats(BTreeMap<String, TimeFormat>);

impl TimeFormats {
    pub fn column(
        &self,
        definition: &Definition,
        name: &str,
        unit: Option<String>,
    ) -> Result<TimeColumn> {
        let column = &definition.columns[column_position(definition, name)?];
        let format = match (self.0.get(name), unit) {
            _ if column.data_type == DataType::Timestamp => TimeFormat::Timestamp,
            (Some(format), _) => format.clone(),
            (None, Some(unit)) => TimeFormat::parse(&format!("EPOCH|{unit}"))?,
            (None, None) => {
                return Err(invalid!(
                    "`{name}` must be in the schema's dateTimeFieldSpecs"
                ));
            }
        };
        let default = column
            .data_type
            .convert(column.default.as_str().into())
            .unwrap_or_default()
            .into_text();
        Ok(TimeColumn {
            name: name.into(),
            format,
            default,
        })
    }
}

/// `tableIndexConfig.nullHandlingEnabled`.
#[derive(Clone, Copy, PartialEq)]
pub enum NullHandling {
    Enabled,
    Disabled,
}

#[derive(Clone, Copy, PartialEq)]
enum FieldKind {
    Dimension,
    Metric,
    DateTime,
}

pub fn read(
    schema: &mut Section,
    index_config: NullHandling,
    definition: &mut Definition,
    unsupported: &mut Vec<String>,
) -> Result<TimeFormats> {
    schema.discard(&["schemaName", "description", "tags"]);
    let column_nulls = schema
        .flag("enableColumnBasedNullHandling")?
        .unwrap_or(false);
    let mut formats = BTreeMap::new();
    for (list, kind) in [
        ("dimensionFieldSpecs", FieldKind::Dimension),
        ("metricFieldSpecs", FieldKind::Metric),
        ("dateTimeFieldSpecs", FieldKind::DateTime),
    ] {
        schema.each(list, |field| {
            let type_name = field.required("dataType")?;
            if UNSUPPORTED_TYPES.contains(&type_name.to_ascii_uppercase().as_str()) {
                unsupported.push(format!(
                    "{} {type_name} (the column is left out)",
                    field.path("dataType")
                ));
                field.keys().iter().for_each(|key| field.discard(&[key]));
                return Ok(());
            }
            let mut column = read_field(field, &type_name, kind)?;
            let not_null = field.flag("notNull")?.unwrap_or(false);
            column.nullable = if column_nulls {
                !not_null
            } else {
                index_config == NullHandling::Enabled
            };
            if kind == FieldKind::DateTime {
                field.discard(&["granularity", "sampleValue"]);
                let format = match column.data_type {
                    DataType::Timestamp => field.text("format").map(|_| TimeFormat::Timestamp)?,
                    _ => TimeFormat::parse(&field.required("format")?).at(field.path("format"))?,
                };
                formats.insert(column.name.clone(), format);
            }
            if let Some(transform) = field.text("transformFunction")? {
                definition.transforms.insert(column.name.clone(), transform);
            }
            add(definition, column).at(field.path("name"))
        })?;
    }
    if definition.columns.is_empty() {
        return Err(invalid!(
            "schema: has no fields; list some in dimensionFieldSpecs, metricFieldSpecs or dateTimeFieldSpecs"
        ));
    }
    Ok(TimeFormats(formats))
}

fn add(definition: &mut Definition, column: Column) -> Result<()> {
    let name = column.name.as_str();
    if name.is_empty() || name.contains(char::is_whitespace) {
        return Err(invalid!("`{name}` is empty or has white space"));
    }
    if ENVELOPE_COLUMNS.contains(&name) || name == FILTERED_COLUMN {
        return Err(invalid!(
            "`{name}` is a column of every segment; choose another name, and fill it with a transform"
        ));
    }
    if definition
        .columns
        .iter()
        .any(|earlier| earlier.name == name)
    {
        return Err(invalid!("`{name}` is in the schema twice"));
    }
    check_name_depth(&column.name)?;
    if definition.columns.len() == MOST_COLUMNS {
        return Err(invalid!("a schema has at most {MOST_COLUMNS} columns"));
    }
    definition.columns.push(column);
    Ok(())
}

fn read_field(field: &mut Section, type_name: &str, kind: FieldKind) -> Result<Column> {
    let metric = kind == FieldKind::Metric;
    field.discard(&["fieldType", "description", "tags", "fieldId", "metadata"]);
    let data_type = DataType::named(type_name).ok_or_else(|| {
        let types =
            "INT, LONG, FLOAT, DOUBLE, BIG_DECIMAL, BOOLEAN, TIMESTAMP, STRING, JSON or BYTES";
        invalid!(
            "{}: `{type_name}` is not one of {types}",
            field.path("dataType")
        )
    })?;
    let multi = !field.flag("singleValueField")?.unwrap_or(true);
    if metric && !(data_type.is_numeric() || data_type == DataType::Bytes) {
        return Err(invalid!(
            "{}: a metric must be a number or BYTES",
            field.path("dataType")
        ));
    }
    if multi && (metric || data_type == DataType::Json) {
        return Err(invalid!(
            "{}: metrics and JSON fields cannot be multi-value",
            field.path("singleValueField")
        ));
    }
    let too_long = match field.text("maxLengthExceedStrategy")? {
        None if data_type == DataType::String => TooLong::TrimLength,
        None => TooLong::NoAction,
        Some(name) => serde_json::from_value(name.to_ascii_uppercase().into())
            .map_err(|error| invalid!("{}: {error}", field.path("maxLengthExceedStrategy")))?,
    };
    let decimal = if data_type == DataType::BigDecimal {
        fixed_point(field)?
    } else {
        None
    };
    Ok(Column {
        name: field.required("name")?,
        data_type,
        multi,
        default: field
            .json_text("defaultNullValue")
            .unwrap_or_else(|| built_in_default(data_type, kind)),
        nullable: false,
        max_length: field.number("maxLength")?.unwrap_or(DEFAULT_MAX_LENGTH),
        too_long,
        trailing_zeros: decimal.is_none() && field.flag("allowTrailingZeros")?.unwrap_or(false),
        decimal,
        encoding: Encoding::default(),
    })
}

fn fixed_point(field: &mut Section) -> Result<Option<FixedPoint>> {
    let Some(scale) = field.number::<u8>("scale")? else {
        return Ok(None);
    };
    let precision = field
        .number("precision")?
        .unwrap_or(FixedPoint::MOST_DIGITS);
    if !(scale.max(1)..=FixedPoint::MOST_DIGITS).contains(&precision) {
        return Err(invalid!(
            "{}: must be from `scale` to {}",
            field.path("precision"),
            FixedPoint::MOST_DIGITS
        ));
    }
    Ok(Some(FixedPoint { precision, scale }))
}

fn built_in_default(data_type: DataType, kind: FieldKind) -> String {
    let metric = kind == FieldKind::Metric;
    match data_type {
        DataType::Int if !metric => i32::MIN.to_string(),
        DataType::Long if !metric => i64::MIN.to_string(),
        DataType::Float | DataType::Double if !metric => "-Infinity".into(),
        DataType::String | DataType::Json => "null".into(),
        DataType::Bytes => String::new(),
        _ => "0".into(),
    }
}
