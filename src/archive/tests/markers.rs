//! Uploads that share a marker.

use std::sync::atomic::Ordering::Relaxed;

use crate::archive::sweep::Sweeper;
use crate::archive::testing::{APPENDS, TestTable, build, people};
use crate::archive::transaction::Transaction;
use crate::archive::upload::{Upload, UploadedSegment};
use crate::error::ErrorKind;

/// The offsets 0 to 3, as two segments.
async fn upload_two(test: &TestTable) -> Vec<UploadedSegment> {
    let (recipe, _) = test.recipe().await;
    let segments = [0..2, 2..4].map(|offsets| build(&recipe, &[&people(offsets)]));
    let uploads = segments.each_ref().map(|built| Upload {
        built,
        precondition: APPENDS,
    });
    test.table.upload_together(&uploads).await.unwrap().unwrap()
}

async fn commit(test: &TestTable, uploads: &[UploadedSegment]) {
    let (_, how) = test.recipe().await;
    let append = |transaction: &mut Transaction| {
        for uploaded in uploads {
            assert!(transaction.accepts(uploaded));
            transaction.head.partition_mut(0, 0)?.next = uploaded.summary.last_offset + 1;
            transaction.add_segment(0, 0, uploaded, &how);
        }
        Ok(())
    };
    test.table.update(append).await.unwrap();
}

#[tokio::test]
async fn an_erasure_cancels_every_upload_of_a_marker() {
    let test = TestTable::new().await;
    test.store.freezes.store(true, Relaxed);
    let erase = async {
        test.store.frozen.notified().await;
        let swept = test.other_handle().sweep_for_erasure(&[]).await.map(drop);
        test.store.thaw.notify_one();
        swept.unwrap();
    };
    let (uploaded, ()) = tokio::join!(upload_two(&test), erase);
    // Both were sent again under the new sweep number, and the frozen one never landed.
    commit(&test, &uploaded).await;
    let mut sweeper = Sweeper::default();
    sweeper.pass(&test.table).await.unwrap();
    assert!(uploaded.iter().all(|segment| segment.sweep_number > 0));
    assert_eq!(
        (test.records().await, test.files("segments").len()),
        (people(0..4), 2)
    );
}

#[tokio::test]
async fn a_marker_stays_while_one_of_its_uploads_is_not_committed() {
    let test = TestTable::new().await;
    let uploaded = upload_two(&test).await;
    commit(&test, &uploaded[..1]).await;
    assert_eq!(test.files("uploads").len(), 1);
    test.table.check_not_behind().await.unwrap();

    let mut sweeper = Sweeper::default();
    for _ in 0..2 {
        sweeper.pass(&test.table).await.unwrap();
    }
    assert_eq!(
        (test.files("segments"), test.files("uploads")),
        (vec![uploaded[0].object.clone()], vec![])
    );
    assert_eq!(test.records().await, people(0..2));
}

#[tokio::test]
async fn a_head_that_has_forgotten_segments_of_one_marker_is_noticed() {
    let test = TestTable::new().await;
    let head = test.folder.path().join("people/HEAD");
    let older = std::fs::read(&head).unwrap();
    commit(&test, &upload_two(&test).await).await;
    assert_eq!(test.files("uploads"), [""; 0]);

    std::fs::write(&head, older).unwrap();
    assert_eq!(
        test.table.check_not_behind().await.unwrap_err().kind,
        ErrorKind::Damaged
    );
}
