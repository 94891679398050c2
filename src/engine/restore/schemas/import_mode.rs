//! Writes schemas under their old ids and versions, through Confluent's IMPORT mode.
//!
//! The mode is set for one subject at a time, and only for those that lack something. A subject of the archive that is
//! found in it was left so by a killed run, and is finished.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{At, Error, ErrorKind, Result, failure};
use crate::kafka::{IMPORT, Registry, RegistryContents};

pub const WAY_OUT: &str = "use an empty registry, or schemas: Register";

struct Importer<'a> {
    registry: &'a Registry,
    is_all_importing: bool,
    /// The subjects that are in IMPORT mode for it, each with the mode that it had of its own.
    opened: BTreeMap<String, Option<String>>,
}

pub fn write(registry: &Registry, contents: &RegistryContents) -> Result<()> {
    let mut missing = BTreeSet::new();
    for (subject, number, version) in contents.versions() {
        match registry.version(subject, number)? {
            None => _ = missing.insert((subject, number)),
            Some(there) if there.id == version.id => {}
            Some(there) => {
                return Err(failure!(
                    Conflict,
                    "subject `{subject}`: its version {number} has id {} in the registry, and {} in the archive; {WAY_OUT}",
                    there.id,
                    version.id
                ));
            }
        }
    }
    let mode = match registry.mode(None) {
        Err(error) if error.is_transient() => return Err(error),
        Ok(Some(mode)) => mode,
        _ if missing.is_empty() => return Ok(()),
        _ => {
            return Err(failure!(
                BrokerRefused,
                "the registry has no IMPORT mode, or does not let this user see it; use schemas: Register"
            ));
        }
    };
    if mode.starts_with("READONLY") && !missing.is_empty() {
        return Err(failure!(
            BrokerRefused,
            "the registry is in {mode} mode; make it READWRITE"
        ));
    }
    let mut importer = Importer {
        registry,
        is_all_importing: mode == IMPORT,
        opened: BTreeMap::new(),
    };
    let imported = importer.import_all(contents, missing);
    match imported {
        // The next try finds the modes, and finishes those subjects.
        Err(error) if error.is_transient() => Err(error),
        imported => imported.and(importer.close()),
    }
}

impl Importer<'_> {
    fn import_all<'a>(
        &mut self,
        contents: &'a RegistryContents,
        mut missing: BTreeSet<(&'a str, i64)>,
    ) -> Result<()> {
        let registry = self.registry;
        for name in contents.subjects.keys().filter(|_| !self.is_all_importing) {
            if registry.mode(Some(name))?.as_deref() == Some(IMPORT) {
                self.opened.insert(name.clone(), None);
            }
        }
        let mut touched: BTreeSet<String> = missing
            .iter()
            .map(|(subject, _)| (*subject).to_owned())
            .collect();
        // A killed run may have written any version of these.
        let is_unfinished =
            |name: &&String| self.is_all_importing || self.opened.contains_key(*name);
        let unfinished: BTreeSet<String> = contents
            .subjects
            .keys()
            .filter(is_unfinished)
            .cloned()
            .collect();
        let written = missing.clone();
        touched.extend(unfinished.iter().cloned());
        // By id, since a reference or an earlier version is nearly always older. `import` sees to the rest.
        let mut order = Vec::from_iter(contents.versions());
        order.sort_by_key(|(_, _, version)| version.id);
        for (subject, number, _) in &order {
            self.import(contents, subject, *number, &mut missing)?;
        }
        for (subject, number, _) in order.iter().rev().filter(|(subject, number, version)| {
            version.deleted
                && (written.contains(&(*subject, *number)) || unfinished.contains(*subject))
        }) {
            match registry.soft_delete(subject, *number) {
                // A version that stays refers to it.
                Err(error) if error.is(ErrorKind::Conflict) => {}
                deleted => deleted.at(format_args!("subject `{subject}`"))?,
            }
        }
        for name in &touched {
            if let Some(level) = &contents.subjects[name].compatibility {
                registry
                    .set_compatibility(Some(name), Some(level))
                    .at(format_args!("subject `{name}`"))?;
            }
        }
        // In a registry that others use, the global level is theirs.
        if let Some(level) = contents
            .compatibility
            .as_ref()
            .filter(|_| !touched.is_empty())
            && registry
                .subjects()?
                .iter()
                .all(|name| contents.subjects.contains_key(name))
        {
            registry.set_compatibility(None, Some(level))?;
        }
        Ok(())
    }

    fn import<'a>(
        &mut self,
        contents: &'a RegistryContents,
        subject: &'a str,
        number: i64,
        missing: &mut BTreeSet<(&'a str, i64)>,
    ) -> Result<()> {
        let Some(version) = contents
            .version(subject, number)
            .filter(|_| missing.remove(&(subject, number)))
        else {
            return Ok(());
        };
        while let Some(&(_, earlier)) = missing.range((subject, i64::MIN)..(subject, number)).next()
        {
            self.import(contents, subject, earlier, missing)?;
        }
        for reference in version.content.references() {
            self.import(contents, &reference.subject, reference.version, missing)?;
        }
        let given = self
            .open(subject)
            .and_then(|()| self.registry.import(subject, number, version));
        let is_old = |id| {
            (id == version.id).then_some(()).ok_or_else(|| {
                failure!(
                    Conflict,
                    "the registry gave id {id} in place of {}; {WAY_OUT}",
                    version.id
                )
            })
        };
        given
            .and_then(is_old)
            .at(format_args!("subject `{subject}`, version {number}"))
    }

    fn open(&mut self, subject: &str) -> Result<()> {
        if self.is_all_importing || self.opened.contains_key(subject) {
            return Ok(());
        }
        let own = self.registry.mode(Some(subject))?;
        if let Some(mode) = own.as_ref().filter(|mode| mode.starts_with("READONLY")) {
            return Err(failure!(
                BrokerRefused,
                "it is in {mode} mode; make it READWRITE"
            ));
        }
        let no_mode = |error: Error| {
            if error.is_transient() {
                error
            } else {
                error.at("IMPORT mode cannot be set, so use schemas: Register")
            }
        };
        self.registry
            .set_mode(subject, Some(IMPORT))
            .map_err(no_mode)?;
        self.opened.insert(subject.into(), own);
        Ok(())
    }

    fn close(self) -> Result<()> {
        let put_back = |(subject, own): (&String, &Option<String>)| {
            self.registry
                .set_mode(subject, own.as_deref())
                .at(format_args!("subject `{subject}` is still in IMPORT mode"))
        };
        self.opened.iter().map(put_back).fold(Ok(()), Result::and)
    }
}
