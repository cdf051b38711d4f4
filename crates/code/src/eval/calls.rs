//! Runs functions, and decides which of the calls in them are made at once and which are put off.

use std::rc::Rc;

use super::machine::Machine;
use super::names::closure;
use super::statements::{held, reassign, set};
use super::text::{Hole, Origin, may_name_key};
use super::value::{Closure, Invocation, Passed, Scope, Thunk, Value};
use crate::file::FunctionRef;
use crate::ir::{CONSTRUCTOR, Call, DEFAULT_EXPORT, Expr};
use crate::layout;
use crate::redis;
use crate::word_list::WordList;

/// How many functions may be running, one inside another.
const MAX_NESTING: usize = 24;
/// The methods that change a collection or a string builder, which can't be put off.
static MUTATORS: WordList = WordList::new(
    "add addAll put putAll push append extend insert set update WriteString WriteByte push_str arg <new>",
);

/// The name under which a function is called.
pub fn called_as<'p>(function: FunctionRef<'p>) -> &'p str {
    match function.item.name {
        CONSTRUCTOR => function.item.owner,
        DEFAULT_EXPORT => layout::stem(function.file.path),
        name => name,
    }
}

impl<'p> Machine<'_, 'p> {
    /// Runs a function as if anything might call it.
    pub fn run_root(&mut self, function: FunctionRef<'p>) {
        let this = self.this_for(function.file, function.item.owner, function.is_static);
        let first = self.results.sightings.len();
        self.run_uncalled(&closure(function, this.clone()), None);
        self.run_leftover_closures();
        let needs_instance =
            self.results.sightings[first..].iter().any(|it| it.depends_on().contains(&Origin::Instance));
        if let Some(Value::Object(this)) = this.filter(|_| needs_instance) {
            let first = self.results.sightings.len();
            for (instance, site) in self.instances(this.class) {
                self.at(site, |machine| machine.run_uncalled(&closure(function, Some(instance)), None));
                self.run_leftover_closures();
            }
            self.results.sightings[first..].iter_mut().for_each(|sighting| sighting.is_of_instance = true);
        }
    }

    /// Runs the closures that nothing was seen to call, such as handlers.
    pub fn run_leftover_closures(&mut self) {
        while let Some(closure) = self.closures.pop() {
            if !closure.has_run.get() && (self.is_quiet || self.has_effects(closure.function)) {
                let trail = std::mem::replace(&mut self.trail, closure.trail.clone());
                self.run_uncalled(&closure, closure.function.name.is_empty().then_some(Origin::Elsewhere));
                self.trail = trail;
            }
        }
    }

    /// Runs a function on unknown arguments. They have this origin, or else count as its callers' to tell.
    pub fn run_uncalled(&mut self, closure: &Rc<Closure<'p>>, origin: Option<Origin<'p>>) -> Value<'p> {
        let function = closure.function;
        self.run_function(closure, false, |machine, scope| {
            for parameter in &function.item.parameters {
                let of_callers = Origin::Parameter { function, may_name_key: may_name_key(parameter.name) };
                let setting = [&parameter.annotations, &function.item.annotations].into_iter();
                let setting =
                    setting.filter_map(|it| machine.injected_setting(function.file, function.item.owner, it)).next();
                let hole = Hole { name: parameter.name, origin: origin.unwrap_or(of_callers), ..Hole::default() };
                set(
                    scope,
                    parameter.name,
                    held(setting.unwrap_or(hole.into()), parameter.name, parameter.type_name, false, scope),
                );
            }
        })
    }

    fn run_function(
        &mut self,
        closure: &Rc<Closure<'p>>,
        decides: bool,
        bind: impl FnOnce(&mut Self, &Rc<Scope<'p>>),
    ) -> Value<'p> {
        let (function, this) = (closure.function, closure.this.borrow().clone());
        let is_recursion =
            self.running.iter().filter(|&&running| running == function).count() > usize::from(self.is_quiet);
        let body =
            function.item.body.as_ref().filter(|_| !is_recursion && self.running.len() < MAX_NESTING && self.spend(4));
        let results = body.map_or(Vec::new(), |body| {
            closure.has_run.set(closure.has_run.get() || !self.is_quiet || !self.search.calls.is_empty());
            let scope = Scope {
                parent: closure.scope.clone(),
                decides,
                ..Scope::new(function.file, function.item.owner, this.clone())
            };
            let scope = self.enter(scope);
            this.into_iter()
                .filter(|_| !function.receiver.is_empty())
                .for_each(|this| set(&scope, function.item.receiver, this));
            self.running.push(function);
            bind(self, &scope);
            self.run(body, &scope);
            self.running.pop();
            scope.results.take()
        });
        let value = Thunk::Any(results).into();
        let (name, type_name) = (if function.is_closure { "" } else { function.item.name }, function.item.returns);
        Thunk::Held {
            value,
            name: if may_name_key(name) { "" } else { name },
            type_name,
            file: function.file,
            is_parameter: false,
        }
        .into()
    }

    /// Runs a function on these arguments.
    pub(super) fn invoke(&mut self, closure: &Rc<Closure<'p>>, arguments: &[Passed<'p>]) -> Value<'p> {
        let trail = closure
            .scope
            .as_ref()
            .filter(|_| closure.function.name.is_empty())
            .map(|_| std::mem::replace(&mut self.trail, closure.trail.clone()));
        let value = self.run_function(closure, true, |machine, scope| {
            let mut positional = arguments.iter().filter(|it| it.name.is_empty()).peekable();
            for parameter in &closure.function.item.parameters {
                let by_name = arguments.iter().find(|it| it.name == parameter.name);
                let value = if scope.file.slice(parameter.span).starts_with("**") {
                    let is_free = |it: &&Passed<'p>| {
                        !it.name.is_empty() && closure.function.parameters.iter().all(|own| own.name != it.name)
                    };
                    Value::map(
                        arguments.iter().filter(is_free).map(|it| (Value::text(it.name), it.value.clone())).collect(),
                    )
                } else if parameter.is_rest {
                    let rest = positional.by_ref().map(|it| held(it.value.clone(), parameter.name, "", true, scope));
                    Thunk::Flattened(rest.collect()).into()
                } else if let Some(argument) =
                    by_name.or_else(|| positional.next_if(|it| !it.is_spread)).or(positional.peek().copied())
                {
                    argument.value.clone()
                } else {
                    let absent = if closure.function.is_closure { Value::unknown() } else { Value::Null };
                    parameter.value.as_ref().map_or(absent, |default| machine.run(default, scope))
                };
                set(scope, parameter.name, held(value, parameter.name, parameter.type_name, true, scope));
            }
        });
        trail.into_iter().for_each(|trail| self.trail = trail);
        value
    }

    pub fn invoke_with(
        &mut self,
        function: FunctionRef<'p>,
        this: Option<Value<'p>>,
        arguments: Vec<Passed<'p>>,
    ) -> Value<'p> {
        self.invoke(&closure(function, this), &arguments)
    }

    /// Calls a value that should be a function.
    pub fn apply(&mut self, function: &Value<'p>, arguments: &[Value<'p>], like: &Invocation<'p>) -> Value<'p> {
        let arguments = arguments.iter().cloned().map(Passed::from).collect();
        self.perform(&Rc::new(Invocation { receiver: Some(function.clone()), name: "", arguments, ..like.clone() }))
    }

    /// Whether running the function may show a use of Redis, or fill a collection.
    fn has_effects(&self, function: FunctionRef<'p>) -> bool {
        function.calls.iter().any(|name| self.is_urgent(name))
            || (function.is_closure && function.calls.iter().any(|name| may_name_key(name)))
    }

    fn is_urgent(&self, name: &str) -> bool {
        let reaches_redis = || {
            redis::is_method(name)
                || self.wrappers.by_name.contains_key(name)
                || self.project.told.call(name).next().is_some()
        };
        MUTATORS.has(name) || self.search.calls.contains(&name) || (!self.is_quiet && reaches_redis())
    }

    pub(super) fn has_urgent_callback(&self, invocation: &Invocation<'p>) -> bool {
        invocation
            .arguments
            .iter()
            .any(|it| matches!(&it.value, Value::Function(closure) if self.has_effects(closure.function)))
    }

    /// Whether an argument is an empty list for keys, which the callee may fill.
    fn awaits_keys(&mut self, argument: &Expr<'p>, scope: &Scope<'p>) -> bool {
        let Expr::Name(name) = argument else { return false };
        let local = (name.ends_with("keys") || name.ends_with("Keys")).then(|| scope.get(name)).flatten();
        matches!(local.map(|local| self.force(&local)), Some(Value::List(items)) if items.borrow().is_empty())
    }

    /// Whether an argument is a command that is being built, which the callee may add to or send.
    pub(super) fn passes_command(&mut self, call: &Invocation<'p>) -> bool {
        let mut named = call.arguments.iter().filter(|it| call.scope.file.slice(it.span).ends_with("cmd"));
        named.any(|argument| match self.force(&argument.value) {
            Value::Library(built) => built.calls.borrow().first().is_some_and(|first| first.name == "cmd"),
            _ => false,
        })
    }

    /// A call in the code. It is made now if it may reach Redis or change a collection, and otherwise put off.
    pub(super) fn call(&mut self, call: &'p Call<'p>, scope: &Rc<Scope<'p>>) -> Value<'p> {
        let (receiver, name) = match &call.callee {
            Expr::Member(owner, name) => (Some(self.run(owner, scope)), *name),
            Expr::Name(name) => scope
                .get(name)
                .filter(|_| !scope.file.language.habits.has_implicit_this)
                .map_or((None, *name), |local| (Some(local), "")),
            callee => (Some(self.run(callee, scope)), ""),
        };
        let passed = |argument: &'p crate::ir::Argument<'p>| {
            let is_spread = matches!(argument.value, Expr::Spread(_));
            Passed { name: argument.name, value: self.run(&argument.value, scope), is_spread, span: argument.span }
        };
        let arguments = call.arguments.iter().map(passed).collect();
        let is_super = matches!(&call.callee, Expr::Member(owner, _) if matches!(**owner, Expr::Super));
        let invocation =
            Rc::new(Invocation { receiver, name, arguments, is_super, span: call.span, scope: scope.clone() });

        let is_callback = matches!(&invocation.receiver, Some(Value::Function(closure)) if self.has_effects(closure.function) || self.wrappers.functions.contains(&closure.function));
        let runs_script = !self.is_quiet && invocation.arguments.iter().any(|argument| argument.name == "keys");
        let holder = if let Expr::Member(owner, _) = &call.callee { Some(chain_start(owner)) } else { None };
        let is_on_helper = !self.is_quiet && holder.is_some_and(|holder| redis::is_helper(holder.last_name()));
        if is_callback
            || runs_script
            || is_on_helper
            || self.is_urgent(name)
            || self.has_urgent_callback(&invocation)
            || self.passes_command(&invocation)
        {
            let value = self.perform(&invocation);
            if self.search.constructed.is_some_and(|class| class.name == name) {
                self.offer_instance(&value, invocation.site());
            }
            // A string builder is held as its text so far.
            if let (Some(Expr::Name(holder)), Value::Text(_) | Value::Choice(_), true) =
                (holder, &value, MUTATORS.has(name))
            {
                reassign(scope, holder, value.clone());
            }
            return value;
        }
        if call.arguments.iter().any(|argument| self.awaits_keys(&argument.value, scope)) {
            return self.force(&Thunk::Call(invocation).into());
        }
        if name.strip_prefix("set").is_some_and(|rest| rest.starts_with(char::is_uppercase)) {
            match (holder, self.search.found.last_mut()) {
                (Some(Expr::Name(holder)), _) if scope.get(holder).is_some() => {
                    reassign(scope, holder, Thunk::After(invocation.clone()).into())
                }
                (Some(holder), Some((found, _))) if holder.last_name() == self.search.assigned => {
                    *found =
                        Thunk::After(Rc::new(Invocation { receiver: Some(found.clone()), ..(*invocation).clone() }))
                            .into();
                }
                _ => {}
            }
        }
        Thunk::Call(invocation).into()
    }
}

/// `builder` of `builder.append(a).append(b)`.
fn chain_start<'e, 'p>(expr: &'e Expr<'p>) -> &'e Expr<'p> {
    match expr {
        Expr::Call(call) => match &call.callee {
            Expr::Member(owner, name) if MUTATORS.has(name) || name.starts_with("set") => chain_start(owner),
            _ => expr,
        },
        _ => expr,
    }
}
