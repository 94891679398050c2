//! Decides what `schemas: Import` writes, and checks that no id gets a second meaning.

use std::collections::BTreeMap;

use super::import_mode::{WAY_OUT, write};
use super::needs::{Needs, Used, subject_of};
use super::register::Registrar;
use crate::error::{Result, failure};
use crate::kafka::{Registered, Registry, RegistryContents, Version, context_of};

/// Holds an id above all those of the archive, since a registry goes on after its highest.
const RESERVING_SUBJECT: &str = "segmentry-reserved-ids";

/// A schema that records use, and that no saved subject has.
struct Stray<'a> {
    used: &'a Used,
    needs: &'a Needs,
    subject: String,
}

pub fn import(registry: &Registry, all: &[Needs], highest_id: u32) -> Result<()> {
    let mut contents = union(all)?;
    let mut strays = Vec::new();
    for needs in all {
        for used in needs
            .schemas
            .iter()
            .filter(|used| needs.saved.holding(&used.schema).next().is_none())
        {
            for own in used
                .parts
                .iter()
                .map(|part| subject_of(&needs.target, *part))
            {
                // As a later version of a saved subject, it would pass for the latest.
                let subject = if contents.subjects.contains_key(&own) {
                    format!("segmentry-restored-{own}")
                } else {
                    own
                };
                strays.push(Stray {
                    used,
                    needs,
                    subject,
                });
            }
        }
    }
    check_ids(registry, &contents, &strays)?;
    let (plain, referring): (Vec<Stray>, Vec<Stray>) = strays
        .into_iter()
        .partition(|stray| stray.used.schema.references.is_empty());
    add_strays(registry, &mut contents, &plain)?;
    reserve(registry, &mut contents, highest_id)?;
    write(registry, &contents)?;
    // Their references have no saved ids, and can be given new ones only now that the old ones are safe.
    if !referring.is_empty() {
        add_strays(registry, &mut contents, &referring)?;
        write(registry, &contents)?;
    }
    for Stray {
        used,
        needs,
        subject,
    } in plain
        .iter()
        .chain(&referring)
        .filter(|stray| stray.used.schema.id.number().is_none())
    {
        // A GUID follows from the content.
        let mut registrar = Registrar::new(registry, &needs.saved);
        let content = registrar.with_references(&used.schema)?;
        registrar.add(subject, subject, &content)?;
    }
    Ok(())
}

fn union(all: &[Needs]) -> Result<RegistryContents> {
    let mut contents = RegistryContents::default();
    for Needs { saved, .. } in all {
        contents.compatibility = contents.compatibility.or(saved.compatibility.clone());
        for (name, subject) in &saved.subjects {
            let own = contents
                .subjects
                .entry(name.clone())
                .or_insert_with(|| subject.clone());
            for (number, version) in &subject.versions {
                if own
                    .versions
                    .entry(*number)
                    .or_insert_with(|| version.clone())
                    .id
                    != version.id
                {
                    return Err(failure!(
                        Conflict,
                        "subject `{name}`: these topics come from two registries; restore them apart, or use schemas: Register"
                    ));
                }
            }
        }
    }
    Ok(contents)
}

/// Each id must stand for one schema, in the archive and in the target.
fn check_ids(registry: &Registry, contents: &RegistryContents, strays: &[Stray]) -> Result<()> {
    let saved = contents
        .versions()
        .map(|(subject, _, version)| (subject, version.id, &version.content.schema));
    let strays = strays.iter().filter_map(|stray| {
        Some((
            stray.subject.as_str(),
            stray.used.schema.id.number()?,
            &stray.used.schema.text,
        ))
    });
    let mut texts = BTreeMap::<(&str, u32), Registered>::new();
    for (subject, id, text) in saved.chain(strays) {
        match texts.get(&(context_of(subject), id)) {
            Some(first) if first.has_text(text) => continue,
            Some(_) => {
                return Err(failure!(
                    Conflict,
                    "subject `{subject}`: the archive has two schemas with id {id}; restore one generation, or use schemas: Register"
                ));
            }
            None => texts.insert(
                (context_of(subject), id),
                Registered {
                    schema: text.clone(),
                    ..Registered::default()
                },
            ),
        };
        if registry
            .schema_beside(subject, id)?
            .is_some_and(|there| !there.has_text(text))
        {
            return Err(failure!(
                Conflict,
                "subject `{subject}`: the registry has another schema with id {id}; {WAY_OUT}"
            ));
        }
    }
    Ok(())
}

fn add_strays(
    registry: &Registry,
    contents: &mut RegistryContents,
    strays: &[Stray],
) -> Result<()> {
    for Stray {
        used,
        needs,
        subject,
    } in strays
    {
        let Some(id) = used.schema.id.number() else {
            continue;
        };
        let content = Registrar::new(registry, &needs.saved).with_references(&used.schema)?;
        append(
            registry,
            contents,
            subject,
            Version {
                id,
                deleted: false,
                content,
            },
        )?;
    }
    Ok(())
}

/// Under the number that the target has for it, or else the next that is free.
fn append(
    registry: &Registry,
    contents: &mut RegistryContents,
    subject: &str,
    version: Version,
) -> Result<()> {
    let there = registry.subject(subject, None)?.versions;
    let versions = &mut contents
        .subjects
        .entry(subject.into())
        .or_default()
        .versions;
    let found = there
        .iter()
        .chain(&*versions)
        .find(|(_, other)| other.id == version.id);
    let next = there
        .keys()
        .chain(versions.keys())
        .max()
        .map_or(1, |last| last + 1);
    let number = found.map_or(next, |(number, _)| *number);
    versions.insert(number, version);
    Ok(())
}

fn reserve(registry: &Registry, contents: &mut RegistryContents, highest_id: u32) -> Result<()> {
    let is_covered = contents
        .versions()
        .any(|(subject, _, version)| context_of(subject).is_empty() && version.id >= highest_id);
    if is_covered || highest_id == 0 {
        return Ok(());
    }
    // One above, so that an id whose schema was never saved gives nothing, and not this.
    let id = highest_id.saturating_add(1);
    let content = Registered {
        schema: format!(r#"{{"type":"fixed","name":"ReservedBelow{id}","size":1}}"#),
        ..Registered::default()
    };
    if registry
        .schema_beside(RESERVING_SUBJECT, id)?
        .is_some_and(|there| !there.has_text(&content.schema))
    {
        return Ok(());
    }
    append(
        registry,
        contents,
        RESERVING_SUBJECT,
        Version {
            id,
            deleted: false,
            content,
        },
    )
}
