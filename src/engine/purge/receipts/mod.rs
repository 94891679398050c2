//! Receipts: what the ledgers say of each request, its signed form, and an auditor's check of both.

mod audit;
mod from_ledgers;
mod receipt;
mod signing;

pub use audit::{Audit, Choice};
pub use receipt::{Receipt, TableReceipt};
