//! Registers schemas as any client would, under new ids.

use std::collections::{BTreeMap, BTreeSet};

use super::needs::{Needs, Used, subject_of};
use crate::error::{At, ErrorKind, Result, failure};
use crate::kafka::{NO_COMPATIBILITY, Reference, Registered, Registry, RegistryContents};
use crate::table::decode::{Part, SchemaReference, WriterSchema};

/// By the digest of the saved schema.
#[derive(Default)]
pub struct NewIds(pub foldhash::HashMap<String, NewId>);

pub struct NewId {
    pub id: u32,
    pub is_another: bool,
    /// What it is known to be used for.
    pub parts: BTreeSet<Part>,
}

impl NewIds {
    pub fn changes_keys(&self) -> bool {
        self.0
            .values()
            .any(|new| new.is_another && new.parts.contains(&Part::Key))
    }
}

pub struct Registrar<'a> {
    registry: &'a Registry,
    saved: &'a RegistryContents,
    /// Whether each subject that it has come to was empty then.
    was_empty: BTreeMap<String, bool>,
    /// The new number of each saved version that is referred to. None while its own references are followed.
    referred: BTreeMap<(String, i64), Option<i64>>,
}

pub fn register(registry: &Registry, needs: &Needs) -> Result<NewIds> {
    let (mut registrar, mut ids) = (Registrar::new(registry, &needs.saved), NewIds::default());
    for Used {
        schema,
        digest,
        parts,
    } in &needs.schemas
    {
        let content = registrar.with_references(schema)?;
        for part in parts {
            let id = registrar.add(
                &subject_of(&needs.target, *part),
                &subject_of(&needs.source, *part),
                &content,
            )?;
            let new = NewId {
                id,
                is_another: schema.id.number() != Some(id),
                parts: parts.clone(),
            };
            ids.0.insert(digest.clone(), new);
        }
    }
    Ok(ids)
}

impl<'a> Registrar<'a> {
    pub fn new(registry: &'a Registry, saved: &'a RegistryContents) -> Registrar<'a> {
        Registrar {
            registry,
            saved,
            was_empty: BTreeMap::new(),
            referred: BTreeMap::new(),
        }
    }

    /// Registers what the schema refers to, and gives it with those references.
    pub fn with_references(&mut self, schema: &WriterSchema) -> Result<Registered> {
        let saved = self.saved;
        match saved.holding(schema).next() {
            Some((_, _, version)) => self.follow(&version.content),
            None => self.by_names(schema),
        }
    }

    fn follow(&mut self, content: &Registered) -> Result<Registered> {
        let (saved, mut content) = (self.saved, content.clone());
        for Reference {
            subject, version, ..
        } in content.references.iter_mut().flatten()
        {
            let place = (subject.clone(), *version);
            let lacking = || {
                failure!(
                    Damaged,
                    "the saved registry has no usable version {} of `{}`",
                    place.1,
                    place.0
                )
            };
            if !self.referred.contains_key(&place) {
                self.referred.insert(place.clone(), None);
                let referred = self.follow(
                    &saved
                        .version(subject, *version)
                        .ok_or_else(lacking)?
                        .content,
                )?;
                let number = self.add_referred(subject, &referred)?;
                self.referred.insert(place.clone(), Some(number));
            }
            *version = self.referred[&place].ok_or_else(lacking)?;
        }
        Ok(content)
    }

    /// A table keeps references as a flat list with no subjects. Each goes under its own name, as clients put it, and
    /// refers to the earlier ones that it mentions.
    fn by_names(&mut self, schema: &WriterSchema) -> Result<Registered> {
        let mut earlier: Vec<Reference> = Vec::new();
        let content = |text: &str, earlier: &[Reference]| {
            let is_mentioned = |reference: &&Reference| match schema.format.as_str() {
                "AVRO" => reference
                    .name
                    .rsplit('.')
                    .next()
                    .is_some_and(|short| text.contains(short)),
                // A compiled descriptor, or a relative `$ref`, does not spell the name.
                _ => text.contains(&reference.name) || text == schema.text,
            };
            let references: Vec<Reference> = earlier.iter().filter(is_mentioned).cloned().collect();
            Registered {
                schema: text.into(),
                schema_type: Some(schema.format.clone()).filter(|format| format != "AVRO"),
                references: Some(references).filter(|references| !references.is_empty()),
                ..Registered::default()
            }
        };
        for SchemaReference { name, text } in &schema.references {
            let version = self.add_referred(name, &content(text, &earlier))?;
            earlier.push(Reference {
                name: name.clone(),
                subject: name.clone(),
                version,
            });
        }
        Ok(content(&schema.text, &earlier))
    }

    fn add_referred(&mut self, subject: &str, content: &Registered) -> Result<i64> {
        self.add(subject, subject, content)?;
        self.registry
            .version_of(subject, content)
            .at(format_args!("subject `{subject}`"))
    }

    /// The archive's own versions need not pass the target's compatibility rule among themselves, so it is lifted for
    /// them. A subject that had versions keeps its rule.
    pub fn add(&mut self, subject: &str, saved_as: &str, content: &Registered) -> Result<u32> {
        let (registry, place) = (self.registry, format!("subject `{subject}`"));
        let is_first = !self.was_empty.contains_key(subject);
        if is_first {
            self.was_empty.insert(
                subject.into(),
                registry.live_versions(subject).at(&place)?.is_empty(),
            );
        }
        match registry.register(subject, content) {
            Err(error) if error.is(ErrorKind::Conflict) && self.was_empty[subject] && !is_first => {
                let own = registry.compatibility(Some(subject)).at(&place)?;
                let saved = self
                    .saved
                    .subjects
                    .get(saved_as)
                    .and_then(|saved| saved.compatibility.clone());
                registry
                    .set_compatibility(Some(subject), Some(NO_COMPATIBILITY))
                    .at(&place)?;
                let id = registry.register(subject, content);
                registry
                    .set_compatibility(Some(subject), own.or(saved).as_deref())
                    .and(id)
            }
            id => id,
        }
        .at(place)
    }
}
