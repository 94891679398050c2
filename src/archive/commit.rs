//! The commit protocol: read `HEAD`, change it, and swap it if nobody else has.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::format;
use super::head::Head;
use super::identity::Identity;
use super::names::{self, HEAD, SEGMENTS};
use super::pages::Pages;
use super::table::{ArchiveTable, SeenHead};
use super::transaction::{Prefetch, Transaction};
use crate::error::{ErrorKind, Result, failure};
use crate::support::clock::{Backoff, now_millis};

/// How many segment changes `HEAD` holds before they move to a page.
const RECENT_SEGMENTS: usize = 32;
const RECENT_REQUESTS: usize = 16;
/// Up to this many are listed one by one, since their common prefix may have far more objects.
const FEW_OBJECTS: usize = 8;
const REMEMBERED_COMMITS: usize = 32;
const TRIES_WHILE_UNAVAILABLE: u32 = 4;
const TRIES_WHILE_CONTENDED: u32 = 200;

/// What a change gave, and the head that has it.
pub struct Landed<T> {
    pub output: T,
    pub head: Arc<Head>,
}

/// A change that was sent, and whose fate the next read of `HEAD` tells.
struct Sent<T> {
    output: T,
    /// Keys that nothing names once it has landed.
    garbage: Vec<String>,
    /// The commit that it follows.
    after: u64,
}

impl ArchiveTable {
    /// Applies `change` atomically, creating the table if need be.
    /// It runs again on a newer head each time that another writer gets in first. If it changes nothing, nothing is
    /// written. After an error the change may or may not have landed, so it must check for itself.
    pub(super) async fn commit<T: Send>(
        &self,
        prefetch: &Prefetch,
        mut change: impl FnMut(&mut Transaction) -> Result<T> + Send,
    ) -> Result<Landed<T>> {
        let committing = self.committing.lock().await;
        let id = format!("{:012x}", fastrand::u64(..1 << 48));
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        let (mut sent, mut outages, pages) = (None, 0, self.pages.remembering());
        let mut guess = self.take_latest_seen();
        for _ in 0..TRIES_WHILE_CONTENDED {
            let is_guess = guess.is_some();
            match self
                .try_commit(&id, &pages, prefetch, &mut change, &mut sent, guess.take())
                .await
            {
                Ok(Some((landed, head))) => {
                    drop(committing);
                    self.discard(landed.garbage).await;
                    return Ok(Landed {
                        output: landed.output,
                        head,
                    });
                }
                Ok(None) if is_guess => continue,
                Ok(None) => {}
                Err(error)
                    if error.is(ErrorKind::StorageUnavailable)
                        && outages < TRIES_WHILE_UNAVAILABLE =>
                {
                    outages += 1
                }
                Err(error) => return Err(error),
            }
            backoff.wait().await;
        }
        Err(failure!(
            StorageUnavailable,
            "other writers kept changing {}",
            self.uri()
        ))
    }

    /// A change that needs no paged item.
    pub(super) async fn update<T: Send>(
        &self,
        change: impl FnMut(&mut Transaction) -> Result<T> + Send,
    ) -> Result<Landed<T>> {
        self.commit(&Prefetch::default(), change).await
    }

    /// With a `guess` at the head, only a swap that succeeds proves anything.
    async fn try_commit<T: Send>(
        &self,
        id: &str,
        pages: &Pages,
        prefetch: &Prefetch,
        change: &mut (impl FnMut(&mut Transaction) -> Result<T> + Send),
        sent: &mut Option<Sent<T>>,
        guess: Option<SeenHead>,
    ) -> Result<Option<(Sent<T>, Arc<Head>)>> {
        let is_guess = guess.is_some();
        let seen = match guess {
            None => self.read_head().await?,
            guess => guess,
        };
        let (base, tag) = seen.map_or((Arc::default(), None), |seen| (seen.head, Some(seen.tag)));
        // Every try carries one id, and all that can still land were made from the same head.
        if let Some(landed) = sent.take_if(|_| base.recent.iter().any(|recent| recent == id)) {
            return Ok(Some((landed, base)));
        }
        if sent
            .as_ref()
            .is_some_and(|sent| base.commit.abs_diff(sent.after) >= REMEMBERED_COMMITS as u64)
        {
            pages.forget();
        }
        let prepared = async {
            let mut transaction = Transaction::on(Head::clone(&base));
            transaction.segments = base.segments.load(pages, &prefetch.segments).await?;
            transaction.ledger = base.ledger.load(pages, &prefetch.ledger).await?;
            let output = change(&mut transaction)?;
            if tag.is_some() || transaction.head != *base {
                transaction
                    .head
                    .follow_publication(&base, self.backlog.settings);
            }
            if transaction.head == *base && transaction.group_offsets.is_empty() {
                return Ok((
                    Sent {
                        output,
                        garbage: Vec::new(),
                        after: base.commit,
                    },
                    None,
                ));
            }
            self.check_store().await?;
            let head = &mut transaction.head;
            if tag.is_none() {
                self.check_absent().await?;
                head.created_at = now_millis();
                head.id = format!("{:016x}", fastrand::u64(..));
                head.lineage = head.id.clone();
            }
            let garbage = self
                .write_pages(pages, base.sweep_number, &mut transaction)
                .await?;
            Ok((
                Sent {
                    output,
                    garbage,
                    after: base.commit,
                },
                Some(transaction.head),
            ))
        };
        let (attempt, mut head) = match prepared.await {
            Ok((_, None)) | Err(_) if is_guess => return Ok(None),
            Ok((unchanged, None)) => return Ok(Some((unchanged, base))),
            Ok((attempt, Some(head))) => (attempt, head),
            Err(error) => return self.newer_than(&base, error).await.map(|_| None),
        };
        head.commit += 1;
        head.recent.push(id.into());
        head.recent
            .drain(..head.recent.len().saturating_sub(REMEMBERED_COMMITS));
        *sent = Some(attempt);
        let swapped = self
            .store()
            .swap(
                &self.key("", HEAD),
                format::encode_head(&head),
                tag.as_deref(),
            )
            .await?;
        let Some(tag) = swapped else {
            return Ok(None);
        };
        let head = self.note_seen(head, tag).head;
        self.signal.note_change(&self.name);
        Ok(sent.take().map(|landed| (landed, head)))
    }

    /// Gives the keys that the commit makes garbage. `sweep` is the number before any raise in this commit: a page with a
    /// higher one than the stored head would say that the head is an old one.
    pub(super) async fn write_pages(
        &self,
        pages: &Pages,
        sweep: u64,
        transaction: &mut Transaction,
    ) -> Result<Vec<String>> {
        transaction.keep_retired();
        let head = &mut transaction.head;

        let mut replaced = head
            .segments
            .flush(pages, names::SEGMENT_LIST, sweep, RECENT_SEGMENTS)
            .await?;
        // These must outlive a lost `HEAD`, so they go to pages at once.
        replaced.extend(head.gaps.flush(pages, names::GAP_LIST, sweep, 0).await?);
        replaced.extend(
            head.loaded_files
                .flush(pages, names::FILE_LIST, sweep, 0)
                .await?,
        );
        replaced.extend(
            head.schemas
                .flush(pages, names::SCHEMA_LIST, sweep, 0)
                .await?,
        );
        replaced.extend(head.kept.flush(pages, names::KEPT_LIST, sweep, 0).await?);
        replaced.extend(Identity::save(head, pages, sweep).await?);
        if transaction.rewrites_ledger {
            replaced.extend(
                head.ledger
                    .rewrite(pages, names::LEDGER_LIST, sweep)
                    .await?,
            );
        }
        // So must a receipt. A request in progress changes with every segment, and would make each commit slow.
        let in_progress = head.ledger.unpaged().all(|entry| entry.state.is_open());
        replaced.extend(
            head.ledger
                .flush(
                    pages,
                    names::LEDGER_LIST,
                    sweep,
                    if in_progress { RECENT_REQUESTS } else { 0 },
                )
                .await?,
        );
        for (generation, offsets) in &transaction.group_offsets {
            if let Some(generation) = head.generations.get_mut(*generation) {
                replaced.extend(
                    generation
                        .group_offsets
                        .replace(pages.write("groups", sweep, offsets).await?),
                );
            }
        }
        let segments = transaction
            .retired
            .iter()
            .map(|segment| self.key(SEGMENTS, &segment.object))
            .chain(transaction.released.iter().cloned());
        let markers = transaction
            .spent_markers()
            .into_iter()
            .map(|marker| self.key(names::UPLOADS, &marker));
        Ok(markers
            .chain(replaced.iter().map(|page| pages.key(page)))
            .chain(segments)
            .collect())
    }

    /// What a landed commit dropped can never be live again. Whatever this fails to delete, a sweep finds.
    pub(super) async fn discard(&self, keys: Vec<String>) {
        let folder = self.key(SEGMENTS, "");
        let (mut many, mut keys): (BTreeSet<String>, BTreeSet<String>) =
            keys.into_iter().partition(|key| key.starts_with(&folder));
        if many.len() <= FEW_OBJECTS {
            keys.append(&mut many);
        }
        if let Err(error) = self.destroy_all(&many).await {
            tracing::debug!("left for a sweep: {error}");
        }
        let destroy = |key: String| async move {
            if let Err(error) = self.destroy(&key).await {
                tracing::debug!("left for a sweep: {error}");
            }
        };
        stream::iter(keys).for_each_concurrent(8, destroy).await;
    }
}
