//! A Pinot table's tasks, and the directories that they read.

use serde_json::{Value as Json, json};

use crate::error::{Result, invalid};
use crate::import::output::{Output, Target};
use crate::import::part::Part;
use crate::store::Location;

const PURGE: &str = "SegmentPurgeTask";

/// Leaves the tasks that a Table can own. Gives a purge that has inline keys, which must become a resource.
pub fn take_tasks(tasks: &mut Part) -> Option<Part> {
    for key in tasks.keys().iter().filter(|key| {
        !matches!(
            key.as_str(),
            PURGE | "RefreshSegmentTask" | "MergeRollupTask"
        )
    }) {
        tasks.take(key);
        tasks.note(key, "not carried over: there is no such task here");
    }
    let purge = tasks.peek(PURGE);
    if purge["inputDirURI"].is_null() {
        tasks.refuse(
            PURGE,
            "it has no inputDirURI; write a SegmentPurgeTask with `where`",
        );
        return None;
    }
    let has_keys = ["input.fs.prop.accessKey", "input.fs.prop.secretKey"]
        .iter()
        .any(|key| purge.get(*key).is_some());
    has_keys.then(|| tasks.part(PURGE))
}

pub fn purge_task(mut task: Part, table: &Target, output: &mut Output) -> Result<()> {
    let target = table.with_suffix("purge");
    let mut spec = files(&mut task, &target, output)?;
    spec["table"] = table.name.as_str().into();
    match task.text("schedule") {
        Some(schedule) => spec["schedule"] = schedule.into(),
        // As in Pinot, it waits for a trigger. Otherwise it would run on being created.
        None => spec["suspend"] = true.into(),
    }
    for (key, field) in [
        ("table.max.num.tasks", "tableMaxNumTasks"),
        ("tableMaxNumTasks", "tableMaxNumTasks"),
        ("max.num.purge.input.files", "maxInputFiles"),
        ("max.total.purge.input.file.size", "maxInputSize"),
    ] {
        let Some(text) = task.text(key) else { continue };
        let number = text
            .trim()
            .parse::<i64>()
            .map_err(|_| invalid!("{}: must be a whole number", task.at(key)))?;
        spec[field] = number.into();
    }
    output.add(PURGE, &target, spec)
}

/// The fields that name a directory of files. Its own endpoint or keys become a Storage and a Secret.
pub fn files(task: &mut Part, target: &Target, output: &mut Output) -> Result<Json> {
    let (uri, format) = (task.required("inputDirURI")?, task.text("inputFormat"));
    let mut files = json!({"inputDirURI": uri, "inputFormat": format});
    files["delimiter"] = task.text("recordReader.prop.delimiter").into();
    let Some(Location::S3(location)) = Location::of_bucket(&uri, None) else {
        return Ok(files);
    };
    task.take("input.fs.className");
    let [id, secret, region, endpoint] = ["accessKey", "secretKey", "region", "endpoint"]
        .map(|name| task.text(&format!("input.fs.prop.{name}")));
    let mut s3 = json!({"bucket": location.bucket, "region": region, "endpoint": endpoint});
    match (id, secret) {
        (Some(id), Some(secret)) => {
            let keys = json!({"accessKeyId": id, "secretAccessKey": secret});
            output.add_body("Secret", target, json!({"stringData": keys}))?;
            s3["accessKeyIdFrom"] = target.secret("accessKeyId");
            s3["secretAccessKeyFrom"] = target.secret("secretAccessKey");
        }
        (None, None) if region.is_none() && endpoint.is_none() => return Ok(files),
        (None, None) => {}
        _ => {
            return Err(invalid!(
                "{}: set both accessKey and secretKey, or neither",
                task.at("input.fs.prop")
            ));
        }
    }
    output.add("Storage", target, json!({"s3": s3}))?;
    files["inputStorage"] = target.name.as_str().into();
    Ok(files)
}
