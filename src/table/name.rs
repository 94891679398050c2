//! The limit on dotted names, whose cost grows with the square of their parts.

use crate::error::{Result, invalid};

/// As deep as a payload may nest.
const MOST_PARTS: usize = 100;

/// The message does not quote the name, which may be a person's key.
pub fn check_name_depth(name: &str) -> Result<()> {
    match name.split('.').nth(MOST_PARTS) {
        Some(_) => Err(invalid!(
            "a name has more than {MOST_PARTS} parts between dots"
        )),
        None => Ok(()),
    }
}
