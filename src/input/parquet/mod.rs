//! Parquet files from other writers. The library's own row reader loses nanoseconds and panics on several list shapes.

mod assemble;
mod bounded;
mod column;
mod logical;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parquet::file::metadata::ParquetMetaDataReader;

use self::assemble::Assembler;
use self::bounded::{Bounded, LARGEST_PAGE};
use super::rows::{Content, Visit};
use crate::error::{Result, invalid};
use crate::support::units::format_size;
use crate::table::Fault;
use crate::table::decode::{MOST_NESTING, MOST_VALUES};

pub fn read(file: File, visit: &mut Visit) -> Result<()> {
    let file = Arc::new(Bounded(file));
    let metadata = ParquetMetaDataReader::new()
        .parse_and_finish(&*file)
        .map_err(|error| invalid!("its Parquet footer cannot be read: {error}"))?;
    let schema = metadata.file_metadata().schema_descr();
    if schema
        .columns()
        .iter()
        .any(|leaf| leaf.path().parts().len() > MOST_NESTING)
    {
        return Err(invalid!(
            "its fields are nested more than {MOST_NESTING} deep"
        ));
    }
    let mut number = 1;
    for group in metadata
        .row_groups()
        .iter()
        .filter(|group| group.num_rows() > 0 && group.num_columns() > 0)
    {
        let mut rows = guarded(number, || Assembler::new(&file, group))?;
        for _ in 0..group.num_rows() {
            visit(
                number,
                Content::Fields(guarded(number, || rows.next_row())?),
            )?;
            number += 1;
        }
    }
    Ok(())
}

/// The library panics on some damage.
fn guarded<T>(row: u64, read: impl FnOnce() -> Result<T, Fault>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or(Err(Fault)).map_err(|_| {
        invalid!("row {row} cannot be read: it is damaged, its page is over {}, it has over {MOST_VALUES} values, or it uses Brotli or LZO", format_size(LARGEST_PAGE))
    })
}
