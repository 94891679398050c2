//! What writers keep beside their files. Anything else in an input directory is somebody's input, whatever its name.

/// Of Hadoop, Spark, Databricks, Delta Lake and operating systems.
const NAMES: [&str; 10] = [
    "_SUCCESS",
    "_FAILURE",
    "_metadata",
    "_common_metadata",
    "_temporary",
    "_spark_metadata",
    "_delta_log",
    "_logs",
    "__MACOSX",
    "Thumbs.db",
];
/// A leading dot hides the working files of editors, rsync, Git and the kubelet.
const PREFIXES: [&str; 6] = [
    "_SUCCESS.",
    "_started_",
    "_committed_",
    "_impala_insert_staging",
    "~$",
    ".",
];
/// Files that are still being written, and folder markers.
const SUFFIXES: [&str; 7] = [
    ".part",
    ".partial",
    ".filepart",
    ".crdownload",
    ".tmp",
    "._COPYING_",
    "_$folder$",
];

pub fn is_marker(key: &str) -> bool {
    let is_own = |part: &str| {
        NAMES.contains(&part)
            || PREFIXES.iter().any(|prefix| part.starts_with(prefix))
            || SUFFIXES.iter().any(|suffix| part.ends_with(suffix))
    };
    key.is_empty()
        || key.ends_with('/')
        || key.split('/').filter(|part| !part.is_empty()).any(is_own)
}
