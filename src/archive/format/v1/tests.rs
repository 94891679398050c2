//! Each shape that format 1 stored. `e2e/local/test_format_*.py` open a whole archive that the release wrote.

use serde_json::{Value as Json, json};

use super::{read_head, read_page};
use crate::archive::ledger::LedgerEntry;
use crate::table::{Definition, Projection};

fn head(stored: &Json) -> Json {
    read_head(&stored.to_string()).unwrap()
}

#[test]
fn a_generation_has_a_topic_only_if_its_id_was_known() {
    let stored = json!({"generations": [{"clusterId": "c", "topicId": "t"}, {"clusterId": "", "topicId": ""}]});
    let generations = &head(&stored)["generations"];
    assert_eq!(
        generations[0]["topic"],
        json!({"clusterId": "c", "topicId": "t"})
    );
    assert_eq!(generations[1]["topic"], Json::Null);
}

#[test]
fn builds_keep_the_ids_that_segments_name() {
    let stored = json!({"builds": {"1f": [{"version": 3, "indexes": [["userId", "range"]]}, 12]}});
    let build = json!({"version": 3, "indexes": [{"column": "userId", "type": "range"}]});
    assert_eq!(
        head(&stored)["builds"],
        json!({"1f": {"build": build, "segments": 12}})
    );
}

#[test]
fn an_expression_past_a_later_limit_is_set_aside() {
    let transforms = json!({"far": "roundDecimal(x, 401)", "near": "roundDecimal(x, 4)"});
    let stored = json!({"transforms": transforms, "filter": "lpad(x, 70000, '0') = ''"});
    let mut head = head(&json!({"definition": {"definition": stored}}));
    let definition: Definition =
        serde_json::from_value(head["definition"]["definition"].take()).unwrap();
    assert_eq!(Vec::from_iter(definition.transforms.keys()), ["near"]);
    assert!(definition.unusable_transforms["far"].contains("-400 to 400"));
    let projection = Projection::new(definition).unwrap();
    assert!(projection.filter().is_none());
    assert!(projection.left_out([])[0].contains("at most 65,536"));
}

#[test]
fn both_kinds_of_revision_keep_their_numbers() {
    let revision = |stored| {
        head(&json!({"definition": {"revision": stored}}))["definition"]["revision"].take()
    };
    assert_eq!(
        revision(json!({"cluster": [5, 2]})),
        json!({"cluster": {"createdAt": 5, "specVersion": 2}})
    );
    assert_eq!(
        revision(json!({"process": 9})),
        json!({"process": {"readAt": 9}})
    );
}

#[test]
fn an_item_reads_the_same_from_head_and_from_a_page() {
    let requests = json!({"0": {"ticket": 0, "mappings": "", "state": "Processing", "scannedBelow": 5}, "2": null});
    let started_over = json!({"ticket": null, "mappings": null, "state": "Ticketed", "scannedBelow": 0, "pass": null, "matcher": 2});
    let migrated = json!({"0": started_over, "2": null});
    let schemas = json!({"0": {"id": 3, "references": [["common.proto", "syntax"]]}});
    let named = json!({"0": {"id": 3, "references": [{"name": "common.proto", "text": "syntax"}]}});
    for (list, stored, expected) in [("ledger", requests, migrated), ("schemas", schemas, named)] {
        let page: Json = read_page(
            &format!("{list}-leaf.s0.0.zst"),
            stored.to_string().as_bytes(),
        )
        .unwrap();
        assert_eq!(page, expected);
        assert_eq!(
            head(&json!({list: {"recent": stored}}))[list]["recent"],
            expected
        );
    }
}

#[test]
fn a_branch_of_a_changed_list_is_left_alone() {
    let branch = json!({"0": {"name": "ledger-leaf.s0.0.zst", "crc": 1}});
    assert_eq!(
        read_page::<Json>("ledger-branch.s0.0.zst", branch.to_string().as_bytes()).unwrap(),
        branch
    );
}

#[test]
fn what_the_first_matcher_concluded_is_not_trusted() {
    let receipt = json!({"state": "Processed", "processedAt": 9, "paths": ["id", null], "undecodableRecords": 3});
    let build = json!([{"complete": true, "derivations": {"id": "ab"}}, 1]);
    let mut migrated =
        head(&json!({"ledger": {"recent": {"0": receipt}}, "builds": {"1f": build}}));
    let entry: LedgerEntry =
        serde_json::from_value(migrated["ledger"]["recent"]["0"].take()).unwrap();
    assert_eq!(
        (
            entry.matcher,
            entry.last_processed_at,
            entry.doubts.records(),
            entry.places().count()
        ),
        (1, Some(9), 3, 0)
    );
    assert_eq!(
        migrated["builds"]["1f"]["build"],
        json!({"complete": false, "derivations": {}, "untrusted": ["id"]})
    );
}
