//! What a query found, and what it had to read for that.

use std::collections::BTreeSet;

use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct Portion {
    pub total: u64,
    pub read: u64,
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct IndexUse {
    pub column: String,
    pub r#type: String,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub rows: u64,
    pub indexes: BTreeSet<IndexUse>,
    pub segments: Portion,
    pub row_groups: Portion,
    pub bytes: Portion,
}
