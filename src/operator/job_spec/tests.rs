//! Which Job the operator builds for the sample manifests.

use serde_json::{Value as Json, json};

use super::{JobBuilder, JobKind};
use crate::api::{Backup, Kind, RefreshSegmentTask, Run, Storage, Table};
use crate::operator::settings::Settings;
use crate::worker::{Adapter, Catalog, Manifests};

pub struct Namespace {
    catalog: Catalog,
    settings: Settings,
}

impl Namespace {
    pub fn samples() -> Namespace {
        let mut manifests = Manifests::default();
        for name in [
            "02-eventhub",
            "03-storage",
            "04-backup",
            "05-table",
            "07-refresh",
        ] {
            manifests
                .add_text(&std::fs::read_to_string(format!("config/samples/{name}.yaml")).unwrap())
                .unwrap();
        }
        let settings = Settings {
            worker_image: "segmentry:1".into(),
            worker_image_pull_policy: "Never".into(),
            worker_image_pull_secrets: Vec::new(),
            namespaces: Vec::new(),
            lease: None,
            identity: None,
            platform_assigns_users: false,
        };
        Namespace {
            catalog: manifests.catalog,
            settings,
        }
    }

    pub fn get<K: Kind>(&self, name: &str) -> K {
        self.catalog.get(name).unwrap()
    }

    pub fn builder<'a, W: Adapter>(&'a self, resource: &'a W) -> JobBuilder<'a, W> {
        JobBuilder::validate(resource, &self.catalog, &self.settings).unwrap()
    }

    fn edit<K: Kind>(&mut self, name: &str, field: &str, value: Json) {
        let mut manifest = json!(self.get::<K>(name));
        manifest["spec"][field] = value;
        self.catalog
            .insert(&K::kind(&()), serde_json::from_value(manifest).unwrap());
    }

    fn backup_job(&self) -> Json {
        json!(
            self.builder(&self.get::<Backup>("backup"))
                .job(&JobKind::Stream { index: 0, of: 1 })
                .unwrap()
        )
    }

    fn refresh_job(&self, run: &Run, pods: u32) -> Json {
        let task = self.catalog.all::<RefreshSegmentTask>().remove(0);
        json!(
            self.builder(&task)
                .job(&JobKind::Stage { run, pods })
                .unwrap()
        )
    }
}

#[test]
fn a_backup_is_restarted_by_the_operator_and_gets_secrets_by_reference() {
    let job = Namespace::samples().backup_job();
    let variables = job["spec"]["template"]["spec"]["containers"][0]["env"]
        .as_array()
        .unwrap();
    let secrets: Vec<_> = variables
        .iter()
        .filter(|variable| variable["name"].as_str().unwrap().contains("SECRET"))
        .collect();
    assert_eq!(job["spec"]["backoffLimit"], 0);
    assert_eq!(secrets.len(), 2);
    assert!(
        secrets
            .iter()
            .all(|secret| secret["value"].is_null()
                && secret["valueFrom"]["secretKeyRef"].is_object())
    );
}

#[test]
fn an_edit_of_what_a_backup_refers_to_replaces_its_job() {
    let mut namespace = Namespace::samples();
    let before = namespace.backup_job();
    namespace.edit::<Storage>("sink", "s3", Json::Null);
    namespace.edit::<Storage>("sink", "volume", json!({"claimName": "disk"}));
    let after = namespace.backup_job();
    assert_ne!(after["metadata"]["name"], before["metadata"]["name"]);
    assert_eq!(
        after["spec"]["template"]["spec"]["containers"][0]["volumeMounts"][1]["mountPath"],
        "/volumes/disk"
    );
}

#[test]
fn an_edit_of_the_schedule_or_the_schema_leaves_a_running_job_alone() {
    let (mut namespace, run) = (Namespace::samples(), Run::start("spec"));
    let task = namespace.catalog.all::<RefreshSegmentTask>().remove(0);
    let before = namespace.refresh_job(&run, 1);
    namespace.edit::<RefreshSegmentTask>(
        task.metadata.name.as_ref().unwrap(),
        "schedule",
        json!("@weekly"),
    );
    namespace.edit::<Table>(&task.spec.table, "tableConfig", json!({}));
    assert_eq!(namespace.refresh_job(&run, 1), before);
    assert_ne!(
        namespace.refresh_job(
            &Run {
                id: "another".into(),
                ..run
            },
            1
        )["metadata"],
        before["metadata"]
    );
}

#[test]
fn only_a_stage_of_several_pods_is_indexed() {
    let (namespace, run) = (Namespace::samples(), Run::start("spec"));
    let one = namespace.refresh_job(&run, 1);
    let four = namespace.refresh_job(&run, 4);
    assert_eq!(one["spec"]["completionMode"], Json::Null);
    assert_eq!(four["spec"]["completionMode"], "Indexed");
    assert_eq!(
        [&four["spec"]["completions"], &four["spec"]["parallelism"]],
        [4, 4]
    );
}

#[test]
fn a_triggers_text_stays_out_of_the_pod() {
    let run = Run {
        request: Some("$(HOME)".into()),
        ..Run::start("trigger")
    };
    assert!(
        !Namespace::samples()
            .refresh_job(&run, 1)
            .to_string()
            .contains("$(HOME)")
    );
}

#[test]
fn a_long_name_gives_a_job_name_that_fits_a_label() {
    let namespace = Namespace::samples();
    let mut backup = namespace.get::<Backup>("backup");
    backup.metadata.name = Some("a.".repeat(120) + "z");
    let name = namespace
        .builder(&backup)
        .job(&JobKind::Stream {
            index: 255,
            of: 256,
        })
        .unwrap()
        .metadata
        .name
        .unwrap();
    assert!(name.len() <= 63 && !name.contains('.'), "{name}");
}

#[test]
fn the_operators_own_labels_are_refused() {
    let namespace = Namespace::samples();
    let mut backup = namespace.get::<Backup>("backup");
    backup
        .spec
        .pod
        .labels
        .insert("segmentry.io/owner".into(), "other".into());
    let refusal = JobBuilder::validate(&backup, &namespace.catalog, &namespace.settings)
        .err()
        .unwrap();
    assert!(
        refusal.message.contains("`segmentry.io/owner` is reserved"),
        "{refusal}"
    );
}
