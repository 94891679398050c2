//! Indexes and encodings, from `tableIndexConfig` and both styles of `fieldConfigList`.

use super::columns::column_position;
use super::section::Section;
use crate::error::{At, Result, invalid};
use crate::table::definition::{Codec, Definition, Encoding};

const DEFAULT_FALSE_POSITIVES: f64 = 0.05;

pub fn read(
    config: &mut Section,
    definition: &mut Definition,
    unsupported: &mut Vec<String>,
) -> Result<()> {
    config.within("tableIndexConfig", |index| {
        read_table_level(index, definition)
    })?;
    config.each("fieldConfigList", |field| {
        let name = field.required("name")?;
        read_field_level(
            field,
            encoding_of(definition, &name).at(field.path("name"))?,
            unsupported,
        )
    })
}

fn encoding_of<'a>(definition: &'a mut Definition, column: &str) -> Result<&'a mut Encoding> {
    let position = column_position(definition, column)?;
    Ok(&mut definition.columns[position].encoding)
}

fn read_table_level(index: &mut Section, definition: &mut Definition) -> Result<()> {
    definition.index_on_ingest = index
        .flag("createInvertedIndexDuringSegmentGeneration")?
        .unwrap_or(false);
    let mut mark = |key: &str, apply: fn(&mut Encoding)| {
        index
            .names(key)?
            .iter()
            .try_for_each(|name| encoding_of(definition, name).map(apply).at(index.path(key)))
    };
    mark("invertedIndexColumns", |encoding| encoding.inverted = true)?;
    mark("rangeIndexColumns", |encoding| encoding.range = true)?;
    mark("bloomFilterColumns", |encoding| {
        encoding.bloom = Some(DEFAULT_FALSE_POSITIVES)
    })?;
    mark("noDictionaryColumns", |encoding| {
        encoding.no_dictionary = true
    })?;
    index.within("bloomFilterConfigs", |filters| {
        filters.keys().iter().try_for_each(|name| {
            encoding_of(definition, name).at(filters.path(name))?.bloom =
                Some(filters.within(name, false_positives)?);
            Ok(())
        })
    })?;
    index.within("noDictionaryConfig", |codecs| {
        codecs.keys().iter().try_for_each(|name| {
            let encoding = encoding_of(definition, name).at(codecs.path(name))?;
            encoding.no_dictionary = true;
            read_codec(codecs, name, encoding)
        })
    })
}

fn read_field_level(
    field: &mut Section,
    encoding: &mut Encoding,
    unsupported: &mut Vec<String>,
) -> Result<()> {
    match field
        .text("encodingType")?
        .map(|name| name.to_ascii_uppercase())
        .as_deref()
    {
        None | Some("DICTIONARY") => {}
        Some("RAW") => encoding.no_dictionary = true,
        Some(other) => {
            return Err(invalid!(
                "{}: `{other}` is not RAW or DICTIONARY",
                field.path("encodingType")
            ));
        }
    }
    read_codec(field, "compressionCodec", encoding)?;
    let (single, several) = (field.text("indexType")?, field.names("indexTypes")?);
    for kind in if several.is_empty() {
        single.into_iter().collect()
    } else {
        several
    } {
        match kind.to_ascii_uppercase().as_str() {
            "INVERTED" => encoding.inverted = true,
            "RANGE" => encoding.range = true,
            other => unsupported.push(format!("{} {other}", field.path("indexTypes"))),
        }
    }
    field.within("indexes", |indexes| {
        for kind in indexes
            .keys()
            .into_iter()
            .filter(|kind| indexes.has(kind))
            .collect::<Vec<_>>()
        {
            let report = indexes.within(&kind, |index| {
                // Pinot does not read `enabled`, though its own examples carry it.
                index.discard(&["enabled", "version"]);
                let enabled = !index.flag("disabled")?.unwrap_or(false);
                match kind.as_str() {
                    "inverted" => encoding.inverted = enabled,
                    "range" => encoding.range = enabled,
                    "bloom" => encoding.bloom = Some(false_positives(index)?).filter(|_| enabled),
                    "dictionary" => encoding.no_dictionary = !enabled,
                    "forward" => read_codec(index, "compressionCodec", encoding)?,
                    _ => return Ok(enabled),
                }
                // Settings that are left, and a disabled forward index, are reported.
                Ok(!index.keys().is_empty() || (kind == "forward" && !enabled))
            })?;
            if !report {
                indexes.discard(&[&kind]);
            }
        }
        Ok(())
    })
}

fn false_positives(bloom: &mut Section) -> Result<f64> {
    match bloom.number("fpp")?.unwrap_or(DEFAULT_FALSE_POSITIVES) {
        0.0 => Ok(DEFAULT_FALSE_POSITIVES),
        rate if (1e-9..1.0).contains(&rate) => Ok(rate),
        _ => Err(invalid!("{}: must be between 0 and 1", bloom.path("fpp"))),
    }
}

fn read_codec(section: &mut Section, key: &str, encoding: &mut Encoding) -> Result<()> {
    let Some(name) = section.text(key)? else {
        return Ok(());
    };
    encoding.codec = match name.to_ascii_uppercase().as_str() {
        "PASS_THROUGH" => Some(Codec::None),
        "SNAPPY" => Some(Codec::Snappy),
        "ZSTANDARD" => Some(Codec::Zstd(3)),
        "LZ4" => Some(Codec::Lz4),
        "GZIP" => Some(Codec::Gzip(6)),
        "RAW" => None,
        _ => {
            section.put_back(key, name);
            encoding.codec
        }
    };
    Ok(())
}
