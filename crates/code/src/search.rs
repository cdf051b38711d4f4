//! Decides which functions to run, in rounds that spread outwards from the files that talk to Redis.
//!
//! The first round runs every function of those files. Each later round runs the callers of the wrappers that the
//! round before has found, until there are no new ones.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use heck::{ToLowerCamelCase, ToSnakeCase, ToUpperCamelCase};
use rayon::prelude::*;

use crate::eval::text::Origin;
use crate::eval::{Machine, Results, Wrappers, called_as};
use crate::file::{File, FunctionRef, InFile, Site};
use crate::ir::{DEFAULT_EXPORT, Span};
use crate::layout::{self, FileId};
use crate::project::Project;
use crate::redis::{may_be_used_in, mentions_redis};
use crate::spring::{aspects, cache, jetcache};

/// Through how many wrappers, one around another, a key is followed.
const MAX_ROUNDS: usize = 12;
/// A function that takes more steps than this is not followed into from its callers, each of which would pay for them.
const MAX_WRAPPER_STEPS: u64 = 30_000;
/// A name in no more files than this is looked for in all of them. A commoner one, such as `get`, needs a second sign.
const RARE: usize = 24;

/// Runs all that may reach Redis, and returns what each function showed, in order of place.
///
/// `is_of_interest` picks further files by their text.
pub fn run<'p>(project: &'p Project<'p>, is_of_interest: impl Fn(&str) -> bool + Sync) -> Vec<Results<'p>> {
    // A Django project often passes the framework's cache on through a module of its own.
    let has_caches = !project.words.mentioning("CACHES").is_empty();
    let may_use_cache = |file: &File<'p>| has_caches && file.language.name == "python" && file.text.contains("cache.");
    let is_first = |file: &&File<'p>| may_be_used_in(file.text) || is_of_interest(file.text) || may_use_cache(file);
    let first: Vec<_> = project.files.par_iter().filter(is_first).collect();
    // Left to whoever first needs each file, the threads would go through one list and wait for each other.
    first.par_iter().with_max_len(1).for_each(|file| _ = file.module());
    let told = project.told.calls.iter().flat_map(|call| project.words.mentioning(&call.method).iter().copied());
    let sharing: Vec<_> = first.par_iter().flat_map_iter(|file| users_of_clients(project, file)).collect();
    let mut wanted: BTreeMap<FileId, Vec<&str>> =
        first.iter().map(|file| file.id).chain(sharing).chain(told).map(|id| (id, Vec::new())).collect();

    let (mut wrappers, mut found) = (Wrappers::default(), HashMap::<FunctionRef<'p>, Results<'p>>::default());
    let annotated = in_parallel(project, &wrappers, &wanted, |machine, method| {
        cache::run(machine, method).into_iter().chain(jetcache::run(machine, method)).collect()
    });
    for _ in 0..MAX_ROUNDS {
        let results = in_parallel(project, &wrappers, &wanted, |machine, function| {
            vec![(
                function,
                machine.task(Site::new(function.file, function.span), |machine| machine.run_root(function)),
            )]
        });
        let origins = results
            .iter()
            .filter(|(_, it)| it.steps <= MAX_WRAPPER_STEPS)
            .flat_map(|(_, it)| &it.sightings)
            .flat_map(|sighting| sighting.depends_on());
        let functions =
            origins.filter_map(|it| if let Origin::Parameter { function, .. } = it { Some(function) } else { None });
        let new: Vec<_> = functions.filter(|&function| wrappers.functions.insert(function)).collect();
        found.extend(results);
        new.iter().for_each(|&wrapper| wrappers.by_name.entry(called_as(wrapper)).or_default().push(wrapper));
        wanted = callers_of(project, &new);
        if wanted.is_empty() {
            break;
        }
    }

    let mut found: Vec<_> = found.into_iter().collect();
    found.sort_by_key(|(function, _)| (function.file.id, function.span));
    let mut advised = Vec::new();
    for (advice, _) in found.iter().filter(|(_, results)| !results.sightings.is_empty()) {
        for name in aspects::advised_annotations(*advice) {
            let files = project.words.mentioning(name).iter().map(|&id| (id, Vec::new())).collect();
            advised.extend(in_parallel(project, &wrappers, &files, |machine, method| {
                Vec::from_iter(aspects::run(machine, *advice, name, method))
            }));
        }
    }
    found.into_iter().map(|(_, results)| results).chain(annotated).chain(advised).collect()
}

/// Does `work` on those functions of each file that call one of its names, or on all if it has none.
fn in_parallel<'p, T: Send>(
    project: &'p Project<'p>,
    wrappers: &Wrappers<'p>,
    files: &BTreeMap<FileId, Vec<&str>>,
    work: impl Fn(&mut Machine<'_, 'p>, FunctionRef<'p>) -> Vec<T> + Sync,
) -> Vec<T> {
    let of_file = |(&id, names): (&FileId, &Vec<&str>)| {
        let (file, mut machine) = (&project.files[id], Machine::new(project, wrappers, cache::call));
        let functions = file.module().functions.iter().filter(|function| !function.is_closure);
        let functions = functions
            .filter(|function| names.is_empty() || function.calls.iter().any(|name| names.binary_search(name).is_ok()));
        functions.flat_map(|item| work(&mut machine, InFile { file, item })).collect::<Vec<_>>()
    };
    files.par_iter().flat_map_iter(of_file).collect()
}

/// The files that may call these wrappers, each with the names to look for, in order.
fn callers_of<'p>(project: &'p Project<'p>, wrappers: &[FunctionRef<'p>]) -> BTreeMap<FileId, Vec<&'p str>> {
    let of_wrapper = |&wrapper: &FunctionRef<'p>| {
        let name = called_as(wrapper);
        users_of(project, wrapper.file, wrapper.item.owner, name).into_iter().map(move |id| (id, name))
    };
    let mut callers = BTreeMap::<_, Vec<_>>::new();
    for (id, name) in wrappers.par_iter().flat_map_iter(of_wrapper).collect::<Vec<_>>() {
        callers.entry(id).or_default().push(name);
    }
    callers.values_mut().for_each(|names| names.sort_unstable());
    callers
}

/// The files that may use a client that `file` holds under a name that doesn't say Redis.
fn users_of_clients<'p>(project: &'p Project<'p>, file: &'p File<'p>) -> Vec<FileId> {
    let says_redis = |span: Span| {
        mentions_redis(file.slice(span).lines().next().unwrap_or_default())
            || file.slice(span).contains("createClient(")
    };
    let variables =
        file.module().variables.iter().filter(|it| says_redis(it.span) && !file.slice(it.span).contains("private "));
    let is_getter = |name: &str| ["get", "Get", "create", "connect"].iter().any(|start| name.starts_with(start));
    let getters = file.module().functions.iter().filter(|it| match it.returns {
        "" => is_getter(it.name) && it.parameters.is_empty(),
        returns => mentions_redis(returns),
    });
    let has_default = file.module().named(DEFAULT_EXPORT).next().is_some()
        && file.module().variables.iter().any(|it| says_redis(it.span));
    let names = variables.map(|it| (it.owner, it.name)).chain(getters.map(|it| (it.owner, it.name)));
    let names = names.chain(has_default.then_some(("", layout::stem(file.path))));
    let names = names.filter(|(_, name)| {
        !mentions_redis(name) && name.contains(char::is_lowercase) || ["RDB", "DB", "R", "RC"].contains(name)
    });
    names.flat_map(|(owner, name)| users_of(project, file, owner, name)).collect()
}

/// The files that may use the member `name` of the class `owner`, or of the top of `file`.
fn users_of<'p>(project: &'p Project<'p>, file: &'p File<'p>, owner: &'p str, name: &str) -> Vec<FileId> {
    let words = &project.words;
    let candidates = project.akin(file, words.mentioning(name));
    if words.mentioning(name).len() <= RARE {
        return candidates.map(|file| file.id).chain([file.id]).collect();
    }
    let mut signs: HashSet<String> = [layout::stem(file.path)].into_iter().map(String::from).collect();
    let class = project.owner(file, owner);
    let related =
        class.into_iter().flat_map(|class| project.lineage(class).classes.iter().chain(project.descendants(class)));
    signs.extend(related.map(|class| class.name.to_owned()));
    let is_typed = file.language.habits.declares_only_types;
    if !is_typed {
        // An instance is commonly named after its class, its file or its folder, or after the last word of one.
        signs.insert(layout::file_name(layout::folder(file.path)).into());
        let names: Vec<_> = signs.iter().map(|sign| sign.to_snake_case()).collect();
        let names = names.iter().flat_map(|name| [&**name, name.rsplit('_').next().unwrap_or(name)]);
        signs.extend(names.flat_map(|name| [name.to_owned(), name.to_lower_camel_case(), name.to_upper_camel_case()]));
        let holders = project.akin(file, words.mentioning(owner)).take(RARE).chain([file]).flat_map(|file| {
            file.module().variables.iter().filter(move |it| !owner.is_empty() && file.slice(it.span).contains(owner))
        });
        signs.extend(holders.map(|variable| variable.name.to_owned()));
    }
    let is_near = |other: &File<'p>| {
        other.id == file.id || (!is_typed && !file.package.is_empty() && other.package == file.package)
    };
    candidates
        .filter(|other| is_near(other) || signs.iter().any(|sign| words.mentions(other.id, sign)))
        .map(|file| file.id)
        .collect()
}
