//! Keeps two copies of one Backup from shutting each other out in turn, which could leave neither time to commit.
//!
//! A new pod takes over at once, since the one before is usually dead. Only after a pod has found itself shut out does
//! the next ask first, with a ticket, which a live pod answers.

use std::time::Duration;

use tokio::time::Instant;

use super::context::BackupContext;
use super::monitor::News;
use crate::archive::{ArchiveTable, Generation};
use crate::error::{ErrorKind, Result, failure};

const POLL: Duration = Duration::from_secs(1);
const ANSWER_WITHIN: Duration = Duration::from_secs(12);
/// Each question closes the other's open segments of one topic.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(300);

/// Returns once no other copy is known to be at work.
pub async fn give_way(shared: &BackupContext) -> Result<()> {
    let (archive, name, worker) = (
        &shared.archive,
        &shared.settings.identity.name,
        shared.settings.worker.index,
    );
    let Some(table) = archive.contested_table(name, worker).await? else {
        return Ok(());
    };
    if let Ok(table) = archive.table(&table) {
        match wait_while_it_answers(shared, &table).await {
            // The table's own task reports it.
            Err(error) if error.is(ErrorKind::Damaged) => {}
            waited => waited?,
        }
    }
    archive.forget_rival(name, worker).await.or_else(|error| {
        if error.is_transient() {
            Err(error)
        } else {
            Ok(())
        }
    })
}

/// A ticket that the other copy has yet to answer.
struct Question {
    ticket: u64,
    since: Instant,
}

/// The latest ticket of a table, and the latest that has an answer.
struct Tickets {
    raised: u64,
    answered: u64,
}

/// A purge's ticket serves as well as its own, so that no purge waits long for a copy that has died.
async fn wait_while_it_answers(shared: &BackupContext, table: &ArchiveTable) -> Result<()> {
    let (mut open, mut next_question) = (None::<Question>, Instant::now());
    while let Some(Tickets { raised, answered }) = tickets(shared, table).await? {
        let answer = open.take_if(|question| answered >= question.ticket);
        if answer.is_some() {
            next_question = Instant::now() + ASK_AGAIN_AFTER;
            shared.monitor.tell(News::Outage(failure!(
                Conflict,
                "another copy of this Backup is archiving {}, and this one waits until it ends; remove one of them",
                table.uri()
            )));
        }
        let ask = |ticket| {
            let since = Instant::now();
            Some(Question { ticket, since })
        };
        match &open {
            Some(question) if question.since.elapsed() > ANSWER_WITHIN => break,
            Some(_) => {}
            None if Instant::now() >= next_question => {
                open = ask(table.raise_ticket().await?);
                shared.archive.signal.tell().await.ok();
            }
            None if raised > answered => open = ask(raised),
            None => {}
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// None once every partition of this worker has been given up.
async fn tickets(shared: &BackupContext, table: &ArchiveTable) -> Result<Option<Tickets>> {
    let owner = Some(shared.settings.identity.as_owner());
    let Some(head) = table.head().await?.filter(|head| head.owner == owner) else {
        return Ok(None);
    };
    let partitions = head
        .generations
        .last()
        .into_iter()
        .flat_map(Generation::numbered);
    let answered = partitions
        .filter(|(number, partition)| {
            partition.streaming && shared.settings.is_mine(&table.name, *number)
        })
        .map(|(_, partition)| partition.answered)
        .max();
    Ok(answered.map(|answered| Tickets {
        raised: head.ticket,
        answered,
    }))
}
