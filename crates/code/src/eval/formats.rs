//! Format strings, date patterns, and the expressions that Spring's annotations hold.

use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::machine::Machine;
use super::text::{FIELD, Hole, Kind, Piece};
use super::value::{Invocation, Passed, Scope, Thunk, Value};
use crate::file::{File, FunctionRef};
use crate::ir::Expr;

fn regex(source: &str) -> Regex {
    Regex::new(source).expect("the expression is valid")
}

impl<'p> Machine<'_, 'p> {
    /// Fills in a format, which has `%s` fields if `is_printf`, and else `{}`. `None` leaves that to the text.
    pub(super) fn format(
        &mut self,
        format: &Value<'p>,
        arguments: &[Passed<'p>],
        is_printf: Option<bool>,
    ) -> Value<'p> {
        static FIELDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"\{\{|\}\}|\{(\w*)([^{}]*)\}", r"%%|%(?:\((\w+)\)|\[(\d+)\]|(\d+)\$)?[-+ #0-9.]*[a-zA-Z]"].map(regex)
        });
        let mut named: Vec<_> = arguments
            .iter()
            .filter(|it| !it.name.is_empty())
            .map(|it| (it.name.to_owned(), it.value.clone()))
            .collect();
        let mut values: Vec<_> = arguments.iter().filter(|it| it.name.is_empty()).map(|it| it.value.clone()).collect();
        match values.first().filter(|_| values.len() == 1).map(|only| self.force(only)) {
            Some(Value::List(items)) => values = items.borrow().clone(),
            Some(Value::Map(entries)) => {
                named.extend(entries.borrow().iter().filter_map(|(key, value)| Some((key.constant()?, value.clone()))))
            }
            _ => {}
        }
        self.for_each(format, |machine, format| {
            let Value::Text(pieces) = format else { return format.clone() };
            let is_printf = is_printf.unwrap_or_else(|| !Piece::known_text(pieces).contains('{'));
            let (mut next, mut parts) = (0, Vec::new());
            for leaf in Piece::leaves(pieces) {
                let Piece::Literal(text, constant) = leaf else {
                    parts.push(Value::Text(Rc::new(vec![leaf.clone()])));
                    continue;
                };
                let literal =
                    |text: &str| Value::Text(Rc::new(vec![Piece::Literal(text.to_owned().into(), *constant)]));
                let mut end = 0;
                for field in FIELDS[usize::from(is_printf)].captures_iter(text) {
                    let whole = field.get_match();
                    parts.push(literal(&text[end..whole.start()]));
                    end = whole.end();
                    let label = field.iter().skip(1).flatten().next().map_or("", |label| label.as_str());
                    let value = match (whole.as_str(), label.parse::<usize>()) {
                        (doubled @ ("{{" | "}}" | "%%"), _) => Some(literal(&doubled[1..])),
                        (_, Ok(position)) => values.get(position.wrapping_sub(usize::from(is_printf))).cloned(),
                        _ if label.is_empty() => {
                            next += 1;
                            values.get(next - 1).cloned()
                        }
                        _ => named.iter().find(|(name, _)| name == label).map(|(_, value)| value.clone()),
                    };
                    let name = machine.project.keep(if label.starts_with(char::is_alphabetic) { label } else { "" });
                    let is_plain = is_printf || field.get(2).is_none_or(|rest| !rest.as_str().starts_with(['.', '[']));
                    let value = value.filter(|_| is_plain).unwrap_or(Value::named(name));
                    parts.push(machine.for_each(&value, |_, value| match value {
                        // Values that fill one field together are one part of the key.
                        Value::Text(pieces)
                            if Piece::constant(pieces).is_none()
                                && !Piece::known_text(pieces).contains(char::is_alphanumeric) =>
                        {
                            Value::Text(Rc::new(vec![Piece::Argument(value.hole().name, pieces.to_vec())]))
                        }
                        Value::Text(pieces)
                            if constant.is_some() && pieces.len() > 1 && Piece::constant(pieces).is_none() =>
                        {
                            Value::Text(Rc::new(vec![Piece::Argument(FIELD, pieces.to_vec())]))
                        }
                        _ => value.clone(),
                    }));
                }
                parts.push(literal(&text[end..]));
            }
            let filled = machine.concatenate(&parts);
            // A format that was passed in stays an argument once it is filled in.
            machine.for_each(&filled, |_, filled| match (&pieces[..], filled) {
                ([Piece::Argument(name, _)], Value::Text(filled)) => {
                    Value::Text(Rc::new(vec![Piece::Argument(name, filled.to_vec())]))
                }
                _ => filled.clone(),
            })
        })
    }

    /// The text of a date, if this call formats one. A colon in its pattern splits it into several parts.
    pub(super) fn formatted_date(
        &mut self,
        name: &str,
        receiver: &Value<'p>,
        call: &Invocation<'p>,
    ) -> Option<Value<'p>> {
        static YEAR: LazyLock<Regex> =
            LazyLock::new(|| regex("yyyy|YYYY|yyMM|%Y|%y%m|2006|DATE_?(TIME)?_|_DATE|DateOnly"));
        static DAY: LazyLock<Regex> = LazyLock::new(|| regex("^(?i:yyyy-?mm-?dd|%Y-?%m-?%d|2006-?01-?02)$"));
        let is_date_method = name.contains("format")
            || name == "strftime"
            || name.starts_with("datetime")
            || name.starts_with("parsedate");
        (is_date_method && !matches!(receiver, Value::Text(_))).then_some(())?;
        let candidates: Vec<_> =
            [receiver].into_iter().chain(call.positional()).take(3).map(|it| self.force(it)).collect();
        let pattern = candidates.iter().find_map(|value| {
            let text = match value {
                Value::Library(library) => {
                    let first = library.calls.borrow().first().map(|call| call.argument(0));
                    first.and_then(|first| self.force(&first).constant()).or(Some(library.path.to_string()))
                }
                other => other.constant(),
            };
            text.filter(|text| YEAR.is_match(text) && !text.contains("%s") && !text.contains('{'))
        })?;
        let part = |part: &str| {
            let name = match part.trim_start_matches('%') {
                "" => return vec![],
                "yyyy" | "YYYY" | "Y" | "2006" => "year",
                "MM" | "m" | "01" | "yyyyMM" | "yyyy-MM" => "month",
                "dd" | "DD" | "d" | "02" => "day",
                "HH" | "H" | "15" => "hour",
                _ => "date",
            };
            vec![Piece::Hole(Hole {
                name,
                kind: Some(if DAY.is_match(part) { Kind::Date } else { Kind::Time }),
                ..Hole::default()
            })]
        };
        Some(Value::Text(Rc::new(pattern.split(':').map(part).collect::<Vec<_>>().join(&Piece::literal(":")))))
    }

    /// The text that an expression such as `'order:' + #order.id` gives, on a call of `method`.
    pub fn expression(&mut self, text: &str, method: Option<FunctionRef<'p>>, file: &'p File<'p>) -> Value<'p> {
        static TERM: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?:'[^']*'|"[^"]*"|\([^()]*\)|[^+'"(])+"#));
        static CONCAT: LazyLock<Regex> = LazyLock::new(|| regex(r"\.concat\(((?:[^()]|\([^()]*\))*)\)"));
        let text = self.project.keep(&CONCAT.replace_all(text, " + $1"));
        static ENCLOSED: LazyLock<Regex> = LazyLock::new(|| regex(r"'[^']*'|\([^()]*\)|\?\."));
        if ENCLOSED.replace_all(text, "").contains('?') {
            return Value::named("key");
        }
        let parts = TERM.find_iter(text).map(|term| self.term(term.as_str().trim(), method, file)).collect();
        Thunk::Template(parts).into()
    }

    fn term(&mut self, term: &'p str, method: Option<FunctionRef<'p>>, file: &'p File<'p>) -> Value<'p> {
        let term =
            term.trim_start_matches('(').split(['?', ' ']).next().filter(|_| term.starts_with('(')).unwrap_or(term);
        let mut names = term
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|name| !name.is_empty() && *name != "toString");
        let last = names.next_back().unwrap_or_default();
        let by_position =
            |name: &str| method?.item.parameters.get(name.trim_start_matches(['p', 'a']).parse::<usize>().ok()?);
        let parameter = by_position(last).or_else(|| method?.item.parameters.iter().find(|it| it.name == last));
        match (term.trim_start_matches("#root."), method) {
            (quoted, _) if quoted.starts_with(['\'', '"']) => Value::text(quoted.trim_matches(['\'', '"'])),
            (number, _) if number.parse::<u64>().is_ok() => Value::text(number),
            ("methodName" | "method.name", Some(method)) => Value::text(method.item.name),
            ("targetClass.simpleName", Some(method)) => Value::text(method.item.owner),
            ("targetClass.name", Some(method)) => Value::text(format!("{}.{}", file.package, method.owner)),
            ("targetClass", Some(method)) => Value::text(format!("class {}.{}", file.package, method.owner)),
            (member, _) if (member.starts_with("T(") || member.starts_with("target.")) && !member.ends_with(')') => {
                let owner = member
                    .strip_prefix("T(")
                    .and_then(|rest| rest.split(')').next())
                    .or(method.map(|it| it.item.owner));
                match self.project.resolve_type(file, owner.unwrap_or_default()) {
                    Ok(class) => self.member(&Value::Class(class), last, file),
                    Err(_) => Value::named(last),
                }
            }
            _ => match parameter {
                Some(parameter) => Thunk::Held {
                    value: Value::unknown(),
                    name: parameter.name,
                    type_name: parameter.type_name,
                    file,
                    is_parameter: false,
                }
                .into(),
                None => Value::named(last),
            },
        }
    }

    /// The value of an annotation's element, or else the default that its type declares.
    pub fn element(
        &mut self,
        file: &'p File<'p>,
        owner: &'p str,
        annotation: &'p crate::ir::Annotation<'p>,
        names: &[&'p str],
    ) -> Option<Value<'p>> {
        let scope = self.enter(Scope::new(file, owner, None));
        let given: Option<&'p Expr<'p>> = annotation.element(names);
        given.map(|expr| self.compute(expr, &scope)).or_else(|| {
            let class = self.project.resolve_type(file, annotation.name).ok()?;
            let (_, default) = names.iter().find_map(|name| self.project.field(class, name))?;
            self.first_value(default, None)
        })
    }

    /// A method of a join point, a signature, a reflected method or an annotation.
    pub(super) fn reflect(&mut self, receiver: &Value<'p>, call: &Rc<Invocation<'p>>) -> Value<'p> {
        let method = match receiver {
            Value::Annotation(file, annotation) => {
                let owner = file.module().classes.first().map_or("", |class| class.name);
                return self.element(file, owner, annotation, &[call.name]).unwrap_or(Value::named(call.name));
            }
            Value::Method(method) => *method,
            _ => return Value::unknown(),
        };
        let class = self.project.owner(method.file, method.item.owner);
        match call.name {
            "getSignature" | "getMethod" | "getStaticPart" => receiver.clone(),
            "getName" => Value::text(method.item.name),
            "getDeclaringClass" | "getDeclaringType" => class.map_or_else(Value::unknown, Value::Class),
            "getTarget" => class.map_or_else(Value::unknown, |class| self.some_instance(class, Hole::default())),
            "getDeclaringTypeName" => Value::text(format!("{}.{}", method.file.package, method.owner)),
            "getAnnotation" | "getDeclaredAnnotation" | "findAnnotation" | "getAnnotationsByType" => {
                let Value::Class(wanted) = self.force(&call.argument(0)) else { return Value::unknown() };
                let all = method.item.annotations.iter().filter(|annotation| annotation.name == wanted.name);
                let mut all = all.map(|annotation| Value::Annotation(method.file, annotation));
                if call.name.ends_with("Type") { Value::list(all.collect()) } else { all.next().unwrap_or(Value::Null) }
            }
            name => Value::named(name),
        }
    }
}
