//! Which columns a segment has, and how each is encoded.

use std::collections::BTreeSet;
use std::sync::Arc;

use parquet::basic::{
    Compression, ConvertedType, Encoding as PageEncoding, GzipLevel, LogicalType, Repetition,
    Type as Physical, ZstdLevel,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::schema::types::{ColumnDescPtr, SchemaDescPtr, SchemaDescriptor, Type, TypePtr};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::table::decode::Decoder;
use crate::table::{Codec, Column, DataType, Encoding, FixedPoint, envelope_only};

pub(super) const OFFSET: usize = 0;
pub(super) const TIMESTAMP: usize = 1;
pub(super) const TIMESTAMP_TYPE: usize = 2;
pub(super) const KEY: usize = 3;
pub(super) const VALUE: usize = 4;
pub(super) const HEADER_KEY: usize = 5;
pub(super) const HEADER_VALUE: usize = 6;
/// The envelope takes the first leaf columns, and each typed column takes one more.
pub const ENVELOPE_LEAVES: usize = 7;

/// The leaves that it takes to read these fields of a record.
pub fn envelope_leaves<'a>(
    fields: impl IntoIterator<Item = &'a str>,
    decoder: &Decoder,
) -> BTreeSet<usize> {
    let leaves = |name: &str| match name {
        "_offset" => &[][..],
        "_timestamp" => &[TIMESTAMP],
        "_timestamp_type" => &[TIMESTAMP_TYPE],
        // A header may name the schema.
        _ if !envelope_only(name) && decoder.schema_count > 0 => &[VALUE, HEADER_KEY, HEADER_VALUE],
        _ if !envelope_only(name) => &[VALUE],
        _ if name.trim_start_matches('_').starts_with("key") => &[KEY, HEADER_KEY, HEADER_VALUE],
        _ => &[HEADER_KEY, HEADER_VALUE],
    };
    fields
        .into_iter()
        .flat_map(leaves)
        .copied()
        .chain([OFFSET])
        .collect()
}

pub fn has_payloads(leaves: &BTreeSet<usize>) -> bool {
    leaves.contains(&VALUE)
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredColumn {
    pub name: String,
    pub data_type: DataType,
    pub multi: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decimal: Option<FixedPoint>,
    /// For a TIMESTAMP: stored in microseconds, the only unit in which Iceberg's readers filter it rightly. Format 1 has
    /// milliseconds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub micros: bool,
    #[serde(flatten)]
    pub encoding: Encoding,
}

/// All that it takes to read a stored value.
#[derive(Clone, Copy)]
pub struct ValueType {
    pub data_type: DataType,
    pub decimal: Option<FixedPoint>,
    pub micros: bool,
}

impl ValueType {
    pub fn of(column: &Column) -> ValueType {
        ValueType {
            data_type: column.data_type,
            decimal: column.decimal,
            micros: column.data_type == DataType::Timestamp,
        }
    }

    /// What a whole number is multiplied by to be stored.
    pub fn scale(self) -> i64 {
        if self.micros { 1000 } else { 1 }
    }
}

impl StoredColumn {
    pub fn value_type(&self) -> ValueType {
        ValueType {
            data_type: self.data_type,
            decimal: self.decimal,
            micros: self.micros,
        }
    }

    /// Inverted and range indexes share one block.
    pub fn has_index_block(&self) -> bool {
        self.encoding.inverted || self.encoding.range
    }

    /// Whether the other's chunks can be copied in place of its own.
    pub fn same_chunks(&self, other: &StoredColumn) -> bool {
        let plain = |column: &StoredColumn| StoredColumn {
            encoding: Encoding {
                inverted: false,
                range: false,
                ..column.encoding.clone()
            },
            ..column.clone()
        };
        plain(self) == plain(other)
    }
}

pub struct Layout {
    pub codec: Codec,
    pub columns: Vec<StoredColumn>,
    pub(super) schema: SchemaDescPtr,
    properties: Vec<WriterPropertiesPtr>,
}

impl Layout {
    pub fn new(codec: Codec, columns: Vec<StoredColumn>) -> Result<Arc<Layout>> {
        let plain = |name, physical, repetition| {
            Type::primitive_type_builder(name, physical)
                .with_repetition(repetition)
                .build()
                .map(Arc::new)
        };
        let header = vec![
            plain("key", Physical::BYTE_ARRAY, Repetition::REQUIRED)?,
            plain("value", Physical::BYTE_ARRAY, Repetition::OPTIONAL)?,
        ];
        let header = Type::group_type_builder("element")
            .with_repetition(Repetition::REQUIRED)
            .with_fields(header)
            .build()?;
        let mut fields = vec![
            plain("_offset", Physical::INT64, Repetition::REQUIRED)?,
            plain("_timestamp", Physical::INT64, Repetition::REQUIRED)?,
            plain("_timestamp_type", Physical::INT32, Repetition::REQUIRED)?,
            plain("_key", Physical::BYTE_ARRAY, Repetition::OPTIONAL)?,
            plain("_value", Physical::BYTE_ARRAY, Repetition::OPTIONAL)?,
            list("_headers", Repetition::REQUIRED, header.into())?,
        ];
        for column in &columns {
            fields.push(match column.multi {
                true => list(
                    &column.name,
                    Repetition::OPTIONAL,
                    typed("element", column.value_type(), Repetition::REQUIRED)?,
                )?,
                false => typed(&column.name, column.value_type(), Repetition::OPTIONAL)?,
            });
        }
        let schema = SchemaDescriptor::new(
            Type::group_type_builder("segment")
                .with_fields(fields)
                .build()?
                .into(),
        );
        let mut layout = Layout {
            codec,
            columns,
            schema: schema.into(),
            properties: Vec::new(),
        };
        layout.properties = (0..layout.leaves())
            .map(|leaf| properties(&layout, leaf))
            .collect();
        Ok(layout.into())
    }

    pub fn leaves(&self) -> usize {
        ENVELOPE_LEAVES + self.columns.len()
    }

    pub fn leaf_of(&self, column: &str) -> Option<usize> {
        self.columns
            .iter()
            .position(|stored| stored.name == column)
            .map(|position| ENVELOPE_LEAVES + position)
    }

    /// The typed column of a leaf. None for the envelope.
    pub fn column(&self, leaf: usize) -> Option<&StoredColumn> {
        self.columns.get(leaf.checked_sub(ENVELOPE_LEAVES)?)
    }

    /// Whether the other's row groups can be copied in place of its own.
    pub fn same_groups(&self, other: &Layout) -> bool {
        (self.codec, self.columns.len()) == (other.codec, other.columns.len())
            && self
                .columns
                .iter()
                .zip(&other.columns)
                .all(|(own, other)| own.same_chunks(other))
    }

    pub fn has_terms(&self, leaf: usize) -> bool {
        self.column(leaf)
            .is_some_and(|column| column.encoding.has_terms())
    }

    pub(super) fn indexed_leaves(&self) -> impl Iterator<Item = usize> {
        (0..self.leaves()).filter(|leaf| {
            self.column(*leaf)
                .is_some_and(StoredColumn::has_index_block)
        })
    }

    pub(super) fn descriptor(&self, leaf: usize) -> ColumnDescPtr {
        self.schema.column(leaf)
    }

    pub(super) fn properties(&self, leaf: usize) -> WriterPropertiesPtr {
        self.properties[leaf].clone()
    }

    pub(super) fn codec_of(&self, leaf: usize) -> Codec {
        self.column(leaf)
            .and_then(|column| column.encoding.codec)
            .unwrap_or(self.codec)
    }

    pub(super) fn has_dictionary(&self, leaf: usize) -> bool {
        self.column(leaf)
            .map_or(!matches!(leaf, KEY | VALUE), |column| {
                !column.encoding.no_dictionary
            })
    }

    pub(super) fn compression(&self, leaf: usize) -> Result<Compression> {
        Ok(match self.codec_of(leaf) {
            Codec::Zstd(level) => Compression::ZSTD(ZstdLevel::try_new(level.into())?),
            Codec::Gzip(level) => Compression::GZIP(GzipLevel::try_new(level.into())?),
            Codec::Lz4 => Compression::LZ4_RAW,
            Codec::Snappy => Compression::SNAPPY,
            Codec::None => Compression::UNCOMPRESSED,
        })
    }
}

fn list(name: &str, repetition: Repetition, element: TypePtr) -> Result<TypePtr> {
    let items = Type::group_type_builder("list")
        .with_repetition(Repetition::REPEATED)
        .with_fields(vec![element])
        .build()?;
    let list = Type::group_type_builder(name)
        .with_repetition(repetition)
        .with_logical_type(Some(LogicalType::List));
    Ok(list.with_fields(vec![items.into()]).build()?.into())
}

pub(super) fn physical(data_type: DataType) -> Physical {
    match data_type {
        DataType::Int => Physical::INT32,
        DataType::Long | DataType::Timestamp => Physical::INT64,
        DataType::Float => Physical::FLOAT,
        DataType::Double => Physical::DOUBLE,
        DataType::Boolean => Physical::BOOLEAN,
        // Parquet's DECIMAL has one scale for a whole column, and Pinot's BIG_DECIMAL one for each value.
        DataType::String | DataType::Json | DataType::BigDecimal | DataType::Bytes => {
            Physical::BYTE_ARRAY
        }
    }
}

fn typed(
    name: &str,
    ValueType {
        data_type,
        decimal,
        micros,
    }: ValueType,
    repetition: Repetition,
) -> Result<TypePtr> {
    let builder =
        Type::primitive_type_builder(name, physical(data_type)).with_repetition(repetition);
    let builder = match data_type {
        DataType::BigDecimal if let Some(FixedPoint { precision, scale }) = decimal => builder
            .with_converted_type(ConvertedType::DECIMAL)
            .with_precision(precision.into())
            .with_scale(scale.into()),
        DataType::Timestamp if micros => {
            builder.with_converted_type(ConvertedType::TIMESTAMP_MICROS)
        }
        DataType::Timestamp => builder.with_converted_type(ConvertedType::TIMESTAMP_MILLIS),
        DataType::String | DataType::Json | DataType::BigDecimal => {
            builder.with_logical_type(Some(LogicalType::String))
        }
        _ => builder,
    };
    Ok(builder.build()?.into())
}

/// For the parquet crate, which encodes the columns that are not binary.
fn properties(layout: &Layout, leaf: usize) -> WriterPropertiesPtr {
    let builder = WriterProperties::builder().set_offset_index_disabled(true);
    let builder = builder
        .set_data_page_size_limit(4 << 20)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    let builder = match leaf {
        OFFSET | TIMESTAMP => builder
            .set_dictionary_enabled(false)
            .set_encoding(PageEncoding::DELTA_BINARY_PACKED),
        _ => builder.set_dictionary_enabled(layout.has_dictionary(leaf)),
    };
    builder.build().into()
}
