//! The names of tables and of the objects in them.

use crate::error::{Result, invalid};

pub const HEAD: &str = "HEAD";
pub const SEGMENTS: &str = "segments/";
pub const PAGES: &str = "pages/";
pub const UPLOADS: &str = "uploads/";

/// The lists of `HEAD`, as their pages are named.
pub const SEGMENT_LIST: &str = "segments";
pub const GAP_LIST: &str = "gaps";
pub const LEDGER_LIST: &str = "ledger";
pub const FILE_LIST: &str = "files";
pub const SCHEMA_LIST: &str = "schemas";

/// Kafka's rule for topic names, which also keeps a name from leaving the archive's prefix.
pub fn check_table_name(name: &str) -> Result<()> {
    let legal = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if legal && !matches!(name, "" | "." | "..") && name.len() <= 249 {
        return Ok(());
    }
    Err(invalid!(
        "`{}` is not a topic or table name: use 1 to 249 letters, digits, `.`, `_` and `-`",
        name.escape_debug()
    ))
}

/// A name that is never used again, and that tells a sweep when its upload began.
pub fn fresh(label: &str, sweep_number: u64, extension: &str) -> String {
    format!(
        "{label}.s{sweep_number}.{:016x}.{extension}",
        fastrand::u64(..)
    )
}

/// None for a name that [`fresh`] did not make, which a sweep must leave alone.
pub fn sweep_number(name: &str) -> Option<u64> {
    let mut parts = name.split('.').skip(1);
    let number = parts.next()?.strip_prefix('s')?.parse().ok()?;
    let random = parts.next()?;
    (random.len() == 16 && u64::from_str_radix(random, 16).is_ok() && !name.contains('/'))
        .then_some(number)
}

/// Says whose records a segment holds, so that a lost `HEAD` can be rebuilt.
pub fn segment_label(generation: usize, partition: i32, first_offset: i64) -> String {
    let later = if generation == 0 {
        String::new()
    } else {
        format!("-g{generation}")
    };
    format!("{partition}-{first_offset:020}{later}")
}

/// The generation and the partition in a segment's name.
pub fn segment_place(name: &str) -> Option<(usize, i32)> {
    let mut parts = name.split('.').next()?.split('-');
    let partition = parts.next()?.parse::<u16>().ok()?;
    let generation = parts.nth(1).map_or(Some(0), |later| {
        later.strip_prefix('g')?.parse::<u16>().ok()
    })?;
    sweep_number(name).map(|_| (generation.into(), partition.into()))
}
