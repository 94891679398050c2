//! From SQL to an [`Expr`]. Messages never quote a literal, since a purge's `where` holds personal data.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use sqlparser::ast::{
    self, BinaryOperator, Expr as Sql, FunctionArg, FunctionArgExpr, FunctionArguments,
    UnaryOperator,
};

use super::functions::function_named;
use super::search::Search;
use super::sql::{self, LetterCase, ParseError, Result, like_regex};
use super::tree::Expr;
use crate::table::convert::DataType;
use crate::table::moment::MILLISECOND;
use crate::table::name::check_name_depth;
use crate::table::value::Value;

#[derive(Debug)]
pub struct Parsed {
    pub expr: Expr,
    /// It uses `now()` or `ago()`, which were fixed when it was parsed.
    pub reads_clock: bool,
}

impl Expr {
    pub fn parse(text: &str) -> Result<Parsed> {
        if text.trim_start().to_ascii_lowercase().starts_with("groovy") && text.contains('{') {
            return Err(ParseError::Unsupported("Groovy".into()));
        }
        let sql = sql::read(text)?;
        let mut translator = Translator { reads_clock: false };
        let expr = translator.expr(&sql)?;
        if let Err(error) = expr.fields().into_iter().try_for_each(check_name_depth) {
            return Err(ParseError::Syntax(error.message));
        }
        Ok(Parsed {
            expr,
            reads_clock: translator.reads_clock,
        })
    }
}

struct Translator {
    reads_clock: bool,
}

fn negated_if(negated: bool, expr: Expr) -> Expr {
    if negated {
        Expr::Not(expr.into())
    } else {
        expr
    }
}

fn unsupported<T>(what: &str) -> Result<T> {
    Err(ParseError::Unsupported(what.into()))
}

impl Translator {
    fn expr(&mut self, sql: &Sql) -> Result<Expr> {
        Ok(match sql {
            Sql::Identifier(name) => Expr::Field(name.value.clone()),
            Sql::CompoundIdentifier(parts) => Expr::Field(
                parts
                    .iter()
                    .map(|part| &part.value[..])
                    .collect::<Vec<_>>()
                    .join("."),
            ),
            Sql::Value(literal) => Expr::Literal(literal_value(&literal.value)?),
            Sql::Nested(inner)
            | Sql::UnaryOp {
                op: UnaryOperator::Plus,
                expr: inner,
            } => self.expr(inner)?,
            Sql::UnaryOp {
                op: UnaryOperator::Not,
                expr,
            } => Expr::Not(self.expr(expr)?.into()),
            Sql::UnaryOp {
                op: UnaryOperator::Minus,
                expr,
            } => match self.expr(expr)? {
                Expr::Literal(number @ (Value::Int(0..) | Value::Decimal(_)))
                    if !number.to_json().starts_with('-') =>
                {
                    Expr::Literal(Value::number(&format!("-{}", number.to_json())))
                }
                other => self.call("minus", vec![Expr::Literal(Value::Int(0)), other])?,
            },
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right)?,
            Sql::IsNull(inner) => Expr::IsNull(self.expr(inner)?.into()),
            Sql::IsNotNull(inner) => Expr::Not(Expr::IsNull(self.expr(inner)?.into()).into()),
            Sql::Between {
                expr,
                negated,
                low,
                high,
            } => {
                let bounds = vec![
                    self.compare(expr, &[Greater, Equal], low)?,
                    self.compare(expr, &[Less, Equal], high)?,
                ];
                negated_if(*negated, Expr::And(bounds))
            }
            Sql::In {
                expr,
                target: ast::InTarget::List(items),
                negated,
                ..
            } => negated_if(*negated, self.among(expr, items)?),
            Sql::Like {
                negated,
                expr,
                pattern,
                ..
            } => negated_if(*negated, self.like(expr, pattern, LetterCase::Counts)?),
            Sql::ILike {
                negated,
                expr,
                pattern,
                ..
            } => negated_if(*negated, self.like(expr, pattern, LetterCase::Ignored)?),
            Sql::Cast {
                expr, data_type, ..
            } => Expr::Cast(self.expr(expr)?.into(), cast_type(&data_type.to_string())?),
            Sql::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref())?,
            Sql::Function(ast::Function {
                name,
                args: FunctionArguments::List(list),
                ..
            }) => {
                let argument = |argument: &FunctionArg| match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(sql)) => self.expr(sql),
                    _ => unsupported("a named or `*` argument"),
                };
                let arguments = list.args.iter().map(argument).collect::<Result<_>>()?;
                self.call(&name.to_string(), arguments)?
            }
            _ => return unsupported("this kind of SQL expression"),
        })
    }

    fn among(&mut self, value: &Sql, items: &[Sql]) -> Result<Expr> {
        let literal = |item: Expr| match item {
            Expr::Literal(value) => Ok(value),
            _ => unsupported("IN with more than literals"),
        };
        let values = items
            .iter()
            .map(|item| self.expr(item).and_then(literal))
            .collect::<Result<_>>()?;
        Ok(Expr::Compare(
            self.expr(value)?.into(),
            &[Equal],
            Expr::Literal(Value::List(values)).into(),
        ))
    }

    fn case(
        &mut self,
        operand: Option<&Sql>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Sql>,
    ) -> Result<Expr> {
        let mut parts = Vec::new();
        for branch in branches {
            parts.push(match operand {
                Some(operand) => self.compare(operand, &[Equal], &branch.condition)?,
                None => self.expr(&branch.condition)?,
            });
            parts.push(self.expr(&branch.result)?);
        }
        parts.extend(otherwise.map(|result| self.expr(result)).transpose()?);
        Ok(Expr::Case(parts))
    }

    fn binary(&mut self, left: &Sql, operator: &BinaryOperator, right: &Sql) -> Result<Expr> {
        let function = match operator {
            BinaryOperator::And => return Ok(Expr::And(vec![self.expr(left)?, self.expr(right)?])),
            BinaryOperator::Or => return Ok(Expr::Or(vec![self.expr(left)?, self.expr(right)?])),
            BinaryOperator::Eq => return self.compare(left, &[Equal], right),
            BinaryOperator::NotEq => {
                return Ok(Expr::Not(self.compare(left, &[Equal], right)?.into()));
            }
            BinaryOperator::Lt => return self.compare(left, &[Less], right),
            BinaryOperator::LtEq => return self.compare(left, &[Less, Equal], right),
            BinaryOperator::Gt => return self.compare(left, &[Greater], right),
            BinaryOperator::GtEq => return self.compare(left, &[Greater, Equal], right),
            BinaryOperator::Plus => "plus",
            BinaryOperator::Minus => "minus",
            BinaryOperator::Multiply => "times",
            BinaryOperator::Divide => "divide",
            BinaryOperator::Modulo => "mod",
            BinaryOperator::StringConcat => "concat",
            other => return unsupported(&format!("the operator `{other}`")),
        };
        let arguments = vec![self.expr(left)?, self.expr(right)?];
        self.call(function, arguments)
    }

    fn compare(&mut self, left: &Sql, orderings: &'static [Ordering], right: &Sql) -> Result<Expr> {
        Ok(Expr::Compare(
            self.expr(left)?.into(),
            orderings,
            self.expr(right)?.into(),
        ))
    }

    fn like(&mut self, text: &Sql, pattern: &Sql, case: LetterCase) -> Result<Expr> {
        let Expr::Literal(Value::Text(pattern)) = self.expr(pattern)? else {
            return unsupported("LIKE without a literal pattern");
        };
        Ok(Expr::Like(
            self.expr(text)?.into(),
            like_regex(&pattern, case)?,
        ))
    }

    fn call(&mut self, name: &str, mut arguments: Vec<Expr>) -> Result<Expr> {
        let folded = name.to_ascii_lowercase().replace('_', "");
        let ordering: Option<&'static [Ordering]> = match folded.as_str() {
            "equals" | "notequals" => Some(&[Equal]),
            "lessthan" => Some(&[Less]),
            "lessthanorequal" => Some(&[Less, Equal]),
            "greaterthan" => Some(&[Greater]),
            "greaterthanorequal" => Some(&[Greater, Equal]),
            _ => None,
        };
        Ok(match (folded.as_str(), ordering, &arguments[..]) {
            ("coalesce", ..) => Expr::Coalesce(arguments),
            ("isnull" | "isnotnull", _, [_]) => negated_if(
                folded == "isnotnull",
                Expr::IsNull(arguments.remove(0).into()),
            ),
            (_, Some(ordering), [_, _]) => negated_if(
                folded == "notequals",
                Expr::Compare(
                    arguments.remove(0).into(),
                    ordering,
                    arguments.remove(0).into(),
                ),
            ),
            ("textmatch" | "jsonmatch", ..) => {
                let [_, Expr::Literal(Value::Text(query))] = &arguments[..] else {
                    return Err(ParseError::Syntax(format!(
                        "{name}() takes a column and a query in single quotes, and no options"
                    )));
                };
                let search = if folded == "textmatch" {
                    Search::text(query)
                } else {
                    Search::json(query)
                };
                let search =
                    search.map_err(|problem| ParseError::Syntax(format!("{name}(): {problem}")))?;
                Expr::Search(arguments.remove(0).into(), search.into())
            }
            ("now", _, []) => self.ago(jiff::Span::new())?,
            ("ago", _, [Expr::Literal(Value::Text(span))]) => {
                self.ago(span.parse().map_err(|_| {
                    ParseError::Syntax("ago() takes a duration such as 'P30D' or 'PT1H'".into())
                })?)?
            }
            _ => {
                let function = function_named(&folded)
                    .ok_or_else(|| ParseError::Unsupported(format!("the function `{name}`")))?;
                let literals: Vec<_> = arguments.iter().map(Expr::literal).collect();
                function
                    .check(&literals)
                    .map_err(|problem| ParseError::Syntax(format!("{name}(): {problem}")))?;
                Expr::Call(function, arguments)
            }
        })
    }

    fn ago(&mut self, span: jiff::Span) -> Result<Expr> {
        self.reads_clock = true;
        let then = jiff::Timestamp::now()
            .to_zoned(jiff::tz::TimeZone::UTC)
            .checked_sub(span);
        let then = then.map_err(|_| ParseError::Syntax("ago() reaches too far back".into()))?;
        Ok(Expr::Literal(Value::instant(
            i128::from(then.timestamp().as_millisecond()) * MILLISECOND,
        )))
    }
}

fn literal_value(literal: &ast::Value) -> Result<Value> {
    Ok(match literal {
        ast::Value::Null => Value::Null,
        ast::Value::Boolean(truth) => Value::Bool(*truth),
        ast::Value::SingleQuotedString(text) => Value::Text(text.clone()),
        ast::Value::Number(text, _) => match Value::Text(text.clone()).decimal() {
            Some(number) => Value::number(&number.to_plain_string()),
            None => return Err(ParseError::Syntax("a number is out of range".into())),
        },
        _ => return unsupported("this kind of literal"),
    })
}

fn cast_type(name: &str) -> Result<DataType> {
    let pinot_name = match name.to_ascii_uppercase().as_str() {
        "INTEGER" => "INT",
        "BIGINT" => "LONG",
        "VARCHAR" => "STRING",
        "DECIMAL" => "BIG_DECIMAL",
        _ => name,
    };
    DataType::named(pinot_name).map_or_else(|| unsupported(&format!("the type `{name}`")), Ok)
}
