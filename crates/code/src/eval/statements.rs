//! Runs expressions and statements: branches, loops, variables and assignments.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::machine::Machine;
use super::text::{Hole, Kind};
use super::value::{Closure, Scope, Thunk, Value};
use crate::file::{InFile, Site};
use crate::ir::{Each, Expr, Over, Record, Span};

/// How many variables of one function are remembered. It keeps a branch, which copies them, cheap.
const MAX_VARIABLES: usize = 256;

impl<'p> Machine<'_, 'p> {
    /// Runs `expr`. Its value may be lazy.
    pub fn run(&mut self, expr: &'p Expr<'p>, scope: &Rc<Scope<'p>>) -> Value<'p> {
        if !self.spend(1) {
            return Value::Null;
        }
        match expr {
            Expr::Unknown => Value::unknown(),
            Expr::Null => Value::Null,
            Expr::Bool(truth) => Value::Bool(*truth),
            Expr::Number(number) => Value::number(*number),
            Expr::Text(text) => Value::text(&**text),
            Expr::Name(name) => scope.get(name).unwrap_or_else(|| Thunk::Name(name, scope.clone()).into()),
            Expr::This | Expr::Super => scope.this.clone().unwrap_or_else(Value::unknown),
            Expr::Template(parts) => Thunk::Template(self.run_all(parts, scope)).into(),
            Expr::List(items) if items.iter().any(|item| matches!(item, Expr::Spread(_))) => {
                Thunk::Flattened(self.run_all(items, scope)).into()
            }
            Expr::List(items) => Value::list(self.run_all(items, scope)),
            Expr::Spread(items) => self.run(items, scope),
            Expr::Record(record) => self.record(record, scope),
            Expr::Member(owner, name) => Thunk::Member(self.run(owner, scope), name, scope.file).into(),
            Expr::Index(parts) => {
                Thunk::Index(self.run(&parts[0], scope), self.run(&parts[1], scope), scope.file).into()
            }
            Expr::Call(call) => self.call(call, scope),
            Expr::Binary(operator, sides) => {
                Thunk::Binary(*operator, self.run(&sides[0], scope), self.run(&sides[1], scope)).into()
            }
            Expr::Not(operand) => Thunk::Not(self.run(operand, scope)).into(),
            Expr::Cast(value, type_name) => match self.run(value, scope) {
                callback @ Value::Function(_) => callback,
                value => Thunk::Held { value, name: "", type_name, file: scope.file, is_parameter: false }.into(),
            },
            Expr::Closure(index) => self.closure(*index, scope),
            Expr::Block(items) => {
                let live = items.iter().take_while(|_| !scope.is_done.get());
                live.fold(Value::Null, |_, item| self.run(item, scope))
            }
            Expr::If(parts) => self.branch(parts, scope),
            Expr::Try(parts) => {
                let value = self.run(&parts[0], scope);
                // What a handler returns or assigns is a fallback for failures, and no part of a key.
                let (is_done, results) = (scope.is_done.replace(false), scope.results.borrow().len());
                let variables = scope.variables.borrow().clone();
                self.run(&parts[1], scope);
                scope.results.borrow_mut().truncate(results);
                scope.variables.replace(variables);
                scope.is_done.set(false);
                self.run(&parts[2], scope);
                scope.is_done.set(is_done);
                value
            }
            Expr::Each(each) => self.each(each, scope),
            Expr::Declare(sides, type_name) => {
                let value = self.run(&sides[1], scope);
                self.bind(&sides[0], value, type_name, false, scope)
            }
            Expr::Assign(sides) => {
                let value = self.run(&sides[1], scope);
                self.assign(&sides[0], value, scope)
            }
            Expr::Return(value) => {
                let value = self.run(value, scope);
                if !scope.is_done.replace(true) {
                    scope.results.borrow_mut().push(value);
                }
                Value::Null
            }
            Expr::Throw => {
                scope.is_done.set(true);
                Value::Null
            }
            Expr::Initialize(index) => {
                let item = &scope.file.module().variables[*index];
                if let Some(value) = item.value.as_ref().filter(|it| !matches!(it, Expr::Text(_) | Expr::Number(_))) {
                    let this = self.this_for(scope.file, item.owner, item.is_static);
                    let scope = self.enter(Scope { decides: false, ..Scope::new(scope.file, item.owner, this) });
                    self.run(value, &scope);
                }
                Value::Null
            }
        }
    }

    /// Runs `expr` for its value, and works that out.
    pub fn compute(&mut self, expr: &'p Expr<'p>, scope: &Rc<Scope<'p>>) -> Value<'p> {
        let value = self.quietly(|machine| machine.run(expr, scope));
        self.force(&value)
    }

    fn run_all(&mut self, exprs: &'p [Expr<'p>], scope: &Rc<Scope<'p>>) -> Vec<Value<'p>> {
        exprs.iter().map(|expr| self.run(expr, scope)).collect()
    }

    fn closure(&mut self, index: usize, scope: &Rc<Scope<'p>>) -> Value<'p> {
        let closure = Rc::new(Closure {
            function: InFile { file: scope.file, item: &scope.file.module().functions[index] },
            this: RefCell::new(scope.this.clone()),
            scope: Some(scope.clone()),
            trail: self.trail.clone(),
            has_run: Cell::new(false),
        });
        if !self.is_quiet || self.search.calls.iter().any(|name| closure.function.calls(name)) {
            self.closures.push(closure.clone());
        }
        Value::Function(closure)
    }

    fn record(&mut self, record: &'p Record<'p>, scope: &Rc<Scope<'p>>) -> Value<'p> {
        let entries: Vec<_> =
            record.entries.iter().map(|(key, value)| (self.run(key, scope), self.run(value, scope))).collect();
        let site = Site::new(scope.file, record.span);
        if !record.type_name.is_empty() {
            let value = Thunk::Struct(scope.file, record.type_name, entries).into();
            if self.search.constructed.is_some_and(|class| record.type_name.contains(class.name)) {
                self.offer_instance(&value, site);
            }
            return value;
        }
        let map = Value::map(entries.clone());
        for (_, value) in entries {
            // A method of an object literal has that object as `this`.
            if let Value::Function(method) = value
                && !scope.file.slice(method.function.span).lines().next().is_some_and(|head| head.contains("=>"))
            {
                method.this.replace(Some(map.clone()));
            }
        }
        let has = |name: &str| record.entries.iter().any(|(key, _)| matches!(key, Expr::Text(text) if text == name));
        if !self.is_quiet && has("keyPrefix") && (has("host") || has("url")) {
            self.note_client_options(std::slice::from_ref(&map), site);
        }
        map
    }

    fn branch(&mut self, [condition, then, otherwise]: &'p [Expr<'p>; 3], scope: &Rc<Scope<'p>>) -> Value<'p> {
        let test = self.run(condition, scope);
        // A setting that turns Redis off by default must not hide its uses, so only the caller's values skip any.
        // A check that throws is there to be passed.
        let may_decide = scope.decides && (self.is_quiet || (reads_local(condition, scope) && !throws(then)));
        match may_decide.then(|| self.glance(&test)).and_then(|test| self.truth(&test)) {
            Some(truth) => self.run(if truth { then } else { otherwise }, scope),
            None => {
                self.either(test, scope, |machine| machine.run(then, scope), |machine| machine.run(otherwise, scope))
            }
        }
    }

    /// Runs both ways from the same state, and leaves each variable as what it is after one or the other.
    fn either(
        &mut self,
        test: Value<'p>,
        scope: &Rc<Scope<'p>>,
        then: impl FnOnce(&mut Self) -> Value<'p>,
        otherwise: impl FnOnce(&mut Self) -> Value<'p>,
    ) -> Value<'p> {
        let before = scope.variables.borrow().clone();
        self.spend(before.len() / 16);
        let first = then(self);
        let (first_is_done, after_first) = (scope.is_done.replace(false), scope.variables.replace(before));
        let second = otherwise(self);
        match (first_is_done, scope.is_done.get()) {
            (true, _) => return second,
            (false, true) => {
                scope.is_done.set(false);
                scope.variables.replace(after_first);
                return first;
            }
            (false, false) => {}
        }
        let mut variables = scope.variables.borrow_mut();
        for (index, (name, value)) in after_first.into_iter().enumerate() {
            let at = if variables.get(index).is_some_and(|it| it.0 == name) {
                Some(index)
            } else {
                variables.iter().position(|it| it.0 == name)
            };
            match at.map(|at| &mut variables[at].1) {
                Some(other) if other.is_same(&value) => {}
                Some(other) => *other = Thunk::Branch(test.clone(), value, other.clone()).into(),
                None => variables.push((name, value)),
            }
        }
        Thunk::Branch(test, first, second).into()
    }

    fn each(&mut self, each: &'p Each<'p>, scope: &Rc<Scope<'p>>) -> Value<'p> {
        let collection = self.run(&each.collection, scope);
        let counter = || Value::from(Hole { kind: Some(Kind::Int), ..Hole::default() });
        let (rounds, is_exact) = match each.over {
            // Where the function has no caller, knowing the number of rounds tells nothing.
            Over::Keys if !scope.decides && !scope.file.language.habits.has_structural_types => {
                (vec![counter()], false)
            }
            over => {
                let may_hold_keys = scope.decides || super::text::may_name_key(each.collection.last_name());
                let collection = if may_hold_keys { collection } else { self.glance(&collection) };
                self.rounds(&collection, over, scope.file.language.habits.first_index)
            }
        };
        let mut values = Vec::new();
        for item in rounds {
            let mut round = |machine: &mut Self| {
                machine.bind(&each.target, item.clone(), each.type_name, each.over != Over::Keys, scope);
                values.push(machine.run(&each.body, scope));
                Value::Null
            };
            if is_exact {
                round(self);
                scope.is_done.set(false);
            } else {
                self.either(Value::unknown(), scope, round, |_| Value::Null);
            }
        }
        Value::list(values)
    }

    /// Gives `value` to a new variable, or takes it apart among several.
    fn bind(
        &mut self,
        target: &'p Expr<'p>,
        value: Value<'p>,
        type_name: &'p str,
        is_parameter: bool,
        scope: &Rc<Scope<'p>>,
    ) -> Value<'p> {
        let part = |machine: &mut Self, index, target| {
            machine.bind(target, Thunk::Index(value.clone(), index, scope.file).into(), "", is_parameter, scope);
        };
        match target {
            Expr::Name(name) => {
                if self.search.assigned == *name
                    && self.running.last().is_some_and(|it| it.file.slice(it.span).contains("global "))
                {
                    self.offer_assigned(name, &value, scope);
                }
                let value = held(value, name, type_name, is_parameter, scope);
                set(scope, name, value.clone());
                return value;
            }
            Expr::List(targets) => {
                let indexes = (scope.file.language.habits.first_index..).map(|index| Value::number(index as f64));
                indexes.zip(targets).for_each(|(index, target)| part(self, index, target));
            }
            Expr::Record(record) => {
                for (key, target) in &record.entries {
                    let key = self.run(key, scope);
                    part(self, key, target);
                }
            }
            _ => return self.assign(target, value, scope),
        }
        value
    }

    fn assign(&mut self, target: &'p Expr<'p>, value: Value<'p>, scope: &Rc<Scope<'p>>) -> Value<'p> {
        match target {
            Expr::Name(name) if scope.get(name).is_some() => {
                reassign(scope, name, held(value.clone(), name, "", false, scope))
            }
            Expr::Name(name) => {
                self.offer_assigned(name, &value, scope);
                if let Some(Value::Object(this)) =
                    scope.this.as_ref().filter(|_| scope.file.language.habits.has_implicit_this)
                {
                    self.set_field(this, name, value.clone());
                }
            }
            Expr::Member(owner, name) => {
                let owner = self.run(owner, scope);
                self.offer_assigned(name, &value, scope);
                // Finding out what the owner is may mean parsing, so it is done only for fields that can matter.
                let may_matter = super::text::may_name_key(name) || super::text::may_name_time(name);
                match if may_matter { self.glance(&owner) } else { owner } {
                    Value::Object(object) => self.set_field(&object, name, value.clone()),
                    Value::Map(entries) => entries.borrow_mut().push((Value::text(*name), value.clone())),
                    _ => {}
                }
            }
            Expr::Index(parts) => {
                let (collection, key) = (self.run(&parts[0], scope), self.run(&parts[1], scope));
                match self.glance(&collection) {
                    Value::Map(entries) => entries.borrow_mut().push((key, value.clone())),
                    Value::List(items) => items.borrow_mut().push(value.clone()),
                    _ => {}
                }
            }
            Expr::List(_) | Expr::Record(_) => return self.bind(target, value, "", false, scope),
            _ => {}
        }
        value
    }

    fn offer_assigned(&mut self, name: &str, value: &Value<'p>, scope: &Scope<'p>) {
        if self.search.assigned == name {
            self.search.found.push((value.clone(), Site::new(scope.file, Span::default())));
        }
    }
}

/// `value` as a variable of this name and type holds it.
pub fn held<'p>(
    value: Value<'p>,
    name: &'p str,
    type_name: &'p str,
    is_parameter: bool,
    scope: &Scope<'p>,
) -> Value<'p> {
    match value {
        Value::Function(_) | Value::Object(_) | Value::Null | Value::Bool(_) | Value::List(_) | Value::Map(_) => value,
        value => Thunk::Held { value, name, type_name, file: scope.file, is_parameter }.into(),
    }
}

/// Declares a variable in this very scope.
pub fn set<'p>(scope: &Scope<'p>, name: &'p str, value: Value<'p>) {
    let mut variables = scope.variables.borrow_mut();
    match variables.iter().position(|(known, _)| *known == name) {
        Some(at) => variables[at].1 = value,
        None if variables.len() >= MAX_VARIABLES => variables[MAX_VARIABLES - 1] = (name, value),
        None => variables.push((name, value)),
    }
}

/// Changes a variable in the scope that declares it.
pub fn reassign<'p>(scope: &Scope<'p>, name: &'p str, value: Value<'p>) {
    if let Some(owner) = scope.chain().find(|scope| scope.variables.borrow().iter().any(|(known, _)| *known == name)) {
        set(owner, name, value);
    }
}

fn reads_local(expr: &Expr<'_>, scope: &Scope<'_>) -> bool {
    match expr {
        Expr::Name(name) => scope.get(name).is_some(),
        Expr::Member(inner, _) | Expr::Not(inner) => reads_local(inner, scope),
        Expr::Binary(_, sides) | Expr::Index(sides) => sides.iter().any(|side| reads_local(side, scope)),
        Expr::Call(call) => {
            reads_local(&call.callee, scope) || call.arguments.iter().any(|it| reads_local(&it.value, scope))
        }
        _ => false,
    }
}

fn throws(branch: &Expr<'_>) -> bool {
    match branch {
        Expr::Block(statements) => statements.last().is_some_and(throws),
        other => matches!(other, Expr::Throw),
    }
}
