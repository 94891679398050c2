//! Whether text holds a cell as a whole word. Letters and digits continue a word, and so do `._-+@` between them.

use super::cell::Cell;
use super::text;
use super::token::{Likeness, Reading};
use crate::table::texts::visit_texts;
use crate::table::value::Value;

/// A cell, as text would spell it.
pub struct Phrase {
    text: String,
    ignores_case: bool,
}

fn is_joiner(letter: char) -> bool {
    matches!(letter, '.' | '_' | '-' | '+' | '@')
}

fn is_letter(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '\u{300}'..='\u{36f}')
}

/// Thai, Lao, Chinese, Japanese and Korean put no space where a word ends.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// The text, cut wherever a word may end. So a text that may hold a phrase has each of the phrase's words.
pub fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    let continues = |letter: char| is_letter(letter) && !is_unspaced(letter);
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|letter| !is_letter(letter));
        let first = rest.chars().next()?;
        let mut end = first.len_utf8();
        if continues(first) {
            for (at, letter) in rest.char_indices().skip(1) {
                if continues(letter) {
                    end = at + letter.len_utf8();
                } else if at > end || !is_joiner(letter) {
                    break;
                }
            }
        }
        let (word, after) = rest.split_at(end);
        rest = after;
        Some(word)
    })
}

/// How surely a word ends between two texts, each of which is read away from that point.
fn boundary(inside: impl Iterator<Item = char>, outside: impl Iterator<Item = char>) -> Likeness {
    let mut joiners = String::new();
    let mut next_letter = |side: &mut dyn Iterator<Item = char>| {
        let mut side = side.peekable();
        joiners.extend(std::iter::from_fn(|| {
            side.next_if(|letter| is_joiner(*letter))
        }));
        side.next().filter(|letter| is_letter(*letter))
    };
    let (Some(inner), Some(outer)) = (next_letter(&mut { inside }), next_letter(&mut { outside }))
    else {
        return Likeness::Same;
    };
    match joiners.len() {
        _ if is_unspaced(inner) || is_unspaced(outer) => Likeness::Doubtful,
        0 | 1 => Likeness::Different,
        _ if joiners.chars().all(|joiner| joiner == '.') => Likeness::Same,
        // `ann__lee` may be one name or two.
        _ => Likeness::Doubtful,
    }
}

impl Phrase {
    pub fn new(cell: &Cell, reading: Reading) -> Phrase {
        let written = match cell.value() {
            Value::Decimal(digits) => digits.clone(),
            Value::Bytes(bytes) => Value::uuid(bytes).into_text(),
            other => other.clone().into_text(),
        };
        // pandas writes `1001.0` for an id in a column that has gaps.
        let whole = written
            .strip_suffix(".0")
            .filter(|digits| text::is_whole(digits));
        let ignores_case = reading == Reading::AnyCase || text::uuid(&written).is_some();
        let written = whole.unwrap_or(&written);
        let text = if ignores_case {
            text::folded(written)
        } else {
            text::normal_form(written).into_owned()
        };
        Phrase { text, ignores_case }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// In characters.
    pub fn length(&self) -> usize {
        self.text.chars().count()
    }

    /// Whether nearly any text could hold it by chance, as a log holds `a`, `7` or `200`.
    pub fn is_everywhere(&self) -> bool {
        let letters = || self.text.chars().filter(|letter| is_letter(*letter));
        let least = match () {
            () if letters().all(|letter| letter.is_ascii_digit()) => 4,
            () if letters().all(is_unspaced) => 2,
            () => 3,
        };
        letters().count() < least
    }

    pub fn in_text(&self, text: &str) -> Likeness {
        let text = if self.ignores_case {
            text::folded(text).into()
        } else {
            text::normal_form(text)
        };
        let (mut best, mut from) = (Likeness::Different, 0);
        while let Some(start) = text[from..].find(&self.text).map(|at| from + at)
            && best < Likeness::Same
            && !self.text.is_empty()
        {
            let before = boundary(self.text.chars(), text[..start].chars().rev());
            let after = boundary(
                self.text.chars().rev(),
                text[start + self.text.len()..].chars(),
            );
            best = best.max(before.min(after));
            from = text.ceil_char_boundary(start + 1);
        }
        best
    }

    /// Anywhere in the value. What cannot be read may hold it.
    pub fn in_value(&self, value: &Value) -> Likeness {
        let mut best = Likeness::Different;
        let read = visit_texts(value, &mut |_, text| best = best.max(self.in_text(text)));
        if read.is_ok() {
            best
        } else {
            best.max(Likeness::Doubtful)
        }
    }
}

#[cfg(test)]
mod tests {
    use Likeness::{Different, Doubtful, Same};

    use super::*;

    #[test]
    fn a_phrase_is_found_only_as_a_whole_word() {
        for (cell, text, expected) in [
            ("lee@example.org", "to <lee@example.org>.", Same),
            ("lee@example.org", "bye lee@example.org.", Same),
            ("lee@example.org", "wait...lee@example.org", Same),
            ("lee@example.org", "?to=lee%40example.org&x", Same),
            ("lee@example.org", r"cut {a\nlee@example.org", Same),
            ("lee@example.org", "\x1b[32mlee@example.org\x1b[0m", Same),
            (
                "lee@example.org",
                r#"{"a": ["x\tlee\u0040example.org"]}"#,
                Same,
            ),
            ("lee@example.org", "ann.lee@example.org", Different),
            ("lee@example.org", "lee@example.org.uk", Different),
            ("lee@example.org", "LEE@example.org", Different),
            ("lee@example.org", "ann__lee@example.org", Doubtful),
            ("lee@example.org", "用户lee@example.org", Doubtful),
            ("7", "17 10.0.7.1 7a", Different),
            ("7", "17 7", Same),
            ("+4915112", "tel:+4915112", Same),
            ("+4915112", "a+4915112", Different),
            ("1001.0", "user 1001", Same),
            ("Zoë Lee", "by Zoe\u{308} Lee", Same),
        ] {
            let phrase = Phrase::new(&Cell::written(cell), Reading::AsWritten);
            assert_eq!(phrase.in_value(&text.into()), expected, "{cell} in {text}");
        }
    }

    #[test]
    fn a_text_that_may_hold_a_phrase_has_its_words() {
        let mut random = fastrand::Rng::with_seed(17);
        let mut draw = |most| -> String {
            (0..random.usize(1..most))
                .map(|_| random.choice(['a', 'b', '7', '.', '_', ' ', '用']).unwrap())
                .collect()
        };
        for _ in 0..20_000 {
            let (phrase, text) = (
                Phrase::new(&Cell::written(&draw(5)), Reading::AsWritten),
                draw(12),
            );
            if phrase.in_text(&text) != Different {
                assert!(
                    words(phrase.text()).all(|word| words(&text).any(|other| other == word)),
                    "{} in {text}",
                    phrase.text()
                );
            }
        }
    }
}
