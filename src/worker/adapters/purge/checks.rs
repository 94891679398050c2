//! Refuses a SegmentPurgeTask whose fields contradict each other, or another task.

use kube::ResourceExt;

use crate::api::{InputFiles, SegmentPurgeTask, Size};
use crate::engine::purge::Requests;
use crate::error::{At, Result, failure, invalid};
use crate::store::Location;
use crate::worker::resolve::{Resolver, schedule_of};

impl SegmentPurgeTask {
    pub(super) fn check_fields(&self, resolver: &Resolver) -> Result<()> {
        let spec = &self.spec;
        schedule_of(Some(&spec.timing))?;
        spec.max_input_size
            .as_ref()
            .map(Size::bytes)
            .transpose()
            .at("maxInputSize")?;
        let about_files = spec.input != InputFiles::default()
            || spec.delete_processed_files
            || spec.max_input_files.is_some()
            || spec.max_input_size.is_some();
        match &spec.predicate {
            Some(_) if about_files => {
                return Err(invalid!(
                    "set either where, or inputDirURI and the other settings about files"
                ));
            }
            Some(text) => drop(Requests::predicate("", "", text).at("where")?),
            None if spec.input.input_dir_uri.is_none() => {
                return Err(invalid!("set exactly one of inputDirURI and where"));
            }
            None => {}
        }
        spec.check_matching()?;
        if spec.topic_selectors.is_some() && spec.table.is_some() {
            return Err(invalid!(
                "topicSelectors: it narrows `backup` or `storage`, and neither is set"
            ));
        } else if spec.persistent && spec.delete_processed_files {
            return Err(invalid!(
                "persistent needs the files that deleteProcessedFiles would remove; set only one"
            ));
        }
        let folder = |files: &InputFiles| {
            let uri = files.input_dir_uri.as_deref()?.trim();
            match Location::of_bucket(uri, None) {
                Some(bucket) => Some(bucket.as_path()),
                None => std::path::absolute(uri.trim_start_matches("file:").replace("//", "/"))
                    .ok()
                    .map(|path| path.canonicalize().unwrap_or(path)),
            }
        };
        let overlaps = |other: &InputFiles| {
            folder(&spec.input)
                .zip(folder(other))
                .is_some_and(|(a, b)| a.starts_with(&b) || b.starts_with(&a))
        };
        let mut others = spec
            .delete_processed_files
            .then(|| resolver.catalog().all::<SegmentPurgeTask>())
            .into_iter()
            .flatten();
        match others
            .find(|other| other.name_any() != self.name_any() && overlaps(&other.spec.input))
        {
            Some(other) => Err(failure!(
                Conflict,
                "deleteProcessedFiles: SegmentPurgeTask `{}` reads this directory too, and would miss the files",
                other.name_any()
            )),
            None => Ok(()),
        }
    }
}
