//! What a cell may have been before a mail program, a word processor or a wrong encoding changed it.

use icu_normalizer::ComposingNormalizer;

const QUOTES: [char; 9] = ['\'', '"', '‘', '’', '“', '”', '„', '«', '»'];

/// Other spellings that its author may have meant.
pub fn originals(cell: &str) -> Vec<String> {
    let mut all = Vec::from_iter(unwrapped(cell).map(str::to_owned));
    if !cell.is_ascii() {
        all.extend(read_as_utf8(cell));
        all.push(plain(cell));
    }
    // The record may be the one with the typographic apostrophe.
    if cell.contains('\'') {
        all.push(cell.replace('\'', "’"));
    }
    all.retain(|original| original != cell && !original.is_empty());
    all
}

/// The address of `Ann <ann@example.org>` or a `mailto:` link, or what is between quotes.
fn unwrapped(cell: &str) -> Option<&str> {
    let address =
        || Some(cell.strip_suffix('>')?.rsplit_once('<')?.1).filter(|inner| inner.contains('@'));
    let quoted = || cell.strip_prefix(QUOTES)?.strip_suffix(QUOTES);
    cell.strip_prefix("mailto:")
        .or_else(address)
        .or_else(quoted)
}

/// `Zoë` for `ZoÃ«`.
fn read_as_utf8(cell: &str) -> Option<String> {
    let (bytes, _, has_other_letters) = encoding_rs::WINDOWS_1252.encode(cell);
    String::from_utf8(bytes.into_owned())
        .ok()
        .filter(|_| !has_other_letters)
}

/// With a keyboard's apostrophes, hyphens and digits, and no invisible marks.
fn plain(cell: &str) -> String {
    let typed = |letter| match letter {
        '‘' | '’' | 'ʼ' => Some('\''),
        '\u{2010}'..='\u{2014}' | '\u{2212}' => Some('-'),
        '\u{ad}' | '\u{200b}' => None,
        other => Some(other),
    };
    ComposingNormalizer::new_nfkc()
        .normalize(cell)
        .chars()
        .filter_map(typed)
        .collect()
}
