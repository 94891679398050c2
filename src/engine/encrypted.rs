//! Whether a request or a query reads a field that producers encrypt, in which it would find nobody.

use std::collections::BTreeSet;

use crate::archive::{Place, Schemas};
use crate::error::{Result, invalid};
use crate::table::decode::EVERY_FIELD;
use crate::table::envelope_only;

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .map(str::to_lowercase)
}

/// Whether reading the place may mean reading a field of this name, at any depth of a payload or a key.
fn reaches(place: &Place, field: &str) -> bool {
    let transforms = place
        .column
        .iter()
        .flat_map(|column| column.transforms.values());
    let used: BTreeSet<String> = transforms
        .chain([&place.path])
        .flat_map(|text| words(text))
        .collect();
    let has_fields = !envelope_only(&place.path) || place.path.starts_with("_key.");
    place.path == "_value"
        || (has_fields && (field == EVERY_FIELD || words(field).all(|word| used.contains(&word))))
}

/// The first of the encrypted fields that any of the places may read.
pub fn encrypted_among<'a, 'p>(
    places: impl Iterator<Item = &'p Place>,
    encrypted: &'a BTreeSet<String>,
) -> Option<&'a str> {
    let places = Vec::from_iter(places);
    encrypted
        .iter()
        .map(String::as_str)
        .find(|field| places.iter().any(|place| reaches(place, field)))
}

/// For a test of records, which would choose none and look like an answer.
pub fn refuse_encrypted<'p>(
    places: impl Iterator<Item = &'p Place>,
    schemas: &Schemas,
    table: &str,
) -> Result<()> {
    match encrypted_among(places, &schemas.encrypted_fields()) {
        Some(field) => Err(invalid!(
            "a schema of `{table}` has its producers encrypt the field `{field}`; test another"
        )),
        None => Ok(()),
    }
}

#[test]
fn a_path_reaches_a_field_by_its_name() {
    for (path, field, expected) in [
        ("user.Email", "email", true),
        ("user.e-mail", "e-mail", true),
        ("_key.email", "email", true),
        ("_value", "email", true),
        ("id", EVERY_FIELD, true),
        ("email_id", "email", false),
        ("_key", EVERY_FIELD, false),
        ("_headers.email", "email", false),
    ] {
        assert_eq!(
            reaches(
                &Place {
                    path: path.into(),
                    ..Place::default()
                },
                field
            ),
            expected,
            "{path}"
        );
    }
}
