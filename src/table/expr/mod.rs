//! SQL expressions, for transforms, filters, a purge's `where` and `query --where`.

mod bind;
mod evaluate;
mod function;
mod functions;
mod literals;
mod parse;
#[cfg(test)]
mod tests;
mod tree;

pub use evaluate::Fields;
pub use parse::{ParseError, Parsed};
pub use tree::Expr;

pub use bind::Operand;
