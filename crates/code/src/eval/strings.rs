//! Joining strings, and the methods of strings, numbers and durations.

use std::rc::Rc;

use super::machine::Machine;
use super::text::{Hole, Kind, Origin, Piece};
use super::value::{Amount, Invocation, Thunk, Value};
use crate::ir::Operator;
use crate::redis::plain;
use crate::word_list::WordList;

/// How many spellings one string is followed in. Past this, the part that varies counts as not known.
const MAX_SPELLINGS: usize = 64;
/// The largest string that is kept, in bytes. Scripts are the longest that matter.
const MAX_WEIGHT: usize = 32 << 10;

/// The methods that give their receiver back as far as a key is concerned.
static CONVERSIONS: WordList = WordList::new(
    "tostring string getbytes encode decode asstr asref asbytes toowned into clone unwrap expect trim strip intern \
     valueof longvalue intvalue orelsethrow maperr okor context await result stream parallelstream iter intoiter \
     distinct sorted filter tolist toset toarray tovec cloned copied limit peek slice sublist flat iterator copy \
     aslist toimmutablelist tochronounit chain flatten getresult asslice val",
);

impl<'p> Machine<'_, 'p> {
    /// The parts, one after another.
    pub fn concatenate(&mut self, parts: &[Value<'p>]) -> Value<'p> {
        let mut spellings = vec![Vec::new()];
        for part in parts {
            let is_first = spellings.iter().all(|pieces| Piece::leaves(pieces).is_empty());
            let mut endings = self.spellings(part, is_first);
            if spellings.len() * endings.len() > MAX_SPELLINGS.max(spellings.len()) && !is_first {
                endings = vec![vec![Piece::Hole(self.force(part).hole())]];
            }
            match &endings[..] {
                [only] => spellings.iter_mut().for_each(|start| start.extend_from_slice(only)),
                _ => {
                    spellings = spellings
                        .iter()
                        .flat_map(|start| endings.iter().map(move |end| [&start[..], end].concat()))
                        .collect()
                }
            }
            let weight = spellings.iter().map(|pieces| Piece::weight(pieces)).max().unwrap_or(0);
            if weight > MAX_WEIGHT || !self.spend(spellings.len() * (1 + weight / 512)) {
                return Value::unknown();
            }
        }
        Value::any_of(spellings.into_iter().map(|pieces| Value::Text(Rc::new(pieces))))
    }

    /// Each text that a value may have, at the start of a string or later in it.
    pub fn spellings(&mut self, value: &Value<'p>, is_first: bool) -> Vec<Vec<Piece<'p>>> {
        let value = self.force(value);
        let is_absent = |choice: &&Value<'p>| matches!(choice, Value::Null | Value::Unset(_));
        let mut all: Vec<_> =
            value.choices().iter().filter(|it| !is_absent(it)).flat_map(|choice| self.pieces(choice)).collect();
        let is_unknown = |pieces: &Vec<Piece<'p>>| matches!(Piece::leaves(pieces)[..], [Piece::Hole(_)]);
        let is_word = |pieces: &Vec<Piece<'p>>| {
            Piece::constant(pieces).is_some_and(|text| !text.is_empty() && !text.contains(':'))
        };
        match (all.len(), is_first) {
            (0, _) => return vec![vec![Piece::Hole(value.hole())]],
            (1, _) => {}
            // What is not known beside a known start is most often the path of an error.
            (_, true) if all.iter().any(|pieces| Piece::known_text(pieces).contains(char::is_alphabetic)) => {
                all.retain(|pieces| !is_unknown(pieces) || Piece::holes(pieces)[0].origin != Origin::Elsewhere);
            }
            (_, true) => {}
            (_, false) if all.iter().any(is_unknown) => {
                let has_structure = |pieces: &Vec<Piece<'p>>| {
                    Piece::known_text(pieces).contains(|c: char| c.is_alphabetic() || c == ':')
                };
                all.retain(|pieces| is_unknown(pieces) || (has_structure(pieces) && !is_word(pieces)));
            }
            (_, false) => all.iter_mut().filter(|pieces| is_word(pieces)).for_each(|pieces| {
                if !matches!(pieces[..], [Piece::Argument(..)]) {
                    *pieces = vec![Piece::Argument("kind", std::mem::take(pieces))];
                }
            }),
        }
        all
    }

    fn pieces(&mut self, value: &Value<'p>) -> Vec<Vec<Piece<'p>>> {
        let piece = match value {
            Value::Text(pieces) => return vec![pieces.to_vec()],
            Value::Number(amount) if amount.jitter == 0.0 && amount.parameter.is_empty() => {
                Piece::literal(amount.value.to_string())
            }
            Value::Number(amount) => {
                Piece::Hole(Hole { name: amount.parameter, kind: Some(Kind::Int), ..Hole::default() })
            }
            Value::Class(class) => Piece::literal(format!("class {}.{}", class.file.package, class.name)),
            Value::Object(object) if object.is_exact => {
                let classes = &self.project.lineage(object.class).classes;
                let own = ["toString", "__str__", "String", "fmt"]
                    .iter()
                    .find_map(|name| self.project.methods(classes, name).first().copied());
                match own
                    .map(|method| self.quietly(|machine| machine.invoke_with(method, Some(value.clone()), Vec::new())))
                {
                    Some(text) => {
                        return self
                            .force(&text)
                            .choices()
                            .iter()
                            .filter(|it| !matches!(it, Value::Object(_)))
                            .flat_map(|it| self.pieces(it))
                            .collect();
                    }
                    None if object.variant.get().is_empty() => Piece::Hole(object.hole),
                    None => object.variant_name(),
                }
            }
            _ => Piece::Hole(value.hole()),
        };
        vec![vec![piece]]
    }

    /// The items with `separator` between them.
    pub(super) fn join(&mut self, separator: &Value<'p>, items: &[Value<'p>]) -> Value<'p> {
        let items = self.force(&Thunk::Flattened(items.to_vec()).into());
        self.for_each(&items, |machine, items| {
            let items = machine.items(items);
            let parts = items.iter().flat_map(|item| [separator.clone(), item.clone()]).skip(1);
            machine.concatenate(&parts.collect::<Vec<_>>())
        })
    }

    /// A method of the standard library's types. `None` if it is none that is known.
    pub(super) fn method(&mut self, receiver: &Value<'p>, call: &Rc<Invocation<'p>>) -> Option<Value<'p>> {
        let name = plain(call.name);
        let (first, count) = (call.argument(0), call.arguments.len());
        if let Some(date) = self.formatted_date(&name, receiver, call) {
            return Some(date);
        }
        if let Some(result) = self.collection_method(receiver, &name, call) {
            return Some(result);
        }
        let known = |truth: Option<bool>| truth.map_or_else(Value::unknown, Value::Bool);
        Some(match (&*name, receiver) {
            ("isblank" | "isempty" | "isnullorempty" | "isnone", _) => known(self.truth(receiver).map(|truth| !truth)),
            ("isnotblank" | "isnotempty" | "hastext" | "haslength" | "issome", _) => known(self.truth(receiver)),
            ("isnull", _) => known(self.equality(receiver, &Value::Null)),
            ("nonnull" | "isnotnull" | "ispresent", _) => {
                known(self.equality(receiver, &Value::Null).map(|truth| !truth))
            }
            ("equals" | "equal", _) => known(self.equality(receiver, &first)),
            ("orelse" | "unwrapor" | "defaultifblank" | "defaultifempty" | "defaultifnull" | "blanktodefault", _) => {
                Thunk::Binary(Operator::Or, receiver.clone(), first).into()
            }
            ("unwraporelse" | "orelseget", _) => {
                Thunk::Binary(Operator::Or, receiver.clone(), self.apply(&first, &[], call)).into()
            }
            ("parse" | "ok" | "unwrapordefault", Value::Text(_) | Value::Number(_) | Value::Unset(_)) => {
                receiver.clone()
            }
            ("concat" | "append" | "writestring" | "writebyte" | "pushstr" | "push", Value::Text(_))
            | ("concat", Value::Unknown(_)) => {
                self.concatenate(&[receiver].into_iter().chain(call.positional()).cloned().collect::<Vec<_>>())
            }
            ("format" | "formatted" | "formatmap" | "substitute", Value::Text(_)) => {
                self.format(receiver, &call.arguments, (name == "formatted").then_some(true))
            }
            ("join", Value::Text(_)) => self.join(receiver, &[first]),
            ("parseexpression", _) => self
                .force(&first)
                .constant()
                .map_or_else(|| Value::named("key"), |text| self.expression(&text, None, call.scope.file)),
            ("getvalue", Value::Text(_)) => receiver.clone(),
            ("serialize", _) if count == 1 => first,
            (_, Value::Duration(amount)) => self.duration_method(*amount, &name, call)?,
            ("toseconds" | "tomillis", Value::Unknown(_)) if count == 1 => self.force(&first).derived(call.name),
            (_, Value::Text(pieces)) if !CONVERSIONS.has(&name) => self.text_method(pieces, &name, call)?,
            (
                "tolowercase" | "touppercase" | "lower" | "upper" | "tolower" | "toupper",
                Value::Unknown(_) | Value::Library(_),
            ) => receiver.clone(),
            (_, Value::Object(_)) if name == "tostring" || name == "string" => {
                self.concatenate(std::slice::from_ref(receiver))
            }
            _ if CONVERSIONS.has(&name) => receiver.clone(),
            _ => return None,
        })
    }

    fn text_method(&mut self, pieces: &[Piece<'p>], name: &str, call: &Invocation<'p>) -> Option<Value<'p>> {
        let changed = |change: &dyn Fn(&str) -> String| {
            Value::Text(Rc::new(Piece::map_literals(pieces, &mut |text, constant| {
                vec![Piece::Literal(change(text).into(), constant)]
            })))
        };
        let (whole, first) = (Piece::constant(pieces), self.force(&call.argument(0)).constant());
        Some(match name {
            "tolowercase" | "lower" | "tolower" => changed(&str::to_lowercase),
            "touppercase" | "upper" | "toupper" => changed(&str::to_uppercase),
            "replace" | "replaceall" | "replacefirst" => {
                let old = first.filter(|old| !old.is_empty())?.replace('\\', "");
                let new = self.spellings(&call.argument(1), false).swap_remove(0);
                let replaced = Piece::map_literals(pieces, &mut |text, constant| {
                    let parts = text.split(&old).map(|part| vec![Piece::Literal(part.to_owned().into(), constant)]);
                    parts.take(64).collect::<Vec<_>>().join(&Piece::Argument("value", new.clone()))
                });
                (Piece::weight(&replaced) <= MAX_WEIGHT).then(|| Value::Text(Rc::new(replaced)))?
            }
            "split" | "splittoarray" => Value::list(
                whole?.split(&first.filter(|it| !it.is_empty())?).map(|part| Value::text(part.to_owned())).collect(),
            ),
            "startswith" | "hasprefix" => Value::Bool(whole?.starts_with(&first?)),
            "endswith" | "hassuffix" => match Piece::leaves(pieces).last()? {
                Piece::Literal(last, _) => Value::Bool(last.ends_with(&first?)),
                _ => return None,
            },
            "contains" | "includes" => Value::Bool(whole?.contains(&first?)),
            "length" | "len" => Value::number(whole?.len() as f64),
            _ => return None,
        })
    }

    fn duration_method(&mut self, amount: Amount<'p>, name: &str, call: &Invocation<'p>) -> Option<Value<'p>> {
        let per_second = match name {
            "seconds" | "toseconds" | "getseconds" | "totalseconds" | "assecs" => 1.0,
            "milliseconds" | "tomillis" | "asmillis" => 1000.0,
            "minutes" | "tominutes" => 1.0 / 60.0,
            "plus" | "add" => {
                return Some(Thunk::Binary(Operator::Add, Value::Duration(amount), call.argument(0)).into());
            }
            _ => return CONVERSIONS.has(name).then_some(Value::Duration(amount)),
        };
        // A unit converts its argument, as in `MINUTES.toSeconds(5)`.
        let count = if call.arguments.is_empty() { Value::number(1.0) } else { call.argument(0) };
        Some(Thunk::Binary(Operator::Multiply, count, Value::Number(amount.times(per_second))).into())
    }
}
