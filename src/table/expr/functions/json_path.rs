//! JSON functions, on the part of JSONPath that has no filters: `$.a`, `$['a']`, `$[0]`, `$[*]` and `$..a`.

use crate::error::Result;
use crate::table::convert::DataType;
use crate::table::decode::parse_json;
use crate::table::expr::function::{Function, LiteralCheck, Outcome, function, text};
use crate::table::value::{Fault, Meaning, Value};

const PATH: &[LiteralCheck] = &[(
    1,
    |path| steps(path).is_ok(),
    "a JSONPath without filters, such as '$.a[0].b'",
)];

pub(super) const FUNCTIONS: &[Function] = &[
    function("jsonformat tojsonmapstr", 1..=1, |a| {
        Ok(Value::Text(a[0].to_json()))
    }),
    function("jsonpath", 2..=2, select).checking(PATH),
    function("jsonpathexists", 2..=2, |a| {
        Ok(Value::Bool(select(a).is_ok_and(|found| !found.is_null())))
    })
    .test()
    .checking(PATH),
    function("jsonpathstring", 2..=3, |a| {
        or_default(a, None, |found| Ok(Value::Text(found.into_text())))
    })
    .taking_null()
    .checking(PATH),
    function("jsonpathlong", 2..=3, |a| {
        or_default(a, Some(Value::Int(i64::MIN)), |found| {
            found.integer().map(Value::Int)
        })
    })
    .taking_null()
    .checking(PATH),
    function("jsonpathdouble", 2..=3, |a| {
        or_default(a, None, |found| found.float().map(Value::Float))
    })
    .taking_null()
    .checking(PATH),
    function("jsonpatharray jsonpatharraydefaultempty", 2..=2, |a| {
        Ok(Value::List(select(a)?.elements().to_vec()))
    })
    .checking(PATH),
    function("jsonextractscalar", 3..=4, extract_scalar)
        .taking_null()
        .checking(PATH),
    function("jsonstringtoarray jsonstringtomap", 1..=1, |a| {
        parse_json(text(&a[0]).as_bytes())
    }),
];

enum Step<'a> {
    Key(&'a str),
    Index(i64),
    Every,
    Descend,
}

fn steps(path: &str) -> Result<Vec<Step<'_>>, Fault> {
    let mut rest = path.trim().strip_prefix('$').unwrap_or(path.trim());
    let mut steps = Vec::new();
    while !rest.is_empty() {
        if rest.starts_with("..") {
            steps.push(Step::Descend);
        }
        rest = rest.trim_start_matches('.');
        let bracket = rest
            .strip_prefix('[')
            .map(|inner| inner.split_once(']').ok_or(Fault))
            .transpose()?;
        let (name, after) =
            bracket.unwrap_or_else(|| rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())));
        let quoted = name
            .strip_prefix(['\'', '"'])
            .and_then(|name| name.strip_suffix(['\'', '"']));
        steps.push(match (name, quoted) {
            ("*", _) => Step::Every,
            (_, Some(key)) => Step::Key(key),
            _ if bracket.is_some() => Step::Index(name.trim().parse().map_err(|_| Fault)?),
            _ if name.is_empty() || name.contains('(') => return Err(Fault),
            _ => Step::Key(name),
        });
        rest = after;
    }
    Ok(steps)
}

fn children(value: &Value) -> Vec<&Value> {
    match value {
        Value::List(items) => items.iter().collect(),
        other => other.entries().map(|(_, child)| child).collect(),
    }
}

fn with_descendants(value: &Value) -> Vec<&Value> {
    [value]
        .into_iter()
        .chain(children(value).into_iter().flat_map(with_descendants))
        .collect()
}

fn follow<'a>(step: &Step, value: &'a Value) -> Vec<&'a Value> {
    match (step, value) {
        (Step::Key(key), _) => value.get(key).into_iter().collect(),
        (Step::Index(index), Value::List(items)) => {
            let index = if *index < 0 {
                index + items.len() as i64
            } else {
                *index
            };
            usize::try_from(index)
                .ok()
                .and_then(|index| items.get(index))
                .into_iter()
                .collect()
        }
        (Step::Index(_), _) => Vec::new(),
        (Step::Every, _) => children(value),
        (Step::Descend, _) => with_descendants(value),
    }
}

fn select(arguments: &[Value]) -> Outcome {
    let root = if let Value::Text(json) = &arguments[0] {
        &parse_json(json.as_bytes())?
    } else {
        &arguments[0]
    };
    let path = text(&arguments[1]);
    let steps = steps(&path)?;
    let mut found = vec![root];
    for step in &steps {
        found = found
            .into_iter()
            .flat_map(|value| follow(step, value))
            .collect();
    }
    let several = steps
        .iter()
        .any(|step| matches!(step, Step::Every | Step::Descend));
    let mut found = found.into_iter().cloned();
    Ok(if several {
        Value::List(found.collect())
    } else {
        found.next().unwrap_or_default()
    })
}

/// A default that is given also stands in for a value that cannot be read.
fn or_default(
    arguments: &[Value],
    built_in: Option<Value>,
    convert: impl Fn(Value) -> Outcome,
) -> Outcome {
    let found = select(arguments).and_then(|found| {
        if found.is_null() {
            Ok(found)
        } else {
            convert(found)
        }
    });
    match (found, arguments.get(2)) {
        (Ok(Value::Null), Some(default)) => Ok(Meaning::Unset.of(default.clone())),
        (Err(Fault), Some(default)) => Ok(Meaning::Opaque.of(default.clone())),
        (Ok(Value::Null), None) if !arguments[0].is_null() => {
            Ok(built_in.map_or(Value::Null, |default| Meaning::Unset.of(default)))
        }
        (other, _) => other,
    }
}

/// `jsonExtractScalar(json, path, type[, default])`.
fn extract_scalar(arguments: &[Value]) -> Outcome {
    let name = text(&arguments[2]).to_ascii_uppercase();
    let data_type = DataType::named(name.trim_end_matches("_ARRAY")).ok_or(Fault)?;
    let rest: Vec<Value> = arguments[..2]
        .iter()
        .chain(arguments.get(3))
        .cloned()
        .collect();
    or_default(&rest, None, |found| match name.ends_with("_ARRAY") {
        true => found
            .elements()
            .iter()
            .map(|item| data_type.convert(item.clone()))
            .collect::<Result<_, _>>()
            .map(Value::List),
        false => data_type.convert(found),
    })
}
