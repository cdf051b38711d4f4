//! The names that KEYS and SCAN give, of which the pattern tells the fixed text.

use std::rc::Rc;

use super::machine::Machine;
use super::text::{Hole, Origin, Piece};
use super::value::{Passed, Value};

impl<'p> Machine<'_, 'p> {
    /// The names that match a pattern.
    pub fn listed(&mut self, pattern: &Value<'p>) -> Value<'p> {
        let any = Piece::Hole(Hole { origin: Origin::Scan, ..Hole::default() });
        let names = self.spellings(pattern, true).into_iter().map(|pieces| {
            let mut split = |text: &str, _| {
                text.split('*').map(|part| vec![Piece::literal(part.to_owned())]).collect::<Vec<_>>().join(&any)
            };
            Value::Text(Rc::new(Piece::map_literals(&pieces, &mut split)))
        });
        Value::list(names.collect())
    }

    /// The reply of SCAN in any client's spelling. The names also stand for a cursor or an iterator that holds them.
    pub(super) fn scanned(&mut self, arguments: &[Passed<'p>]) -> Value<'p> {
        let values: Vec<_> = arguments.iter().map(|it| self.force(&it.value)).collect();
        let by_name = arguments.iter().position(|it| ["match", "pattern"].contains(&it.name));
        let after_word = values.iter().position(|it| it.constant().is_some_and(|it| it.eq_ignore_ascii_case("match")));
        let in_options = |value: &Value<'p>| {
            let Value::Library(options) = value else { return None };
            let calls = options.calls.borrow();
            calls.iter().find(|it| ["match", "matches", "pattern"].contains(&it.name)).map(|it| it.argument(0))
        };
        let is_pattern = |value: &&Value<'p>| match &value.choices()[0] {
            Value::Text(pieces) => Piece::known_text(pieces).contains('*'),
            other => matches!(other, Value::Unknown(hole) if super::text::may_name_key(hole.name)),
        };
        let pattern = (by_name.or(after_word.map(|at| at + 1)).and_then(|at| values.get(at).cloned()))
            .or_else(|| self.option(&values, &["match", "pattern"]))
            .or_else(|| values.iter().find_map(in_options))
            .or_else(|| values.iter().find(is_pattern).cloned());
        self.listed(&pattern.unwrap_or(Value::text("*")))
    }
}
