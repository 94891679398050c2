//! The scalar functions.

use super::function::Function;
mod dates;
mod json_path;
mod numbers;
mod strings;

/// Names ignore case and underscores, as in Pinot, and are given here without either.
pub fn function_named(folded: &str) -> Option<&'static Function> {
    let all = [
        numbers::FUNCTIONS,
        strings::FUNCTIONS,
        dates::FUNCTIONS,
        json_path::FUNCTIONS,
    ];
    all.into_iter()
        .flatten()
        .find(|function| function.is_called(folded))
}
