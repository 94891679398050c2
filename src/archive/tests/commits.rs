//! The commit protocol, under faults and races.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use crate::archive::changes::{DefinitionProposal, Rewrite, TableType};
use crate::archive::definition::Revision;
use crate::archive::entry::LiveSegment;
use crate::archive::head::TaskRun;
use crate::archive::sweep::Sweeper;
use crate::archive::testing::faulty::SwapFault;
use crate::archive::testing::{APPENDS, TestTable, build, definition, people};
use crate::archive::transaction::Transaction;
use crate::archive::upload::Precondition;
use crate::error::ErrorKind;
use crate::table::Record;

async fn replace(test: &TestTable, read: &LiveSegment, records: &[Record]) -> bool {
    let built = build(&test.recipe().await.0, &[records]);
    let run = TaskRun {
        task: "purge/test".into(),
        id: "1".into(),
    };
    let rewrite = Rewrite::Purge {
        build: read.build.clone(),
        erased: BTreeMap::new(),
    };
    test.other_handle()
        .replace(read, Some(&built), &rewrite, &run)
        .await
        .unwrap()
        .is_some()
}

#[tokio::test]
async fn an_unclear_write_is_applied_exactly_once() {
    let test = TestTable::new().await;
    let faults = [
        SwapFault::FailsWithoutWriting,
        SwapFault::WritesThenFails,
        SwapFault::WritesThenConflicts,
    ];
    for (fault, start) in faults.into_iter().zip((0..).step_by(2)) {
        test.store
            .swap_faults
            .lock()
            .unwrap()
            .extend([SwapFault::FailsWithoutWriting, fault]);
        test.append(&[&people(start..start + 2)]).await;
        assert_eq!(test.records().await, people(0..start + 2), "{fault:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_writers_lose_no_change() {
    let test = TestTable::new().await;
    let writers = (0..4).map(|_| test.other_handle()).map(|table| async move {
        for _ in 0..10 {
            let raise = |transaction: &mut Transaction| {
                transaction.head.ticket += 1;
                Ok(())
            };
            table.update(raise).await.unwrap();
        }
    });
    futures::future::try_join_all(writers.map(tokio::spawn))
        .await
        .unwrap();
    assert_eq!(test.table.existing_head().await.unwrap().ticket, 40);
}

#[tokio::test]
async fn a_commit_does_not_rest_on_a_head_that_was_only_remembered() {
    let test = TestTable::new().await;
    let set = |ticket| {
        move |transaction: &mut Transaction| {
            Ok(std::mem::replace(&mut transaction.head.ticket, ticket))
        }
    };
    // The second would change nothing in the remembered head.
    for (theirs, ours) in [(1, 2), (3, 2)] {
        test.table.existing_head().await.unwrap();
        test.other_handle().update(set(theirs)).await.unwrap();
        assert_eq!(test.table.update(set(ours)).await.unwrap().output, theirs);
        assert_eq!(test.table.existing_head().await.unwrap().ticket, ours);
    }
}

#[tokio::test]
async fn a_store_that_ignores_conditions_is_refused() {
    let test = TestTable::empty();
    test.store.ignores_conditions.store(true, Relaxed);
    let refusal = test
        .table
        .sweep_for_erasure(&[])
        .await
        .map(drop)
        .unwrap_err();
    assert!(refusal.message.contains("conditional writes"), "{refusal}");
    assert_eq!(std::fs::read_dir(test.folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_replacement_made_from_an_old_version_loses() {
    let test = TestTable::new().await;
    let read = test.append(&[&people(0..3)]).await;
    assert!(replace(&test, &read, &people(0..2)).await);
    assert!(!replace(&test, &read, &people(1..3)).await);
    assert_eq!(
        (test.records().await, test.files("segments").len()),
        (people(0..2), 1)
    );
}

#[tokio::test]
async fn a_writer_frozen_before_its_bytes_lands_nothing_after_an_erasure() {
    let test = TestTable::new().await;
    let read = test.append(&[&people(0..3)]).await;
    let stale = build(&test.recipe().await.0, &[&people(0..3)]);
    test.store.freezes.store(true, Relaxed);
    let erase = async {
        test.store.frozen.notified().await;
        assert!(replace(&test, &read, &people(0..2)).await);
        test.other_handle().sweep_for_erasure(&[]).await.unwrap();
        test.store.thaw.notify_one();
    };
    let precondition = Precondition::Replaces(std::slice::from_ref(&read));
    let (uploaded, ()) = tokio::join!(test.table.upload(&stale, precondition), erase);
    assert!(uploaded.unwrap().is_none());
    assert_eq!(
        test.files("segments"),
        [test.segments().await[0].segment.object.clone()]
    );
    assert_eq!(test.files("uploads"), [""; 0]);
}

#[tokio::test]
async fn an_orphan_goes_on_the_second_pass_and_can_then_not_be_committed() {
    let test = TestTable::new().await;
    test.append(&[&people(0..2)]).await;
    let orphan = test
        .table
        .upload(&build(&test.recipe().await.0, &[&people(2..4)]), APPENDS)
        .await
        .unwrap()
        .unwrap();
    let accepted = async || {
        test.table
            .update(|transaction| Ok(transaction.accepts(&orphan)))
            .await
            .unwrap()
            .output
    };
    let mut sweeper = Sweeper::default();
    sweeper.pass(&test.table).await.unwrap();
    assert_eq!((test.files("segments").len(), accepted().await), (2, true));
    sweeper.pass(&test.table).await.unwrap();
    assert_eq!((test.files("segments").len(), accepted().await), (1, false));
    assert_eq!(test.records().await, people(0..2));
}

#[tokio::test]
async fn a_lost_head_is_not_replaced_by_an_empty_one() {
    let test = TestTable::new().await;
    test.append(&[&people(0..2)]).await;
    std::fs::remove_file(test.folder.path().join("people/HEAD")).unwrap();
    assert_eq!(
        test.table
            .sweep_for_erasure(&[])
            .await
            .map(drop)
            .unwrap_err()
            .kind,
        ErrorKind::Damaged
    );
    assert_eq!(test.files("segments").len(), 1);
}

#[tokio::test]
async fn a_stale_pod_cannot_put_an_older_definition_back() {
    let test = TestTable::empty();
    let proposal = |created_at, spec_version, column: &str| DefinitionProposal {
        resource: "people".into(),
        take_over_from: None,
        revision: Revision::Cluster {
            created_at,
            spec_version,
        },
        table_type: TableType::Offline,
        definition: definition(
            &json!({"dimensionFieldSpecs": [{"name": column, "dataType": "INT"}]}),
            &json!({}),
        ),
    };
    for (proposal, expected) in [
        (proposal(5, 2, "b"), "b"),
        (proposal(5, 1, "a"), "b"),
        (proposal(6, 1, "c"), "c"),
        (proposal(5, 3, "d"), "c"),
    ] {
        let head = test.table.define(&proposal).await.unwrap();
        assert_eq!(
            head.definition.as_ref().unwrap().definition.columns[0].name,
            expected
        );
    }
}

/// Requests and bytes written by 33 commits of one segment each, which include one move of `HEAD`'s list to pages.
async fn cost_of_commits(existing: u64) -> (u64, u64) {
    let test = TestTable::new().await;
    let (recipe, how) = test.recipe().await;
    let uploaded = test
        .table
        .upload(&build(&recipe, &[&people(0..1)]), APPENDS)
        .await
        .unwrap()
        .unwrap();
    let add = async |count: u64| {
        let add = |transaction: &mut Transaction| {
            Ok((0..count)
                .map(|_| transaction.add_segment(0, 0, &uploaded, &how))
                .max())
        };
        test.table.update(add).await.unwrap().head
    };
    add(existing).await;
    let before = (
        test.store.requests.load(Relaxed),
        test.store.bytes_written.load(Relaxed),
    );
    for _ in 0..33 {
        add(1).await;
    }
    let cost = (
        test.store.requests.load(Relaxed) - before.0,
        test.store.bytes_written.load(Relaxed) - before.1,
    );
    let head = add(0).await;
    let ids = test
        .table
        .segments(&head, existing - 40..u64::MAX, |_| true)
        .await
        .unwrap()
        .into_iter()
        .map(|live| live.id);
    assert!(ids.eq(existing - 40..existing + 33));
    cost
}

#[tokio::test]
async fn commits_cost_the_same_however_many_segments_there_are() {
    // Both end at the same place within a page, and the larger needs a second branch.
    let few = cost_of_commits(100).await;
    let many = cost_of_commits(100 + 128 * 300).await;
    assert_eq!(few.0, many.0);
    assert!(many.1 < few.1 * 11 / 10, "{few:?} against {many:?}");
}
