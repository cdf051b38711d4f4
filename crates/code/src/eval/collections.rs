//! Lists, sets, streams and maps, through which keys travel in batches.

use std::rc::Rc;

use super::machine::Machine;
use super::text::{Hole, Kind, Origin, Piece};
use super::value::{Invocation, MAX_CHOICES, Thunk, Value};
use crate::file::File;
use crate::ir::Over;

impl<'p> Machine<'_, 'p> {
    /// The items of a collection, or one that stands for them all. A string counts as a list of itself.
    pub fn items(&mut self, collection: &Value<'p>) -> Vec<Value<'p>> {
        let collection = self.force(collection);
        let of_one = |collection: &Value<'p>| match collection {
            Value::List(items) => items.borrow().clone(),
            Value::Map(entries) => entries.borrow().iter().map(|(key, _)| key.clone()).collect(),
            Value::Text(_) => vec![collection.clone()],
            Value::Class(class) => self.constants(*class).into_iter().map(|(constant, _)| constant).collect(),
            Value::Null => Vec::new(),
            other => vec![self.unknown_item(other.hole())],
        };
        let items: Vec<_> = collection.choices().iter().flat_map(of_one).take(MAX_CHOICES).collect();
        // An empty list may have been filled where that was not seen.
        if items.is_empty() { vec![Value::filler()] } else { items }
    }

    /// How many items a list has. That is not known of one that the server gave.
    pub(super) fn length(&mut self, list: &Value<'p>) -> Value<'p> {
        let items = if let Value::List(items) = list { items.borrow().clone() } else { Vec::new() };
        let is_listed = |item: &Value<'p>| match item {
            Value::Text(pieces) => Piece::holes(pieces).iter().any(|hole| hole.origin == Origin::Scan),
            _ => false,
        };
        match items.first().map(|first| self.force(first)) {
            Some(first) if first.choices().iter().any(is_listed) => Value::named("size"),
            _ => Value::number(items.len() as f64),
        }
    }

    /// What a loop takes in each round, and whether those are all its rounds.
    pub(super) fn rounds(&mut self, collection: &Value<'p>, over: Over, first_index: usize) -> (Vec<Value<'p>>, bool) {
        let collection = self.force(collection);
        if let Value::Choice(choices) = &collection {
            let choices = choices.iter().filter(|choice| !matches!(choice, Value::Null));
            return (
                choices.flat_map(|choice| self.rounds(choice, over, first_index).0).take(MAX_CHOICES).collect(),
                false,
            );
        }
        let is_exact = matches!(&collection, Value::List(items) if !items.borrow().is_empty());
        let index = |index: usize| match is_exact {
            true => Value::number((index + first_index) as f64),
            false => Hole { kind: Some(Kind::Int), ..Hole::default() }.into(),
        };
        let entries = match (&collection, over) {
            (_, Over::Items) => return (self.items(&collection), is_exact),
            (Value::Map(entries), _) if !entries.borrow().is_empty() => {
                entries.borrow().iter().take(MAX_CHOICES).cloned().collect()
            }
            (Value::Unknown(hole), _) if hole.declared.is_none_or(|(_, name)| name.to_lowercase().contains("map")) => {
                vec![(collection.derived("key"), self.unknown_item(**hole))]
            }
            _ => {
                self.items(&collection).into_iter().enumerate().map(|(at, item)| (index(at), item)).collect::<Vec<_>>()
            }
        };
        let round = |(key, item)| if over == Over::Keys { key } else { Value::list(vec![key, item]) };
        (entries.into_iter().map(round).collect(), is_exact)
    }

    /// `collection[index]`, in the code of `file`.
    pub fn index(&mut self, collection: &Value<'p>, index: &Value<'p>, file: &'p File<'p>) -> Value<'p> {
        let index = self.force(index);
        match (collection, &index) {
            (Value::List(items), Value::Number(at)) if at.jitter == 0.0 => {
                let item =
                    items.borrow().get((at.value as usize).wrapping_sub(file.language.habits.first_index)).cloned();
                item.unwrap_or_else(|| Thunk::Any(self.items(collection)).into())
            }
            (Value::Map(entries), _) => {
                let entries = entries.borrow().clone();
                self.spend(entries.len() / 8);
                let verdicts: Vec<_> = entries
                    .iter()
                    .map(|(key, _)| if key.is_same(&index) { Some(true) } else { self.equality(key, &index) })
                    .collect();
                let is_there = verdicts.contains(&Some(true));
                let fits = |verdict: &Option<bool>| *verdict == Some(true) || (!is_there && verdict.is_none());
                let values: Vec<_> = entries
                    .into_iter()
                    .zip(&verdicts)
                    .filter(|(_, it)| fits(it))
                    .map(|((_, value), _)| value)
                    .collect();
                match index.constant() {
                    Some(name) if values.is_empty() && !verdicts.is_empty() => Value::Unset(self.project.keep(&name)),
                    _ => Thunk::Any(values).into(),
                }
            }
            (Value::Library(library), _)
                if library.path.ends_with("environ") || library.path.ends_with("process.env") =>
            {
                index.constant().map_or_else(Value::unknown, |name| self.setting(file, &name, None))
            }
            (Value::Text(_), _) => collection.clone(),
            (_, Value::Text(_)) if index.constant().is_some() => {
                self.member(collection, self.project.keep(&index.constant().unwrap_or_default()), file)
            }
            _ => Thunk::Any(self.items(collection)).into(),
        }
    }

    /// A method of a collection, by its plain name.
    pub(super) fn collection_method(
        &mut self,
        receiver: &Value<'p>,
        name: &str,
        call: &Rc<Invocation<'p>>,
    ) -> Option<Value<'p>> {
        let (first, file) = (call.argument(0), call.scope.file);
        if let Value::Map(_) = receiver
            && let function @ Value::Function(_) =
                self.force(&Thunk::Index(receiver.clone(), Value::text(call.name), file).into())
        {
            return Some(self.call_on(&function, call));
        }
        let is_collection = matches!(receiver, Value::List(_) | Value::Map(_) | Value::Unknown(_) | Value::Library(_));
        Some(match (receiver, name) {
            (Value::List(items), "add" | "push" | "append" | "offer" | "insert") => {
                items.borrow_mut().extend(call.positional().cloned());
                receiver.clone()
            }
            (Value::List(items), "addall" | "extend" | "update") => {
                let more = self.items(&first);
                items.borrow_mut().extend(more);
                receiver.clone()
            }
            (Value::Map(entries), "put" | "set" | "insert" | "putifabsent" | "setdefault") => {
                entries.borrow_mut().push((first, call.argument(1)));
                receiver.clone()
            }
            (Value::List(_), "concat") => Thunk::Flattened(vec![receiver.clone(), first]).into(),
            (Value::List(_), "join") => self.join(&first, std::slice::from_ref(receiver)),
            // An empty one may have been filled where that was not seen.
            (Value::List(items), "size" | "len") if !items.borrow().is_empty() => self.length(receiver),
            (Value::List(_), "contains" | "includes" | "has") => {
                let verdicts: Vec<_> = self.items(receiver).iter().map(|item| self.equality(item, &first)).collect();
                let is_known = verdicts.contains(&Some(true)) || !verdicts.contains(&None);
                if is_known { Value::Bool(verdicts.contains(&Some(true))) } else { Value::unknown() }
            }
            (Value::List(_), "getkey" | "getfirst" | "getleft") => self.index(receiver, &Value::number(0.0), file),
            (Value::List(_), "getvalue" | "getsecond" | "getright") => self.index(receiver, &Value::number(1.0), file),
            (Value::Map(_), "get" | "getordefault") if call.arguments.len() == 2 => {
                Thunk::Binary(crate::ir::Operator::Or, self.index(receiver, &first, file), call.argument(1)).into()
            }
            (Value::List(_) | Value::Map(_), "get" | "at" | "next" | "pop" | "poll" | "remove") => {
                self.index(receiver, &first, file)
            }
            (Value::Map(entries), "values") => {
                Value::list(entries.borrow().iter().map(|(_, value)| value.clone()).collect())
            }
            (Value::Map(_), "keys" | "keyset") | (Value::Unknown(_), "keyset") => Value::list(self.items(receiver)),
            (Value::Map(_), "entries" | "entryset" | "items")
            | (Value::Unknown(_) | Value::Library(_), "entryset" | "items")
            | (Value::List(_), "entries" | "enumerate") => Value::list(self.rounds(receiver, Over::Entries, 0).0),
            (_, "collect") if is_collection => self.collect(receiver, &first, call),
            (
                _,
                "map" | "filtermap" | "flatmap" | "foreach" | "foreachremaining" | "each" | "maptoobj" | "ifpresent",
            ) if is_collection || matches!(receiver, Value::Text(_)) => {
                let is_map = matches!(receiver, Value::Map(_))
                    || receiver.hole().declared.is_some_and(|(_, name)| name.contains("Map<"));
                let (rounds, _) = self.rounds(receiver, if is_map { Over::Entries } else { Over::Items }, 0);
                let function = call.positional().last()?.clone();
                let results: Vec<_> = rounds
                    .into_iter()
                    .map(|item| {
                        let arguments = if is_map { self.items(&item) } else { vec![item] };
                        self.apply(&function, &arguments, call)
                    })
                    .collect();
                match (receiver, name) {
                    (Value::Text(_), _) => Thunk::Any(results).into(),
                    (_, "flatmap") => Thunk::Flattened(results).into(),
                    _ => Value::list(results),
                }
            }
            _ => return None,
        })
    }

    /// A Java stream's `collect`.
    fn collect(&mut self, stream: &Value<'p>, collector: &Value<'p>, call: &Invocation<'p>) -> Value<'p> {
        let made = if let Value::Library(library) = self.force(collector) {
            library.calls.borrow().last().cloned()
        } else {
            None
        };
        match made.as_ref().map(|made| (made.name, made)) {
            Some(("joining", made)) => self.join(&made.argument(0), std::slice::from_ref(stream)),
            Some((name @ ("toMap" | "groupingBy"), made)) => {
                let items = self.items(stream);
                let entry = |item: Value<'p>| {
                    let key = self.apply(&made.argument(0), std::slice::from_ref(&item), call);
                    let is_computed = name == "toMap" && matches!(made.argument(1), Value::Function(_));
                    (key, if is_computed { self.apply(&made.argument(1), &[item], call) } else { item })
                };
                Value::map(items.into_iter().map(entry).collect())
            }
            _ => stream.clone(),
        }
    }
}
