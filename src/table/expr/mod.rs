//! SQL expressions, for transforms, filters, a purge's `where` and `query --where`.

mod bind;
mod evaluate;
mod function;
mod functions;
mod literals;
mod parse;
mod ranges;
mod search;
mod sql;
#[cfg(test)]
mod tests;
mod tree;

pub use bind::Operand;
pub use evaluate::Fields;
pub use parse::Parsed;
pub use search::{Search, TermCollector, Terms};
pub use sql::ParseError;
pub use tree::Expr;
