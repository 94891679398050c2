//! The API reference, as Markdown made from the CRDs.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps, JSONSchemaPropsOrArray,
};

use super::common::PodSettings;
use super::crds::crds;
use super::group::API_VERSION;
use super::kind::Role;
use super::kinds::role_of;

/// Kubernetes' own types, and the operator's bookkeeping. `kubectl explain` goes into them.
const NOT_EXPANDED: [&str; 10] = [
    "affinity",
    "conditions",
    "extraEnvVars",
    "handled",
    "imagePullSecrets",
    "recentRuns",
    "resources",
    "run",
    "tolerations",
    "workers",
];
const TABLE_HEAD: &str = "| Field | Type | Meaning |\n|---|---|---|\n";

pub fn reference() -> String {
    let pod_schema = schemars::schema_for!(PodSettings);
    let is_pod_setting = |name: &str| pod_schema.pointer(&format!("/properties/{name}")).is_some();
    let mut page = format!(
        "# API reference\n\n<!-- Made by `make crds` from the types in src/api. -->\n\n\
         Every kind is namespaced, in `{API_VERSION}`. `[]` marks the items of a list.\n"
    );
    let mut pod_settings = String::new();
    for crd in crds() {
        let Some(root) = crd
            .spec
            .versions
            .into_iter()
            .find_map(|version| version.schema?.open_api_v3_schema)
        else {
            continue;
        };
        page += &format!(
            "\n## {}\n\n{}\n\n{TABLE_HEAD}",
            crd.spec.names.kind,
            root.description.unwrap_or_default()
        );
        let has_pods = role_of(&crd.spec.names.kind).is_some_and(Role::has_pods);
        pod_settings.clear();
        for (part, schema) in root.properties.iter().flatten() {
            for name in schema.properties.iter().flat_map(|fields| fields.keys()) {
                let shared = has_pods && part == "spec" && is_pod_setting(name);
                describe(
                    if shared { &mut pod_settings } else { &mut page },
                    part,
                    name,
                    schema,
                );
            }
        }
        if has_pods {
            page += "\nIts spec also takes the [pod settings](#pod-settings).\n";
        }
    }
    format!("{page}\n## Pod settings\n\n{TABLE_HEAD}{pod_settings}")
}

fn describe(page: &mut String, path: &str, name: &str, parent: &JSONSchemaProps) {
    let Some(field) = parent
        .properties
        .as_ref()
        .and_then(|fields| fields.get(name))
    else {
        return;
    };
    let (item, list) = match &field.items {
        Some(JSONSchemaPropsOrArray::Schema(item)) => (&**item, "[]"),
        _ => (field, ""),
    };
    let choices = item
        .enum_
        .iter()
        .flatten()
        .filter_map(|choice| Some(format!("`{}`", choice.0.as_str()?)));
    let mut kind = Some(choices.collect::<Vec<_>>().join(", "))
        .filter(|choices| !choices.is_empty())
        .unwrap_or_else(|| format!("{}{list}", item.type_.as_deref().unwrap_or("size")));
    if parent
        .required
        .iter()
        .flatten()
        .any(|required| required == name)
    {
        kind += "; required";
    } else if let Some(default) = field
        .default
        .as_ref()
        .filter(|_| path.starts_with("spec") && item.properties.is_none())
    {
        kind += &format!("; default `{}`", default.0);
    }
    let meaning = field
        .description
        .as_deref()
        .unwrap_or_default()
        .replace('\n', " ")
        .replace('|', "\\|");
    *page += &format!("| `{path}.{name}` | {kind} | {meaning} |\n");
    for inner in item
        .properties
        .iter()
        .flat_map(|fields| fields.keys())
        .filter(|_| !NOT_EXPANDED.contains(&name))
    {
        describe(page, &format!("{path}.{name}{list}"), inner, item);
    }
}
