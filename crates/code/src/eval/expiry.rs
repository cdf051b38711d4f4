//! The TTL among a command's arguments, however its client spells that.

use super::machine::{Expiry, Machine};
use super::text::Origin;
use super::value::{Amount, Passed, Value};
use crate::file::File;
use crate::redis::{Time, plain};

/// The seconds in one unit of the option of this name, if it gives a TTL. 0 stands for a deadline.
fn unit_of(option: &str) -> Option<f64> {
    match &*plain(option) {
        "ex" | "ttl" | "time" | "timeout" | "seconds" | "exseconds" => Some(1.0),
        "expire" | "expires" | "expiration" | "expiry" | "withexpiration" | "withexpiry" => Some(1.0),
        "px" | "milliseconds" | "pxmilliseconds" | "timems" => Some(0.001),
        "exat" | "pxat" | "keepttl" | "expireat" => Some(0.0),
        _ => None,
    }
}

impl<'p> Machine<'_, 'p> {
    /// Each TTL that these arguments may give, where one of them is a choice among constants. Never empty.
    pub fn expiries(&mut self, time: Time, arguments: &[Passed<'p>], file: &'p File<'p>) -> Vec<Expiry<'p>> {
        let first = self.expiry(time, arguments, file);
        let mut all = vec![first];
        let start =
            if let (Time::From(index, _), Expiry::Seconds(_)) = (time, first) { index } else { arguments.len() };
        for index in start..arguments.len() {
            for choice in self.force(&arguments[index].value).choices().iter().skip(1).take(8) {
                let mut chosen = arguments.to_vec();
                chosen[index].value = choice.clone();
                all.extend(Some(self.expiry(time, &chosen, file)).filter(|it| matches!(it, Expiry::Seconds(_))));
            }
        }
        all
    }

    /// The TTL that these arguments give.
    pub fn expiry(&mut self, time: Time, arguments: &[Passed<'p>], file: &'p File<'p>) -> Expiry<'p> {
        let positional: Vec<_> = arguments.iter().filter(|it| it.name.is_empty()).map(|it| it.value.clone()).collect();
        let named = Value::map(
            arguments
                .iter()
                .filter(|it| !it.name.is_empty())
                .map(|it| (Value::text(it.name), it.value.clone()))
                .collect(),
        );
        let (values, unit) = match time {
            Time::None => return Expiry::None,
            Time::Always => return Expiry::Computed(Origin::Elsewhere),
            Time::From(index, unit) => (positional.get(index..), unit),
            Time::BesideValue(unit) => {
                let index = 1 + usize::from(file.language.habits.ttl_follows_value);
                (positional.get(index..=index), unit)
            }
        };
        let values: Vec<_> = values.unwrap_or_default().iter().cloned().chain([named]).collect();
        self.expiry_among(&values, unit, 0)
    }

    /// The first TTL among some values. A bare number counts in this unit.
    fn expiry_among(&mut self, values: &[Value<'p>], unit: f64, depth: usize) -> Expiry<'p> {
        let values: Vec<_> =
            values.iter().take(if depth > 3 { 0 } else { 12 }).map(|value| self.force(value)).collect();
        for (index, value) in values.iter().enumerate() {
            // A unit says nothing by itself, after a time of 0 or -1 that means "for ever".
            if index > 0
                && matches!((&values[index - 1], value), (Value::Number(_), Value::Duration(_) | Value::Unknown(_)))
            {
                break;
            }
            let all: Vec<_> = value
                .choices()
                .iter()
                .map(|choice| self.expiry_at(choice, &values[index + 1..], unit, depth))
                .collect();
            // A constant beside something unknown is the default of a setting.
            let is_open =
                |expiry: &&Expiry<'p>| matches!(expiry, Expiry::Computed(origin) if *origin != Origin::Elsewhere);
            let constant = all.iter().find(|expiry| matches!(expiry, Expiry::Seconds(_)));
            if let Some(expiry) = all.iter().find(is_open).or(constant).or(all.iter().find(|it| **it != Expiry::None)) {
                return *expiry;
            }
        }
        Expiry::None
    }

    fn expiry_at(&mut self, value: &Value<'p>, rest: &[Value<'p>], unit: f64, depth: usize) -> Expiry<'p> {
        let seconds = |amount: Amount<'p>| match amount.value + amount.jitter > 0.0 {
            true => Expiry::Seconds(amount),
            false => Expiry::None,
        };
        let option = |machine: &mut Self, name: &str, values: &[Value<'p>]| match unit_of(name) {
            Some(0.0) if values.first().is_none_or(|it| machine.truth(it) != Some(false)) => {
                Expiry::Computed(Origin::Elsewhere)
            }
            Some(0.0) | None => Expiry::None,
            Some(own) => machine.expiry_among(values, if name == "ttl" { unit } else { own }, depth + 1),
        };
        let first = |mut all: Vec<Expiry<'p>>| all.drain(..).find(|it| *it != Expiry::None).unwrap_or(Expiry::None);
        match (value, rest.first()) {
            (Value::Number(amount), Some(Value::Duration(unit))) => seconds(amount.times(unit.value)),
            (Value::Number(amount), Some(Value::Unknown(unit)))
                if amount.value > 0.0 && unit.name.to_lowercase().contains("unit") =>
            {
                Expiry::Computed(unit.origin)
            }
            (Value::Number(amount), _) => seconds(amount.times(unit)),
            (Value::Duration(amount), _) => seconds(*amount),
            (Value::Text(_), _) => match value.constant().map(|text| (text.parse(), text)) {
                Some((Ok(number), _)) => self.expiry_at(&Value::number(number), rest, unit, depth),
                Some((_, text)) => option(self, &text, rest.get(..1).unwrap_or_default()),
                None => Expiry::Computed(value.hole().origin),
            },
            (Value::List(items), _) => {
                let items = items.borrow().clone();
                self.expiry_among(&items, unit, depth + 1)
            }
            (Value::Map(entries), _) => {
                let entries = entries.borrow().clone();
                // node-redis writes `{ type: "EX", value: 60 }`.
                let typed = ["type", "value"]
                    .map(|name| self.option(std::slice::from_ref(value), &[name]).unwrap_or(Value::Null));
                let mut all = vec![option(self, &typed[0].constant().unwrap_or_default(), &typed[1..])];
                all.extend(
                    entries
                        .iter()
                        .filter_map(|(key, value)| Some(option(self, &key.constant()?, std::slice::from_ref(value)))),
                );
                first(all)
            }
            (Value::Library(library), _)
                if ["Params", "Args", "Option", "Expir", "redsync"].iter().any(|it| library.path.contains(it)) =>
            {
                let calls = library.calls.borrow().clone();
                let mut given = |call: &std::rc::Rc<super::value::Invocation<'p>>| {
                    let values: Vec<_> = call.positional().cloned().collect();
                    option(self, if ["from", ""].contains(&call.name) { "ex" } else { call.name }, &values)
                };
                first(calls.iter().map(&mut given).collect())
            }
            (Value::Unknown(hole), _) if ["cb", "callback", "done"].contains(&hole.name) => Expiry::None,
            (Value::Null | Value::Bool(_) | Value::Function(_), _) => Expiry::None,
            _ => Expiry::Computed(value.hole().origin),
        }
    }
}
