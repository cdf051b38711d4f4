//! Lua scripts: finding the one that a call runs, and running it on that call's keys.

use super::machine::Machine;
use super::names::closure;
use super::statements::{held, set};
use super::text::{Origin, Piece};
use super::value::{Connection, Invocation, Passed, Scope, Thunk, Value};
use crate::file::{File, InFile, Site};
use crate::ir::Annotation;
use crate::layout;
use crate::redis::{Command, Effect, Keys, Time};

impl<'p> Machine<'_, 'p> {
    /// The script that a value holds, as its text, the name of its file, or an object made from either.
    pub(super) fn find_script(&mut self, value: &Value<'p>, from: &'p File<'p>) -> Option<&'p File<'p>> {
        let mut waiting = vec![value.clone()];
        for _ in 0..64 {
            match self.force(&waiting.pop()?) {
                Value::Text(pieces) => {
                    let leaves = Piece::leaves(&pieces);
                    let text: String =
                        leaves.iter().map(|it| if let Piece::Literal(text, _) = it { &**text } else { "_" }).collect();
                    if text.contains(".call") || text.contains(".pcall") {
                        return Some(self.project.inline_script(&text));
                    }
                    let name =
                        text.strip_suffix(".lua").map(|path| layout::file_name(path).trim_start_matches("classpath:"));
                    if let Some(file) = name.and_then(|name| self.project.layout.find(from.path, name, false)) {
                        return Some(&self.project.files[file]).filter(|file| file.path.ends_with(".lua"));
                    }
                }
                Value::Library(library) => {
                    waiting.extend(library.calls.borrow().iter().flat_map(|call| call.positional().cloned()))
                }
                Value::Choice(choices) => waiting.extend(choices.iter().cloned()),
                Value::Unknown(hole) => waiting.extend(self.bean(hole.name, from)),
                _ => {}
            }
        }
        None
    }

    /// What the Spring bean method of this name gives.
    fn bean(&mut self, name: &str, from: &'p File<'p>) -> Option<Value<'p>> {
        let words = &self.project.words;
        let files = self.project.akin(from, words.mentioning(name)).filter(|file| words.mentions(file.id, "Bean"));
        let mut methods =
            files.take(16).flat_map(|file| file.module().functions.iter().map(move |item| InFile { file, item }));
        let method = methods.find(|it| it.name == name && Annotation::find(&it.annotations, "Bean").is_some())?;
        let this = self.this_for(method.file, method.item.owner, method.is_static);
        Some(self.quietly(|machine| machine.run_uncalled(&closure(method, this), Some(Origin::Elsewhere))))
    }

    /// EVAL, in any client's spelling. With no `script`, one of the first two arguments holds it.
    pub(super) fn evaluate(
        &mut self,
        connection: &Connection<'p>,
        script: Option<&'p File<'p>>,
        arguments: &[Passed<'p>],
        call: &Invocation<'p>,
    ) -> Value<'p> {
        if self.is_quiet {
            return Value::unknown();
        }
        let file = call.scope.file;
        let mut among = arguments.iter().take(2).enumerate();
        let found = script
            .map(|script| (script, 0))
            .or_else(|| among.find_map(|(at, it)| Some((self.find_script(&it.value, file)?, at + 1))));
        let rest = arguments.get(found.map_or(1, |(_, at)| at)..).unwrap_or_default();
        let (keys, values) = self.script_arguments(rest);
        let Some((script, _)) = found else {
            let command = Command { effect: Effect::Unknown, value_type: "", keys: Keys::All, time: Time::None };
            let keys = if let Value::List(keys) = &keys { keys.borrow().clone() } else { vec![keys] };
            return self.send(connection, command, &keys.into_iter().map(Passed::from).collect::<Vec<_>>(), call);
        };
        let scope = self.enter(Scope::new(script, "", None));
        let as_argument = |machine: &mut Self, list: Value<'p>, name| match machine.force(&list) {
            Value::List(items) => {
                Value::list(items.borrow().iter().map(|item| held(item.clone(), name, "", true, &scope)).collect())
            }
            other => other,
        };
        set(&scope, "KEYS", as_argument(self, keys, "key"));
        set(&scope, "ARGV", as_argument(self, values, "value"));
        let body = script.module().functions.first().and_then(|top| top.body.as_ref());
        self.at(Site::new(file, call.span), |machine| body.map(|body| machine.run(body, &scope)));
        Value::unknown()
    }

    /// The lists that a script sees as KEYS and ARGV.
    fn script_arguments(&mut self, arguments: &[Passed<'p>]) -> (Value<'p>, Value<'p>) {
        let named = Value::map(arguments.iter().map(|it| (Value::text(it.name), it.value.clone())).collect());
        let values: Vec<_> = arguments.iter().map(|it| self.force(&it.value)).collect();
        let options: Vec<_> = [named].into_iter().chain(values.first().cloned()).collect();
        if let Some(keys) = self.option(&options, &["keys"]) {
            return (keys, self.option(&options, &["args", "arguments"]).unwrap_or(Value::Null));
        }
        let count = values.first().and_then(|first| match first {
            Value::Number(count) => Some(count.value as usize),
            other => other.constant()?.parse().ok(),
        });
        let from = |at: usize| Value::from(Thunk::Flattened(values.get(at..).unwrap_or_default().to_vec()));
        if let Some(count) = count {
            return (Value::list(values.iter().skip(1).take(count).cloned().collect()), from(count.saturating_add(1)));
        }
        // The type of the reply, a serializer or a count may stand before the keys.
        let is_keys =
            |value: &Value<'p>| matches!(value, Value::List(_)) || value.hole().name.to_lowercase().contains("key");
        let at = values.iter().position(is_keys).unwrap_or(0);
        (values.get(at).cloned().unwrap_or(Value::list(Vec::new())), from(at + 1))
    }
}
