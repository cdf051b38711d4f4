//! The application's own aspects, which build a key from an annotation and the method that it stands on.

use crate::eval::value::{Passed, Value};
use crate::eval::{Machine, Results};
use crate::file::{FunctionRef, InFile, Site};
use crate::ir::{Annotation, Expr, Variable};

const ADVICE: [&str; 6] = ["Around", "Before", "After", "AfterReturning", "AfterThrowing", "Pointcut"];

/// The expression that says where an advice applies.
fn pointcut<'p>(function: FunctionRef<'p>) -> Option<&'p str> {
    let advice = ADVICE.iter().find_map(|name| Annotation::find(&function.item.annotations, name))?;
    let element = advice.element(&["value", "pointcut"])?;
    Some(if let Expr::Text(text) = element { text } else { function.file.slice(advice.span) })
}

/// The names of the annotations that this function is an advice for.
pub fn advised_annotations<'p>(advice: FunctionRef<'p>) -> Vec<&'p str> {
    let Some(own) = pointcut(advice) else { return Vec::new() };
    let named = advice
        .file
        .module()
        .functions
        .iter()
        .filter(|it| !it.name.is_empty() && own.contains(&format!("{}(", it.name)));
    let pointcuts = named.filter_map(|item| pointcut(InFile { file: advice.file, item })).chain([own]);
    let names = pointcuts.flat_map(|text| text.split("@annotation(").skip(1)).filter_map(|rest| rest.split(')').next());
    // It is the annotation's whole name, or the parameter that receives it.
    let type_of =
        |name: &'p str| advice.item.parameters.iter().find(|it| it.name == name).map_or(name, |it| it.type_name);
    names.filter_map(|name| type_of(name.trim()).rsplit('.').next()).collect()
}

/// Runs an advice as it runs around `method`. `None` if that has no annotation of this name.
pub fn run<'p>(
    machine: &mut Machine<'_, 'p>,
    advice: FunctionRef<'p>,
    name: &'p str,
    method: FunctionRef<'p>,
) -> Option<Results<'p>> {
    let annotation = Annotation::find(&method.item.annotations, name)?;
    // Two modules may each have an annotation of this name, and an aspect for it.
    let [meant, advised] = [method, advice].map(|it| machine.project.resolve_type(it.file, name).ok());
    (advised.is_none() || meant == advised).then_some(())?;
    let argument = |parameter: &Variable<'p>| match parameter.type_name {
        type_name if type_name.ends_with("JoinPoint") => Value::Method(method),
        type_name if type_name.ends_with(name) => Value::Annotation(method.file, annotation),
        _ => Value::named(parameter.name),
    };
    let arguments = advice.item.parameters.iter().map(argument).map(Passed::from).collect();
    let site = Site::new(method.file, annotation.span);
    Some(machine.task(site, |machine| {
        let this = machine
            .project
            .owner(advice.file, advice.item.owner)
            .map(|class| machine.some_instance(class, Default::default()));
        machine.at(site, |machine| machine.invoke_with(advice, this, arguments));
        machine.run_leftover_closures();
    }))
}
