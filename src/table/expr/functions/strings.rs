//! String functions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::Regex;

use crate::error::Result;
use crate::table::expr::function::{Function, LiteralCheck, Outcome, function, text};
use crate::table::value::{Fault, Value};

const LONGEST_PADDING: usize = 1 << 16;
const PADDED_LENGTH: &[LiteralCheck] = &[(
    1,
    |length| {
        !length
            .parse()
            .is_ok_and(|length: usize| length > LONGEST_PADDING)
    },
    "a length of at most 65,536",
)];
const REGEX: &[LiteralCheck] = &[(
    1,
    |pattern| Regex::new(pattern).is_ok(),
    "a regular expression without look-around",
)];

pub(super) const FUNCTIONS: &[Function] = &[
    function("lower", 1..=1, |a| {
        Ok(Value::Text(text(&a[0]).to_lowercase()))
    }),
    function("upper", 1..=1, |a| {
        Ok(Value::Text(text(&a[0]).to_uppercase()))
    }),
    function("trim", 1..=1, |a| Ok(text(&a[0]).trim().into())),
    function("ltrim", 1..=1, |a| Ok(text(&a[0]).trim_start().into())),
    function("rtrim", 1..=1, |a| Ok(text(&a[0]).trim_end().into())),
    function("reverse", 1..=1, |a| {
        Ok(Value::Text(text(&a[0]).chars().rev().collect()))
    }),
    function("length", 1..=1, |a| {
        Ok(Value::Int(text(&a[0]).encode_utf16().count() as i64))
    }),
    // Pinot's third argument is a separator.
    function("concat", 2..=3, |a| {
        Ok(Value::Text(
            [text(&a[0]), text(&a[1])].join(&a.get(2).map(text).unwrap_or_default()),
        ))
    }),
    function("replace", 3..=3, |a| {
        Ok(Value::Text(text(&a[0]).replace(&text(&a[1]), &text(&a[2]))))
    }),
    function("remove", 2..=2, |a| {
        Ok(Value::Text(text(&a[0]).replace(&text(&a[1]), "")))
    }),
    function("substr", 2..=3, substr),
    function("substring", 2..=3, substring),
    function("strpos", 2..=2, strpos),
    function("lpad", 3..=3, |a| {
        Ok(Value::Text(padding(a)? + &text(&a[0])))
    })
    .checking(PADDED_LENGTH),
    function("rpad", 3..=3, |a| {
        Ok(Value::Text(text(&a[0]) + &padding(a)?))
    })
    .checking(PADDED_LENGTH),
    function("split stringtoarray", 2..=2, |a| Ok(Value::List(parts(a)))),
    function("splitpart", 3..=3, split_part),
    function("startswith", 2..=2, |a| {
        Ok(Value::Bool(text(&a[0]).starts_with(&text(&a[1]))))
    })
    .test(),
    function("endswith", 2..=2, |a| {
        Ok(Value::Bool(text(&a[0]).ends_with(&text(&a[1]))))
    })
    .test(),
    function("contains", 2..=2, |a| {
        Ok(Value::Bool(text(&a[0]).contains(&text(&a[1]))))
    })
    .test(),
    function("strcmp", 2..=2, |a| {
        Ok(Value::Int(text(&a[0]).cmp(&text(&a[1])) as i64))
    }),
    function("regexplike", 2..=2, |a| {
        Ok(Value::Bool(regex(&a[1])?.is_match(&text(&a[0]))))
    })
    .test()
    .checking(REGEX),
    function("regexpextract", 2..=4, regexp_extract).checking(REGEX),
    function("regexpreplace", 3..=3, regexp_replace).checking(REGEX),
    function("toutf8", 1..=1, |a| {
        Ok(Value::Bytes(text(&a[0]).into_bytes()))
    }),
];

fn count(value: &Value) -> Result<usize, Fault> {
    usize::try_from(value.integer()?).map_err(|_| Fault)
}

/// From an index counted from 0, up to an exclusive one; -1 is the end.
fn substr(arguments: &[Value]) -> Outcome {
    let end = arguments.get(2).map_or(Ok(-1), Value::integer)?;
    let end = usize::try_from(end).unwrap_or(usize::MAX);
    Ok(Value::Text(
        text(&arguments[0])
            .chars()
            .take(end)
            .skip(count(&arguments[1])?)
            .collect(),
    ))
}

/// SQL's form: from a position counted from 1, for a length.
fn substring(arguments: &[Value]) -> Outcome {
    let length = arguments.get(2).map_or(Ok(usize::MAX), count)?;
    Ok(Value::Text(
        text(&arguments[0])
            .chars()
            .skip(count(&arguments[1])?.saturating_sub(1))
            .take(length)
            .collect(),
    ))
}

fn strpos(arguments: &[Value]) -> Outcome {
    let haystack = text(&arguments[0]);
    Ok(Value::Int(
        haystack
            .find(&text(&arguments[1]))
            .map_or(-1, |at| haystack[..at].chars().count() as i64),
    ))
}

fn padding(arguments: &[Value]) -> Result<String, Fault> {
    let missing = count(&arguments[1])?.saturating_sub(text(&arguments[0]).chars().count());
    if missing > LONGEST_PADDING {
        Err(Fault)
    } else {
        Ok(text(&arguments[2]).chars().cycle().take(missing).collect())
    }
}

fn parts(arguments: &[Value]) -> Vec<Value> {
    text(&arguments[0])
        .split(&text(&arguments[1]))
        .filter(|part| !part.is_empty())
        .map(Value::from)
        .collect()
}

/// A negative index counts from the end.
fn split_part(arguments: &[Value]) -> Outcome {
    let (parts, index) = (parts(arguments), arguments[2].integer()?);
    let index = usize::try_from(if index < 0 {
        index + parts.len() as i64
    } else {
        index
    });
    Ok(index
        .ok()
        .and_then(|index| parts.into_iter().nth(index))
        .unwrap_or("null".into()))
}

fn regexp_replace(arguments: &[Value]) -> Outcome {
    // In Java, `$1x` is group 1 and then an x, and `\$` is a dollar.
    let replacement = regex(&r"\\(.)|\$([0-9])".into())?
        .replace_all(
            &text(&arguments[2]),
            |found: &regex::Captures| match found.get(1) {
                Some(escaped) => escaped.as_str().replace('$', "$$"),
                None => format!("${{{}}}", &found[2]),
            },
        )
        .into_owned();
    Ok(regex(&arguments[1])?.replace_all(&text(&arguments[0]), replacement)[..].into())
}

fn regexp_extract(arguments: &[Value]) -> Outcome {
    let (haystack, group) = (text(&arguments[0]), arguments.get(2).map_or(Ok(0), count)?);
    let found = regex(&arguments[1])?
        .captures(&haystack)
        .and_then(|groups| groups.get(group));
    Ok(found.map_or_else(
        || arguments.get(3).cloned().unwrap_or("".into()),
        |found| found.as_str().into(),
    ))
}

fn regex(pattern: &Value) -> Result<Rc<Regex>, Fault> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Rc<Regex>>> = RefCell::default());
    let pattern = text(pattern);
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(&pattern) {
            // Patterns that come from the data must not pile up.
            if compiled.len() >= 64 {
                compiled.clear();
            }
            compiled.insert(
                pattern.clone(),
                Regex::new(&pattern).map_err(|_| Fault)?.into(),
            );
        }
        Ok(compiled[&pattern].clone())
    })
}
