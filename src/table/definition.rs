//! The part of a Pinot schema and table config that has a meaning here, as an archive stores it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::convert::DataType;
use super::fixed_point::FixedPoint;
use super::time::TimeColumn;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Definition {
    /// `tableConfig.tableName`, without its type suffix.
    pub pinot_name: Option<String>,
    pub columns: Vec<Column>,
    /// Expressions, by the name of the field that each fills.
    pub transforms: BTreeMap<String, String>,
    /// Transforms that cannot be run here, each with what it uses, by the field that it would fill.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unusable_transforms: BTreeMap<String, String>,
    /// The same for the filter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unusable_filter: Option<String>,
    /// Rows for which this is true are hidden from queries.
    pub filter: Option<String>,
    pub time: Option<TimeColumn>,
    /// Whether a time outside 1971 to 2071 counts as a failed conversion.
    pub check_time: bool,
    /// What stands for the dot of a nested path in a name.
    pub path_delimiter: Option<String>,
    /// Whether payloads come from CSV, where `;` separates the values of a multi-value column.
    pub split_text: bool,
    pub index_on_ingest: bool,
    pub continue_on_error: bool,
    pub schema_digest: String,
    pub config_digest: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Column {
    pub name: String,
    pub data_type: DataType,
    pub multi: bool,
    /// As text, converted like any other value.
    pub default: String,
    /// Whether a missing value is null, not the default.
    pub nullable: bool,
    pub max_length: usize,
    pub too_long: TooLong,
    pub trailing_zeros: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decimal: Option<FixedPoint>,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TooLong {
    TrimLength,
    NoAction,
    SubstituteDefaultValue,
    Error,
}

/// How a column is stored and indexed. None of it changes a value.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Encoding {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_dictionary: bool,
    /// None: the codec of the segment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub codec: Option<Codec>,
    /// The false-positive rate of its bloom filter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bloom: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inverted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub range: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub text: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub json: bool,
}

impl Encoding {
    /// Text and JSON indexes share one list of terms.
    pub fn has_terms(&self) -> bool {
        self.text || self.json
    }

    pub fn index_types(&self) -> impl Iterator<Item = &'static str> + use<> {
        let declared = [
            (self.inverted, "inverted"),
            (self.range, "range"),
            (self.bloom.is_some(), "bloom"),
            (self.text, "text"),
            (self.json, "json"),
        ];
        declared
            .into_iter()
            .filter_map(|(present, name)| present.then_some(name))
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Codec {
    Zstd(u8),
    Gzip(u8),
    Lz4,
    Snappy,
    None,
}

impl Default for Codec {
    fn default() -> Codec {
        Codec::Zstd(1)
    }
}
