//! Refuses misspelt fields where there is no API server to do it.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{JSONSchemaProps, JSONSchemaPropsOrArray};
use serde_json::Value;

use super::Kind;
use crate::error::{Result, invalid};
use crate::text::suggest;

/// Checks a manifest against the CRD's schema. Serde cannot: it drops unknown fields beside flattened ones.
pub fn refuse_unknown_fields<K: Kind>(manifest: &Value) -> Result<()> {
    let crd = K::crd();
    let root = crd.spec.versions.into_iter().find_map(|version| version.schema?.open_api_v3_schema);
    let Some(mut root) = root else { return Ok(()) };
    for unchecked in ["apiVersion", "kind", "metadata", "status"] {
        root.properties.get_or_insert_default().insert(unchecked.into(), JSONSchemaProps::default());
    }
    check(manifest, &root, "")
}

fn check(value: &Value, schema: &JSONSchemaProps, path: &str) -> Result<()> {
    match (value, &schema.properties, &schema.items) {
        (Value::Object(fields), Some(known), _) => fields.iter().try_for_each(|(name, value)| {
            let here = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            match known.get(name) {
                Some(schema) => check(value, schema, &here),
                None => Err(invalid!("unknown field `{here}`{}", suggest(name, known.keys()))),
            }
        }),
        (Value::Array(items), _, Some(JSONSchemaPropsOrArray::Schema(schema))) => {
            items.iter().enumerate().try_for_each(|(index, item)| check(item, schema, &format!("{path}[{index}]")))
        }
        (Value::Number(number), ..) => match (number.as_f64(), schema.minimum, schema.maximum) {
            (Some(number), Some(least), _) if number < least => Err(invalid!("{path}: must be at least {least}")),
            (Some(number), _, Some(most)) if number > most => Err(invalid!("{path}: must be at most {most}")),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}
