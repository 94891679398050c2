//! The names of tables and of the objects in them.

use crate::error::{Result, invalid};

pub const HEAD: &str = "HEAD";
pub const SEGMENTS: &str = "segments/";
pub const PAGES: &str = "pages/";
pub const UPLOADS: &str = "uploads/";

/// Kafka's rule for topic names, which also keeps a name from leaving the archive's prefix.
pub fn check_table_name(name: &str) -> Result<()> {
    let legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if legal && !matches!(name, "" | "." | "..") && name.len() <= 249 {
        return Ok(());
    }
    Err(invalid!(
        "`{}` is not a topic or table name: use 1 to 249 letters, digits, `.`, `_` and `-`",
        name.escape_debug()
    ))
}

/// A name that is never used again, and that tells a sweep when its upload began.
pub fn fresh(label: &str, sweep_generation: u64, extension: &str) -> String {
    format!("{label}.s{sweep_generation}.{:016x}.{extension}", fastrand::u64(..))
}

/// None for a name that [`fresh`] did not make, which a sweep must leave alone.
pub fn sweep_generation(name: &str) -> Option<u64> {
    let mut parts = name.split('.').skip(1);
    let generation = parts.next()?.strip_prefix('s')?.parse().ok()?;
    let random = parts.next()?;
    (random.len() == 16 && u64::from_str_radix(random, 16).is_ok() && !name.contains('/')).then_some(generation)
}
