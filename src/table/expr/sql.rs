//! From text to SQL's syntax tree. Messages never quote a literal, since a purge's `where` holds personal data.

use regex::{Regex, RegexBuilder};
use sqlparser::ast::Expr as Sql;
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::error::{Error, invalid};

/// Counts everything but literals and commas, so that it bounds the depth and still allows a long IN list.
const MOST_TOKENS: usize = 1000;
const LONGEST: usize = 1 << 20;
/// A little below where the parser gives up.
const MOST_NESTING: usize = 45;

/// Every other word is a name, so that `user`, `group` and `timestamp` need no quotes.
const KEYWORDS: [Keyword; 18] = {
    use Keyword::*;
    [
        AND, OR, NOT, IN, IS, NULL, TRUE, FALSE, LIKE, ILIKE, BETWEEN, CASE, WHEN, THEN, ELSE, END,
        CAST, AS,
    ]
};

#[derive(Debug)]
pub enum ParseError {
    Syntax(String),
    /// Valid in Pinot, perhaps, but not built here.
    Unsupported(String),
}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Error {
        match error {
            ParseError::Syntax(message) => invalid!("{message}"),
            ParseError::Unsupported(what) => invalid!("{what} is not supported"),
        }
    }
}

pub type Result<T> = std::result::Result<T, ParseError>;

fn syntax_error(place: impl std::fmt::Display) -> ParseError {
    let place = place.to_string();
    let column = place
        .rsplit_once("Column: ")
        .and_then(|(_, column)| column.parse::<u32>().ok());
    let at = column.map_or("at the end".into(), |column| format!("at column {column}"));
    ParseError::Syntax(format!(
        "not a valid SQL expression: check the quotes, brackets and operators {at}"
    ))
}

/// How deep brackets and CASEs go. Inside a CASE, the parser reports its own limit as bad syntax.
fn nesting(tokens: &[TokenWithSpan]) -> usize {
    let depths = tokens.iter().scan(0usize, |depth, token| {
        *depth = match &token.token {
            Token::LParen => *depth + 1,
            Token::RParen => depth.saturating_sub(1),
            Token::Word(word) if word.keyword == Keyword::CASE => *depth + 1,
            Token::Word(word) if word.keyword == Keyword::END => depth.saturating_sub(1),
            _ => *depth,
        };
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// The signs of negative numbers in a list, which are part of its literals.
fn signs(tokens: &[TokenWithSpan]) -> usize {
    let is_sign = |three: &&[TokenWithSpan]| {
        three[0].token == Token::Comma
            && three[1].token == Token::Minus
            && matches!(three[2].token, Token::Number(..))
    };
    tokens.windows(3).filter(is_sign).count()
}

pub fn read(text: &str) -> Result<Sql> {
    if text.len() > LONGEST {
        return Err(ParseError::Syntax(
            "longer than 1 MiB; put long lists of keys in a request file".into(),
        ));
    }
    let mut tokens = Tokenizer::new(&GenericDialect, text)
        .tokenize_with_location()
        .map_err(syntax_error)?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    if matches!(tokens.first().map(|first| &first.token), Some(Token::Word(word)) if word.keyword == Keyword::WHERE)
    {
        tokens.remove(0);
    }
    let mut structure = 0;
    for token in &mut tokens {
        match &mut token.token {
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma => continue,
            Token::Word(word) if !KEYWORDS.contains(&word.keyword) => {
                word.keyword = Keyword::NoKeyword
            }
            _ => {}
        }
        structure += 1;
    }
    if structure - signs(&tokens) > MOST_TOKENS {
        return Err(ParseError::Syntax(format!(
            "more than {MOST_TOKENS} names and operators; use IN (...)"
        )));
    }
    let is_deep = nesting(&tokens) > MOST_NESTING;
    let mut parser = Parser::new(&GenericDialect).with_tokens_with_locations(tokens);
    let too_deep = || ParseError::Syntax(format!("it is nested more than {MOST_NESTING} deep"));
    match parser.parse_expr() {
        Ok(sql) if parser.peek_token().token == Token::EOF => Ok(sql),
        Err(ParserError::RecursionLimitExceeded) => Err(too_deep()),
        _ if is_deep => Err(too_deep()),
        Ok(_) => Err(syntax_error(parser.peek_token().span.start)),
        Err(error) => Err(syntax_error(error)),
    }
}

#[derive(PartialEq)]
pub enum LetterCase {
    Counts,
    Ignored,
}

pub fn like_regex(pattern: &str, case: LetterCase) -> Result<Regex> {
    let mut regex = String::new();
    let mut letters = pattern.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '\\' => regex.push_str(&regex::escape(&letters.next().unwrap_or('\\').to_string())),
            plain => regex.push_str(&regex::escape(&plain.to_string())),
        }
    }
    let regex = RegexBuilder::new(&format!("^(?s:{regex})$"))
        .case_insensitive(case == LetterCase::Ignored)
        .build();
    regex.map_err(|_| ParseError::Syntax("a LIKE pattern is too long".into()))
}
