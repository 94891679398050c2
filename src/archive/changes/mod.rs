//! Every way in which a table's `HEAD` can change, apart from being rebuilt by `recover`.
//!
//! Each verb takes effect in one commit, after any uploads that it needs. It checks its precondition inside that commit,
//! and so again whenever another writer got in first.
//! `docs/architecture.md` has them in one table.

mod adopt;
mod append;
mod claim;
mod define;
mod load;
mod losses;
mod merge;
mod metadata;
mod owner;
mod publication;
mod removal;
mod replace;
mod requests;
mod retire;
mod schemas;
mod sweep;
mod tickets;

pub use append::Append;
pub use claim::{Claim, ClaimRequest, OnRecreated, Tenure};
pub use define::{DefinitionProposal, TableType};
pub use load::{FileContent, FileLoad};
pub use losses::{LogCut, Sight};
pub use merge::Merge;
pub use metadata::TopicSettings;
pub use owner::BackupIdentity;
pub(super) use publication::Published;
pub use replace::Rewrite;
pub use requests::{RequestChange, RequestRef};
pub use retire::OnBusy;
pub use schemas::SchemaNews;
pub use tickets::TicketAnswer;
