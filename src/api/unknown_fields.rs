//! Refuses misspelt fields where there is no API server to do it.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::kind::Kind;
use crate::error::{Result, invalid};
use crate::support::text::suggest;

/// Checks a manifest against its spec's schema. Serde cannot: it drops unknown fields beside flattened ones.
pub fn refuse_unknown_fields<K: Kind>(manifest: &Value) -> Result<()> {
    // Making the whole CRD takes as long as a small purge does.
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut root =
        json!({"properties": {"apiVersion": {}, "kind": {}, "metadata": {}, "status": {}}});
    root["properties"]["spec"] = settings.into_generator().subschema_for::<K::Spec>().into();
    check(manifest, &root, "")
}

fn check(value: &Value, schema: &Value, path: &str) -> Result<()> {
    match (value, schema["properties"].as_object()) {
        (Value::Object(fields), Some(known)) => fields.iter().try_for_each(|(name, value)| {
            let here = if path.is_empty() {
                name.clone()
            } else {
                format!("{path}.{name}")
            };
            match known.get(name) {
                Some(schema) => check(value, schema, &here),
                None => Err(invalid!(
                    "unknown field `{here}`{}",
                    suggest(name, known.keys())
                )),
            }
        }),
        (Value::Array(items), _)
            if schema["maxItems"]
                .as_u64()
                .is_some_and(|most| items.len() as u64 > most) =>
        {
            Err(invalid!(
                "{path}: must have at most {} items",
                schema["maxItems"]
            ))
        }
        (Value::Array(items), _) => items.iter().enumerate().try_for_each(|(index, item)| {
            check(item, &schema["items"], &format!("{path}[{index}]"))
        }),
        (Value::Number(number), _) => match (
            number.as_f64(),
            schema["minimum"].as_f64(),
            schema["maximum"].as_f64(),
        ) {
            (Some(number), Some(least), _) if number < least => {
                Err(invalid!("{path}: must be at least {least}"))
            }
            (Some(number), _, Some(most)) if number > most => {
                Err(invalid!("{path}: must be at most {most}"))
            }
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use kube::CustomResourceExt;

    use super::*;
    use crate::api::{all_kinds, for_kind};

    /// For each object in the schema, a value that has an unknown field there.
    fn misspellings(schema: &Value) -> Vec<Value> {
        let Some(fields) = schema["properties"].as_object() else {
            return schema
                .get("items")
                .into_iter()
                .flat_map(misspellings)
                .map(|item| json!([item]))
                .collect();
        };
        let within = |(name, field): (&String, &Value)| {
            misspellings(field)
                .into_iter()
                .map(|inner| json!({name: inner}))
                .collect::<Vec<_>>()
        };
        fields
            .iter()
            .flat_map(within)
            .chain([json!({"mispelt": 1})])
            .collect()
    }

    #[test]
    fn looks_into_every_object_that_the_crd_describes() {
        for kind in all_kinds() {
            let crd = json!(for_kind!(kind, K => K::crd()));
            for spec in misspellings(
                &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"],
            ) {
                let refused =
                    for_kind!(kind, K => refuse_unknown_fields::<K>(&json!({"spec": spec})))
                        .unwrap();
                assert!(
                    refused.is_err_and(|error| error.message.contains(".mispelt`")),
                    "{kind}: {spec}"
                );
            }
        }
    }
}
