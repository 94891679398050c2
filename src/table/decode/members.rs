//! Walks the members of JSON objects that mostly have the same keys in the same order.

use jiter::{Jiter, Peek};

use crate::error::Result;
use crate::table::value::Fault;

/// What the previous object had before each value, such as `,"name":`, and what the caller made of that key.
/// The same bytes at the same point are valid again and are the same key, so they need no parsing.
pub struct Members<K> {
    leads: Vec<(Box<[u8]>, K)>,
}

impl<K> Default for Members<K> {
    fn default() -> Self {
        Members { leads: Vec::new() }
    }
}

impl<K: Copy> Members<K> {
    /// Gives the length of the object that `bytes` start with. `read` must take exactly one value from the parser,
    /// and is also given the bytes that the parser's positions refer to.
    pub fn walk<'a>(
        &mut self,
        bytes: &'a [u8],
        identify: impl Fn(&str) -> K,
        mut read: impl FnMut(K, &mut Jiter<'a>, Peek, &'a [u8]) -> Result<(), Fault>,
    ) -> Result<usize, Fault> {
        let (mut rest, mut number) = (bytes, 0);
        loop {
            if !self
                .leads
                .get(number)
                .is_some_and(|(lead, _)| rest.starts_with(lead))
            {
                let mut parser = Jiter::new(rest);
                let key = if number == 0 {
                    parser.next_object()?
                } else {
                    parser.next_key()?
                }
                .map(&identify);
                let (lead, after) = rest.split_at(parser.current_index());
                let Some(key) = key else {
                    return Ok(bytes.len() - after.len());
                };
                match self.leads.get_mut(number) {
                    Some(known) => *known = (lead.into(), key),
                    None => self.leads.push((lead.into(), key)),
                }
            }
            let (lead, key) = &self.leads[number];
            let value = &rest[lead.len()..];
            let mut parser = Jiter::new(value);
            let first = parser.peek()?;
            read(*key, &mut parser, first, value)?;
            (rest, number) = (&value[parser.current_index()..], number + 1);
        }
    }
}

impl Members<()> {
    /// The length of the object that `bytes` start with, if it is valid and all there.
    pub fn skip(&mut self, bytes: &[u8]) -> Option<usize> {
        self.walk(
            bytes,
            |_| (),
            |(), parser, first, _| Ok(parser.known_skip(first)?),
        )
        .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_parser_whatever_came_before() {
        let good = [
            r#"{"a":1,"b":"x","c":[{"d":null}]}"#,
            r#" { "a" : 1.5 , "b\u0041":true }"#,
            r#"{"a":{},"b":-1e3}"#,
            "{}",
        ];
        let members = std::cell::RefCell::new(Members::default());
        crate::support::fuzz::text(&good, 20_000, |text| {
            let bytes = text.as_bytes();
            let mut parser = Jiter::new(bytes);
            let valid = parser.peek().is_ok_and(|first| first == Peek::Object)
                && parser.next_skip().is_ok();
            assert_eq!(
                members.borrow_mut().skip(bytes),
                valid.then(|| parser.current_index()),
                "{text}"
            );
            valid
        });
    }
}
