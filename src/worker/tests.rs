//! Manifests, from their text to what each adapter makes of them.

use kube::ResourceExt;

use super::adapters::Adapter;
use super::resolve::{Catalog, Manifests, Resolver, Secrets};
use crate::api::{
    Backup, MergeRollupTask, RefreshSegmentTask, Restore, RestoreDrill, SegmentPurgeTask, Table,
};

fn resolves<K: Adapter>(catalog: &Catalog, secrets: &Secrets) -> bool {
    let resolve = |name: String| {
        catalog
            .get::<K>(&name)?
            .resolve(&Resolver::new(catalog, secrets))
            .map(drop)
    };
    catalog
        .objects::<K>()
        .all(|object| resolve(object.name_any()).is_ok())
}

#[test]
fn fuzz() {
    let files = std::fs::read_dir("config/samples")
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files: std::collections::BTreeSet<_> = files.filter(|path| path.is_file()).collect();
    let samples: Vec<String> = files
        .iter()
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    let mut all = Manifests::default();
    samples.iter().for_each(|text| all.add_text(text).unwrap());
    let kinds = [
        resolves::<Backup>,
        resolves::<Table>,
        resolves::<RefreshSegmentTask>,
        resolves::<SegmentPurgeTask>,
        resolves::<MergeRollupTask>,
        resolves::<Restore>,
        resolves::<RestoreDrill>,
    ];
    crate::support::fuzz::text(&samples, 1000, |text| {
        let mut manifests = Manifests::default();
        let is_read = manifests.add_text(text).is_ok();
        let mut catalog = all.catalog.clone();
        for key in &manifests.order {
            catalog.insert(&key.kind, manifests.catalog.find(key).unwrap().clone());
        }
        is_read
            && kinds
                .iter()
                .all(|resolves| resolves(&catalog, &all.secrets()))
    });
}
