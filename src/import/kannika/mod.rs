//! Kannika's manifests. Credentials move from each Backup and Restore to the EventHub or Storage that it uses.

mod connections;
mod plugins;
mod registries;
mod specs;

use serde_json::{Value as Json, json};

use self::connections::{event_hub, storage};
use self::specs::{backup, restore};
use super::output::{Output, Target, kubernetes_name};
use super::part::Part;
use crate::error::{At, Result, invalid};

const POLICY: &str = "io.kannika/data-retention-policy";
const DELETE_AFTER: &str = "io.kannika/data-retention-policy-delete-after";
const POD_SETTINGS: [&str; 9] = [
    "resources",
    "nodeSelector",
    "tolerations",
    "affinity",
    "serviceAccountName",
    "extraEnvVars",
    "labels",
    "annotations",
    "imagePullSecrets",
];

struct Resource {
    kind: String,
    target: Target,
    /// A Secret's body, or any other's spec.
    spec: Part,
    /// Fields of our spec that Kannika sets with labels and annotations.
    policies: Json,
    /// Each set of credentials and properties that it is used with, and the name of that copy.
    uses: Vec<(Json, String)>,
}

#[derive(Default)]
pub struct Resources(Vec<Resource>);

impl Resources {
    pub fn add(&mut self, mut document: Part) -> Result<()> {
        let (version, kind) = (document.required("apiVersion")?, document.required("kind")?);
        let name = document.within("metadata", |metadata| metadata.required("name"))?;
        document.place = format!("{}{kind} `{name}`: ", document.place);
        let why = match (version.as_str(), kind.as_str()) {
            ("v1", "Secret")
            | (
                "kannika.io/v1alpha",
                "EventHub"
                | "Storage"
                | "Credentials"
                | "Backup"
                | "Restore"
                | "SchemaRegistry"
                | "SchemaRegistryBackup"
                | "SchemaRegistryRestore",
            ) => None,
            _ => Some("it is not a Secret, nor a kind of kannika.io/v1alpha that can be imported"),
        };
        if let Some(why) = why {
            document.fields.clear();
            document.note("", format_args!("not carried over: {why}"));
            return Ok(());
        }
        // What the API server added.
        let mut metadata = document.part("metadata");
        document.take("status");
        metadata.pick(&[
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "managedFields",
            "finalizers",
        ]);
        let (mut labels, mut annotations) = (metadata.part("labels"), metadata.part("annotations"));
        annotations.take("kubectl.kubernetes.io/last-applied-configuration");

        let policies = match kind.as_str() {
            "Backup" => backup_policies(&mut labels, &mut annotations)?,
            _ => json!({}),
        };
        let keys = labels.keys();
        let plain: Vec<&str> = keys
            .iter()
            .map(String::as_str)
            .filter(|key| !key.starts_with("io.kannika/"))
            .collect();
        let name = kubernetes_name(&name).at(metadata.at("name"))?;
        metadata.take("name");
        let target = Target {
            name,
            namespace: metadata.text("namespace"),
            labels: labels.pick(&plain),
        };
        let spec = if kind == "Secret" {
            document
        } else {
            document.part("spec")
        };
        if self.0.iter().any(|r| {
            r.kind == kind && r.target.name == target.name && r.target.namespace == target.namespace
        }) {
            return Err(invalid!(
                "{}: {kind} `{}` is given twice",
                metadata.at("name"),
                target.name
            ));
        }
        self.0.push(Resource {
            kind,
            target,
            spec,
            policies,
            uses: Vec::new(),
        });
        Ok(())
    }

    pub fn convert(mut self, output: &mut Output) -> Result<()> {
        let is_shared =
            |found: &Resource| !matches!(found.kind.as_str(), "Secret" | "Backup" | "Restore");
        let (shared, others): (Vec<Resource>, Vec<Resource>) =
            std::mem::take(&mut self.0).into_iter().partition(is_shared);
        self.0 = shared;
        for Resource {
            kind,
            target,
            mut spec,
            policies,
            ..
        } in others
        {
            if kind == "Secret" {
                output.add_body(&kind, &target, Json::Object(spec.take_all()))?;
                continue;
            }
            let (from, to) = if kind == "Backup" {
                ("EventHub", "Storage")
            } else {
                ("Storage", "EventHub")
            };
            let storage = spec
                .peek(if kind == "Backup" { "sink" } else { "source" })
                .clone();
            let source = self.connect(from, "source", &mut spec, &target, output)?;
            let sink = self.connect(to, "sink", &mut spec, &target, output)?;
            let own = if kind == "Backup" {
                backup(&mut spec)
            } else {
                restore(&mut spec)
            };
            let mut ours = json!({"source": source, "sink": sink});
            for more in [own, policies, spec.pick(&POD_SETTINGS)] {
                for (key, value) in more.as_object().into_iter().flatten() {
                    ours[key.as_str()] = value.clone();
                }
            }
            self.add_registry(&kind, &storage, &target, &mut ours, output)?;
            output.add(&kind, &target, ours)?;
        }
        for Resource {
            kind,
            target,
            mut spec,
            uses,
            ..
        } in self.0
        {
            match kind.as_str() {
                // Its copies have reported what they left.
                _ if !uses.is_empty() => spec.fields.clear(),
                "EventHub" => event_hub(spec, None, None, &target, output)?,
                "Storage" => storage(spec, None, &target, output)?,
                "Credentials" => {
                    spec.fields.clear();
                    spec.note("", "not carried over: no Backup or Restore in the files uses these Credentials");
                }
                _ => {
                    spec.fields.clear();
                    spec.note("", "not carried over: it goes with no Backup or Restore in the files; set `schemaRegistry` on the EventHub");
                }
            }
        }
        Ok(())
    }

    /// A Backup or Restore takes on the registry of a SchemaRegistryBackup or SchemaRegistryRestore of the same Storage.
    fn add_registry(
        &mut self,
        kind: &str,
        storage: &Json,
        user: &Target,
        ours: &mut Json,
        output: &mut Output,
    ) -> Result<()> {
        let is_beside = |found: &&mut Resource| {
            found.kind == format!("SchemaRegistry{kind}")
                && found.target.namespace == user.namespace
                && found.spec.peek("storage") == storage
        };
        let Some(found) = self.0.iter_mut().find(is_beside) else {
            return Ok(());
        };
        found.uses.push(Default::default());
        let mut spec = found.spec.clone();
        spec.pick(&["storage", "storageCredentialsFrom", "enabled"]);
        let mut referred = |kind: &str, name: String| {
            let found = self
                .find(kind, &name, &user.namespace)
                .ok_or_else(|| invalid!("no file has the {kind} `{name}`; give that file too"))?;
            found.uses.push(Default::default());
            Ok(found.spec.clone())
        };
        let login = spec
            .part("registryCredentialsFrom")
            .part("credentialsRef")
            .text("name");
        let credentials: Result<Option<Part>> =
            login.map(|name| referred("Credentials", name)).transpose();
        let connection =
            referred("SchemaRegistry", spec.required("registry")?).at(spec.at("registry"))?;
        let registry = registries::connection(
            connection,
            credentials.at(spec.at("registryCredentialsFrom"))?,
        )?;
        let hub = ours[if kind == "Backup" { "source" } else { "sink" }]
            .as_str()
            .unwrap_or_default();
        registries::attach(output, hub, &user.namespace, &registry);
        if kind == "Restore" {
            ours["config"]["schemas"] = if spec.take("importMode") == true {
                "Import"
            } else {
                "Register"
            }
            .into();
        }
        Ok(())
    }

    /// One with no namespace goes wherever it is applied, so it may be in any.
    fn find(
        &mut self,
        kind: &str,
        name: &str,
        namespace: &Option<String>,
    ) -> Option<&mut Resource> {
        self.0.iter_mut().find(|found| {
            let theirs = &found.target.namespace;
            found.kind == kind
                && found.target.name == name
                && (theirs == namespace || theirs.is_none() || namespace.is_none())
        })
    }

    /// Makes the EventHub or Storage at one end of a Backup or Restore, and gives its name.
    fn connect(
        &mut self,
        kind: &str,
        end: &str,
        spec: &mut Part,
        user: &Target,
        output: &mut Output,
    ) -> Result<String> {
        let name = spec.required(end)?;
        let mut reference = spec
            .part(&format!("{end}CredentialsFrom"))
            .part("credentialsRef");
        let extra = spec.part(&format!("{end}AdditionalProps"));
        let properties = (kind == "EventHub").then_some(&extra.fields);
        let usage = json!([reference.fields, properties]);
        let mut credentials = None;
        if let Some(wanted) = reference.text("name") {
            let namespace = reference.text("namespace").or(user.namespace.clone());
            if namespace != user.namespace {
                reference.note(
                    "namespace",
                    "Secrets are read in the resource's own namespace; copy them there",
                );
            }
            let Some(found) = self.find("Credentials", &wanted, &namespace) else {
                return Err(invalid!(
                    "{}: no file has the Credentials `{wanted}`; give that file too",
                    reference.at("")
                ));
            };
            found.uses.push((Json::Null, String::new()));
            credentials = Some(found.spec.clone());
        }
        let Some(found) = self.find(kind, &name, &user.namespace) else {
            return Err(invalid!(
                "{}: no file has the {kind} `{name}`; give that file too",
                spec.at(end)
            ));
        };
        // An earlier copy for the same use has the same content, so this one is only read for its notes.
        let earlier = found
            .uses
            .iter()
            .find(|(other, _)| *other == usage)
            .map(|(_, name)| name.clone());
        let mut unused = Output {
            manifests: Vec::new(),
            namespace: None,
        };
        let output = if earlier.is_some() {
            &mut unused
        } else {
            output
        };
        let target = if found.uses.is_empty() {
            found.target.clone()
        } else {
            found.target.with_suffix(&user.name)
        };
        if kind == "EventHub" {
            event_hub(
                found.spec.clone(),
                Some(extra),
                credentials,
                &target,
                output,
            )?;
        } else {
            storage(found.spec.clone(), credentials, &target, output)?;
        }
        let name = earlier.unwrap_or(target.name);
        found.uses.push((usage, name.clone()));
        Ok(name)
    }
}

fn backup_policies(labels: &mut Part, annotations: &mut Part) -> Result<Json> {
    let mut policies = json!({});
    if labels
        .text(POLICY)
        .is_some_and(|policy| policy.eq_ignore_ascii_case("Delete"))
    {
        let age = labels.required(DELETE_AFTER)?;
        labels.note(
            POLICY,
            format_args!("became `retention`, which deletes segments after {age}"),
        );
        policies["retention"] = json!({"deleteAfter": age});
    }
    if annotations
        .text("io.kannika/experimental-snapshots")
        .is_some_and(|on| on == "true")
    {
        policies["onTopicRecreated"] = "NewGeneration".into();
    }
    Ok(policies)
}
