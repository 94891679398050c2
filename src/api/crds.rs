//! The CustomResourceDefinitions, as the chart installs them.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, JSONSchemaProps,
    JSONSchemaPropsOrArray, ValidationRule,
};
use kube::CustomResourceExt;

use super::kind::Role;
use super::kinds::{all_kinds, for_kind, role_of};

pub fn crds() -> Vec<CustomResourceDefinition> {
    all_kinds()
        .filter_map(|kind| for_kind!(kind, K => K::crd()))
        .map(finish)
        .collect()
}

fn finish(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    // Deleting a CRD deletes every resource of its kind, so `helm uninstall` must leave it.
    crd.metadata.annotations = Some([("helm.sh/resource-policy".into(), "keep".into())].into());
    let kind = crd.spec.names.kind.clone();
    for version in &mut crd.spec.versions {
        let column =
            |name: &str, kind: &str, path: &str, priority| CustomResourceColumnDefinition {
                name: name.into(),
                type_: kind.into(),
                json_path: path.into(),
                priority,
                ..Default::default()
            };
        version
            .additional_printer_columns
            .get_or_insert_default()
            .extend([
                column("Age", "date", ".metadata.creationTimestamp", None),
                column("Message", "string", ".status.message", Some(1)),
            ]);
        let Some(root) = version
            .schema
            .as_mut()
            .and_then(|schema| schema.open_api_v3_schema.as_mut())
        else {
            continue;
        };
        root.properties
            .as_mut()
            .and_then(|fields| fields.get_mut("spec"))
            .into_iter()
            .for_each(bound_numbers);
        if kind == "Restore" {
            root.x_kubernetes_validations = Some(vec![finished_restore_rule()]);
        }
        let status = root
            .properties
            .as_mut()
            .and_then(|fields| fields.get_mut("status"));
        if let (Some(Role::Connection), Some(fields)) =
            (role_of(&kind), status.and_then(|s| s.properties.as_mut()))
        {
            // These kinds have no runs and no workers.
            fields.retain(|name, _| {
                !["run", "recentRuns", "runTotals", "handled", "workers"].contains(&name.as_str())
            });
        }
    }
    crd
}

/// The API server does not check a number against its format, and would accept one that the operator cannot read.
fn bound_numbers(schema: &mut JSONSchemaProps) {
    match schema.format.as_deref() {
        Some("uint32") => {
            (schema.minimum, schema.maximum) = (
                schema.minimum.or(Some(0.0)),
                schema.maximum.or(Some(u32::MAX.into())),
            )
        }
        Some("int32") => {
            (schema.minimum, schema.maximum) = (
                schema.minimum.or(Some(i32::MIN.into())),
                schema.maximum.or(Some(i32::MAX.into())),
            )
        }
        _ => {}
    }
    schema
        .properties
        .iter_mut()
        .flat_map(|fields| fields.values_mut())
        .for_each(bound_numbers);
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        bound_numbers(items);
    }
}

fn finished_restore_rule() -> ValidationRule {
    ValidationRule {
        rule:
            "!has(oldSelf.status) || oldSelf.status.phase != 'Succeeded' || (self.spec.source == oldSelf.spec.source \
               && self.spec.sink == oldSelf.spec.sink && self.spec.config == oldSelf.spec.config)"
                .into(),
        message: Some("a Restore that has succeeded never runs again; create another".into()),
        ..Default::default()
    }
}
