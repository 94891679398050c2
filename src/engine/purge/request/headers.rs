//! Notices where two CSV files were joined. The rows of the second would be read under the first one's names.

use std::collections::BTreeSet;

pub struct Headers {
    /// In lower case, as is the first header.
    names: BTreeSet<String>,
    first: Vec<String>,
}

fn as_name(cell: &str) -> String {
    cell.trim_start_matches('\u{feff}').trim().to_lowercase()
}

impl Headers {
    pub fn of(known: &[String]) -> Headers {
        Headers {
            names: known.iter().map(|name| as_name(name)).collect(),
            first: Vec::new(),
        }
    }

    pub fn begin_with(&mut self, names: &[String]) {
        self.first = names.iter().map(|name| as_name(name)).collect();
        self.names.extend(self.first.clone());
    }

    /// A repeat of the first header changes no meaning.
    pub fn is_another(&self, cells: &[&str]) -> bool {
        let names = || cells.iter().map(|cell| as_name(cell));
        names().all(|name| self.names.contains(&name)) && !names().eq(self.first.iter().cloned())
    }
}
