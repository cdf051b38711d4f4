//! Works out values that were put off, and applies operators to them.

use std::rc::Rc;

use super::machine::Machine;
use super::text::{Hole, Kind, Piece, may_name_date};
use super::value::{Amount, Library, Object, Passed, Thunk, Value};
use crate::file::File;
use crate::ir::Operator;
use crate::redis;
use crate::word_list::WordList;

/// How many thunks may be worked out one inside another. It bounds the recursion.
const MAX_DEPTH: usize = 400;
/// How many steps go into a value that is most likely data. A client or a list of keys is found in far fewer.
const GLANCE_STEPS: u64 = 3000;

/// Names that say less about a value than the one that it had before.
static VAGUE_NAMES: WordList = WordList::new(
    "_ it id key keys k s v x e str arg args obj objects value values val item param params part parts req t <switch> \
     <matched>",
);

impl<'p> Machine<'_, 'p> {
    /// The value, worked out. The items of a list and the fields of an object may still be lazy.
    pub fn force(&mut self, value: &Value<'p>) -> Value<'p> {
        let Value::Lazy(cell) = value else { return value.clone() };
        if let Thunk::Done(value) = &*cell.borrow() {
            return value.clone();
        }
        if self.depth >= MAX_DEPTH || !self.spend(1) {
            return Value::unknown();
        }
        // A thunk that needs itself finds this.
        let thunk = cell.replace(Thunk::Done(Value::Null));
        self.depth += 1;
        let value = self.quietly(|machine| {
            let value = machine.work_out(thunk);
            machine.force(&value)
        });
        self.depth -= 1;
        let value = if self.spend(0) { value } else { Value::unknown() };
        cell.replace(Thunk::Done(value.clone()));
        value
    }

    /// The value, if it is quickly worked out. It is for values such as `rows` in `rows.get(0)` or `for row in rows`:
    /// following those back to their source would leave no steps for the rest of the function.
    pub(super) fn glance(&mut self, value: &Value<'p>) -> Value<'p> {
        match self.is_quiet {
            true => self.force(value),
            false => self.within(GLANCE_STEPS, |machine| machine.force(value)),
        }
    }

    /// Applies `change` to each value that `value` may be. A null among others is left out.
    pub fn for_each(
        &mut self,
        value: &Value<'p>,
        mut change: impl FnMut(&mut Self, &Value<'p>) -> Value<'p>,
    ) -> Value<'p> {
        let value = self.force(value);
        let Value::Choice(choices) = &value else { return change(self, &value) };
        let results = choices.iter().filter(|choice| !matches!(choice, Value::Null)).map(|choice| change(self, choice));
        Thunk::Any(results.collect()).into()
    }

    fn work_out(&mut self, thunk: Thunk<'p>) -> Value<'p> {
        match thunk {
            Thunk::Done(value) => value,
            Thunk::Name(name, scope) => self.look_up(name, &scope),
            Thunk::Member(owner, name, file) => {
                self.for_each(&owner, |machine, owner| machine.member(owner, name, file))
            }
            Thunk::Index(collection, index, file) => {
                self.for_each(&collection, |machine, collection| machine.index(collection, &index, file))
            }
            Thunk::Call(invocation) => self.perform(&invocation),
            Thunk::After(invocation) => {
                self.perform(&invocation);
                invocation.receiver.clone().unwrap_or(Value::Null)
            }
            Thunk::Binary(operator, left, right) => self.binary(operator, &left, &right),
            Thunk::Not(operand) => self.truth(&operand).map_or_else(Value::unknown, |truth| Value::Bool(!truth)),
            Thunk::Template(parts) => self.concatenate(&parts),
            Thunk::Branch(test, then, otherwise) => match self.truth(&test) {
                Some(truth) => {
                    if truth {
                        then
                    } else {
                        otherwise
                    }
                }
                None => Thunk::Any(vec![then, otherwise]).into(),
            },
            Thunk::Any(values) => {
                self.spend(values.len());
                Value::any_of(values.iter().map(|value| self.force(value)).collect::<Vec<_>>())
            }
            Thunk::Flattened(values) => {
                let items = |value: &Value<'p>| match self.force(value) {
                    Value::List(items) => items.borrow().clone(),
                    other => vec![other],
                };
                Value::list(values.iter().flat_map(items).take(super::value::MAX_CHOICES).collect())
            }
            Thunk::Struct(file, type_name, entries) => self.build_struct(file, type_name, entries),
            Thunk::Held { value, name, type_name, file, is_parameter } => {
                let value = self.force(&value);
                if !matches!(value, Value::Choice(_)) {
                    return self.hold(&value, name, type_name, file, is_parameter);
                }
                let held = value.choices().iter().map(|value| self.hold(value, name, type_name, file, is_parameter));
                Value::any_of(held.collect::<Vec<_>>())
            }
        }
    }

    /// What a variable's name and type add to what is known of its value.
    fn hold(
        &mut self,
        value: &Value<'p>,
        name: &'p str,
        type_name: &'p str,
        file: &'p File<'p>,
        is_parameter: bool,
    ) -> Value<'p> {
        let renamed = |hole: Hole<'p>| {
            let is_better = !(name.is_empty() || VAGUE_NAMES.has(name))
                || (hole.name.is_empty() && name.starts_with(char::is_alphabetic));
            Hole { name: if is_better { name } else { hole.name }, ..hole }
        };
        match value {
            Value::Unknown(hole) => self.typed(renamed(**hole), type_name, file),
            Value::Library(library) => match self.typed(renamed(library.hole), type_name, file) {
                Value::Unknown(hole)
                    if hole.declared.is_none()
                        && redis::of_name(name).is_some()
                        && !library.calls.borrow().is_empty() =>
                {
                    Value::Unknown(hole)
                }
                Value::Unknown(hole) => Value::Library(Rc::new(Library {
                    path: library.path.clone(),
                    calls: library.calls.clone(),
                    hole: *hole,
                })),
                typed => typed,
            },
            Value::Unset(_) => match self.typed(Hole { name, ..Hole::default() }, type_name, file) {
                Value::Unknown(_) => value.clone(),
                typed => typed,
            },
            Value::Text(_) if type_name.ends_with("Duration") => {
                self.duration_in(value).unwrap_or_else(|| value.clone())
            }
            // A date that is put together from its parts is one value.
            Value::Text(pieces) if may_name_date(name) && is_joined_values(pieces) => {
                Hole { name, kind: Some(Kind::Time), ..Hole::default() }.into()
            }
            Value::Text(pieces) if is_parameter && !matches!(pieces[..], [Piece::Argument(..) | Piece::Hole(_)]) => {
                Value::Text(Rc::new(vec![Piece::Argument(name, pieces.to_vec())]))
            }
            Value::Object(object) if is_parameter && !object.variant.get().is_empty() => {
                Value::Object(Rc::new(Object { is_argument: true, ..(**object).clone() }))
            }
            Value::Number(amount) if is_parameter => Value::Number(Amount { parameter: name, ..*amount }),
            _ => value.clone(),
        }
    }

    /// Whether the value counts as true, if that is known.
    pub fn truth(&mut self, value: &Value<'p>) -> Option<bool> {
        unanimous(self.force(value).choices().iter().map(|value| match value {
            Value::Null | Value::Unset(_) => Some(false),
            Value::Bool(truth) => Some(*truth),
            Value::Number(amount) | Value::Duration(amount) => (amount.jitter == 0.0).then_some(amount.value != 0.0),
            Value::Text(pieces) if !Piece::known_text(pieces).is_empty() => Some(true),
            Value::Text(pieces) => Piece::holes(pieces).is_empty().then_some(false),
            Value::Object(object) => object.is_exact.then_some(true),
            Value::Function(_) => Some(true),
            _ => None,
        }))
    }

    /// Whether two values are equal, if that is known.
    pub fn equality(&mut self, left: &Value<'p>, right: &Value<'p>) -> Option<bool> {
        let (left, right) = (self.force(left), self.force(right));
        self.spend(left.choices().len() * right.choices().len());
        let pairs = left.choices().iter().flat_map(|left| right.choices().iter().map(move |right| (left, right)));
        unanimous(pairs.map(|(left, right)| are_equal(left, right).or_else(|| are_equal(right, left))))
    }

    fn binary(&mut self, operator: Operator, left: &Value<'p>, right: &Value<'p>) -> Value<'p> {
        let known = |truth: Option<bool>| truth.map_or_else(Value::unknown, Value::Bool);
        match operator {
            Operator::And | Operator::Or => {
                let decisive = operator == Operator::Or;
                match self.truth(left) {
                    Some(truth) => {
                        if truth == decisive {
                            left.clone()
                        } else {
                            right.clone()
                        }
                    }
                    None if !decisive && self.truth(right) == Some(false) => Value::Bool(false),
                    None => Thunk::Any(vec![left.clone(), right.clone()]).into(),
                }
            }
            Operator::Equal => known(self.equality(left, right)),
            Operator::NotEqual => known(self.equality(left, right).map(|truth| !truth)),
            Operator::Other => Value::unknown(),
            _ => {
                let (left, right) = (self.force(left), self.force(right));
                let has = |value: &Value<'p>, test: fn(&Value<'p>) -> bool| value.choices().iter().any(test);
                let is_text = |value: &Value<'p>| matches!(value, Value::Text(_));
                let is_number = |value: &Value<'p>| matches!(value, Value::Number(_) | Value::Duration(_));
                match (operator, &left, &right) {
                    (Operator::Add, Value::List(_), _) => Thunk::Flattened(vec![left, right]).into(),
                    (Operator::Add, ..)
                        if has(&left, is_text)
                            || has(&right, is_text)
                            || !(has(&left, is_number) || has(&right, is_number)) =>
                    {
                        self.concatenate(&[left, right])
                    }
                    (Operator::Remainder, ..) if has(&left, is_text) => {
                        self.format(&left, &[Passed::from(right)], Some(true))
                    }
                    _ => self.for_each(&left, |machine, left| {
                        machine.for_each(&right, |_, right| arithmetic(operator, left, right))
                    }),
                }
            }
        }
    }
}

/// Whether a text is several unknown values with dashes between them.
fn is_joined_values(pieces: &[Piece<'_>]) -> bool {
    let text = Piece::known_text(pieces);
    !text.is_empty() && text.chars().all(|c| c == '-') && Piece::holes(pieces).len() > text.len()
}

fn unanimous(mut answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let first = answers.next()??;
    answers.all(|answer| answer == Some(first)).then_some(first)
}

fn are_equal(left: &Value<'_>, right: &Value<'_>) -> Option<bool> {
    match (left, right) {
        (Value::Null | Value::Unset(_), Value::Null) => Some(true),
        (Value::Unset(_), Value::Text(_)) => right.constant().map(|text| text.is_empty()),
        (Value::Text(_) | Value::Number(_) | Value::Duration(_) | Value::Function(_), Value::Null) => Some(false),
        (Value::Object(object), Value::Null) => object.is_exact.then_some(false),
        (Value::Bool(left), Value::Bool(right)) => Some(left == right),
        (Value::Number(left) | Value::Duration(left), Value::Number(right)) => {
            (left.jitter + right.jitter == 0.0).then_some(left.value == right.value)
        }
        (Value::Text(pieces), Value::Text(_)) => match (left.constant(), right.constant()?) {
            (Some(left), right) => Some(left == right),
            (None, right) => (right.len() < Piece::known_text(pieces).len()).then_some(false),
        },
        (Value::Object(left), _) if left.variant.get().is_empty() => None,
        (Value::Object(left), Value::Object(right)) => {
            (!right.variant.get().is_empty()).then(|| left.variant.get() == right.variant.get())
        }
        // In a Java switch, a constant of an enum is named with no import.
        (Value::Object(left), Value::Library(bare)) => {
            bare.calls.borrow().is_empty().then(|| left.variant.get() == bare.path)
        }
        _ => None,
    }
}

fn arithmetic<'p>(operator: Operator, left: &Value<'p>, right: &Value<'p>) -> Value<'p> {
    let amount = |value: &Value<'p>| match value {
        Value::Number(amount) | Value::Duration(amount) => Some(*amount),
        _ => value.constant()?.parse().ok().map(Amount::of),
    };
    let Some((a, b)) = amount(left).zip(amount(right)) else {
        let unknown = if amount(left).is_some() { right } else { left };
        return Hole { kind: Some(Kind::Int), call: "", declared: None, ..unknown.hole() }.into();
    };
    let is_exact = a.jitter + b.jitter == 0.0;
    let (value, jitter) = match operator {
        Operator::Add => (a.value + b.value, a.jitter + b.jitter),
        Operator::Subtract => (a.value - b.value - b.jitter, a.jitter + b.jitter),
        Operator::Multiply => (a.value * b.value, (a.value + a.jitter) * (b.value + b.jitter) - a.value * b.value),
        Operator::Divide if b.value != 0.0 => (a.value / b.value, a.jitter / b.value),
        Operator::Less if is_exact => return Value::Bool(a.value < b.value),
        Operator::Greater if b.jitter == 0.0 && (is_exact || a.value > b.value) => {
            return Value::Bool(a.value > b.value);
        }
        Operator::AtMost if is_exact => return Value::Bool(a.value <= b.value),
        Operator::AtLeast if is_exact => return Value::Bool(a.value >= b.value),
        _ => return Value::unknown(),
    };
    let parameter = if a.parameter.is_empty() { b.parameter } else { a.parameter };
    let amount = Amount { value, jitter, parameter, is_default: a.is_default || b.is_default };
    match (left, right) {
        (Value::Duration(_), Value::Duration(_)) if operator == Operator::Divide => Value::Number(amount),
        (Value::Duration(_), _) | (_, Value::Duration(_)) => Value::Duration(amount),
        _ => Value::Number(amount),
    }
}
