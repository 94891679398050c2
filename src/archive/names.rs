//! The names of tables and of the objects in them.

use crate::error::{Result, invalid};

pub const HEAD: &str = "HEAD";
pub const SEGMENTS: &str = "segments/";
pub const PAGES: &str = "pages/";
pub const UPLOADS: &str = "uploads/";
pub const METADATA: &str = "metadata/";

/// The lists of `HEAD`, as their pages are named.
pub const SEGMENT_LIST: &str = "segments";
pub const GAP_LIST: &str = "gaps";
pub const LEDGER_LIST: &str = "ledger";
pub const FILE_LIST: &str = "files";
pub const SCHEMA_LIST: &str = "schemas";
pub const KEPT_LIST: &str = "kept";
pub const IDENTITY: &str = "identity";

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
    format!("{label}.{}.{extension}", fresh_stamp(sweep_number))
}

/// The middle of such a name. Objects with different labels that are uploaded together may share it.
pub fn fresh_stamp(sweep_number: u64) -> String {
    format!("s{sweep_number}.{:016x}", fastrand::u64(..))
}

pub fn stamp(name: &str) -> Option<&str> {
    sweep_number(name)?;
    let (_, rest) = name.split_once('.')?;
    Some(
        rest.match_indices('.')
            .nth(1)
            .map_or(rest, |(end, _)| &rest[..end]),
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

/// What a segment's name says of it, so that a lost `HEAD` can be rebuilt.
#[derive(Clone, Copy)]
pub struct SegmentLabel {
    pub generation: usize,
    pub partition: i32,
    pub first_offset: i64,
    /// Where the segment before it ended when this one was archived. Offsets from there on had no record to lose.
    pub after: i64,
}

impl SegmentLabel {
    pub fn parse(name: &str) -> Option<SegmentLabel> {
        sweep_number(name).filter(|_| name.ends_with(".parquet"))?;
        let mut parts = name.split('.').next()?.split('-');
        let partition = parts.next()?.parse::<u16>().ok()?.into();
        let first_offset = parts.next()?.parse().ok()?;
        let mut label = SegmentLabel {
            generation: 0,
            partition,
            first_offset,
            after: first_offset,
        };
        for part in parts {
            match part.split_at_checked(1)? {
                ("g", generation) => label.generation = generation.parse::<u16>().ok()?.into(),
                ("a", after) => label.after = after.parse().ok()?,
                _ => return None,
            }
        }
        Some(label)
    }
}

impl std::fmt::Display for SegmentLabel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{:020}", self.partition, self.first_offset)?;
        if self.generation > 0 {
            write!(f, "-g{}", self.generation)?;
        }
        if self.after != self.first_offset {
            write!(f, "-a{}", self.after)?;
        }
        Ok(())
    }
}

pub fn file_name(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or_default()
}
