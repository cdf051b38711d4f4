//! Reads a project from start to end, and turns what the resolver saw into an [`Analysis`].

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use keyward_schema::FILE_NAME;
use rayon::prelude::*;

use crate::attribution::{Candidate, own_calls};
use crate::eval::text::{Origin, Piece};
use crate::eval::{Expiry, Results, Sighting};
use crate::families::{Families, Match};
use crate::file::{File, FunctionRef, Site};
use crate::folding::{fold_constants, fold_placeholders, settle_listed};
use crate::ir::Span;
use crate::languages::LUA;
use crate::project::Project;
use crate::redis::{Effect, may_be_used_in};
use crate::sources::{Sources, shown};
use crate::spelling::Speller;
use crate::spring::aspects::advised_annotations;
use crate::template::{HOLE, Template};
use crate::uses::*;
use crate::{layout, search};

/// The stack of each worker. The resolver recurses, within limits that this leaves ample room for.
const STACK_BYTES: usize = 256 << 20;

/// Finds every use of Redis in the files under `paths`.
///
/// If they lie in the current folder and that is the root of a project, all of that is read to follow their keys.
/// `families` has the schema's `[code]` table, and the keys that generated code builds.
pub fn analyse(paths: &[PathBuf], families: &Families<'_>) -> Analysis {
    let schema = families.schema;
    let work = || {
        let is_inside =
            |path: &PathBuf| path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let is_at_root = [".git", FILE_NAME].iter().any(|name| Path::new(name).exists());
        let is_part = is_at_root && paths.iter().all(|path| is_inside(path) && !shown(path).is_empty());
        let roots: Vec<_> = is_part.then(|| PathBuf::from(".")).into_iter().chain(paths.iter().cloned()).collect();
        let sources = Sources::read(&roots, &schema.code.exclude);
        let project = Project::new(&sources, &schema.code);
        let results = search::run(&project, |text| families.may_be_in(text));
        let asked_for = paths.iter().filter(|_| is_part).map(|path| shown(path)).collect();
        let mut analysis =
            Analysis { asked_for, is_excerpt: !roots.iter().any(|path| path.is_dir()), ..Analysis::default() };
        let files: Vec<_> = project.files.iter().filter(|file| analysis.is_asked_for(file.path)).collect();
        analysis.files = files.len() as u64;
        analysis.generated = sources.generated.iter().filter(|path| analysis.is_asked_for(path)).count() as u64;
        analysis.partly_read =
            files.iter().filter(|it| it.is_partial() && may_be_used_in(it.text)).map(|it| it.path.into()).collect();
        let failures = sources.failures.iter().filter(|(path, _)| path.is_empty() || analysis.is_asked_for(path));
        analysis.failures = failures.map(|(_, failure)| failure.clone()).collect();
        collect(&project, &results, families, analysis)
    };
    match rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build() {
        Ok(workers) => workers.install(work),
        Err(error) => {
            Analysis { failures: vec![format!("no thread could be started: {error}")], ..Analysis::default() }
        }
    }
}

fn collect<'p>(
    project: &'p Project<'p>,
    results: &[Results<'p>],
    families: &Families<'_>,
    mut analysis: Analysis,
) -> Analysis {
    let sightings =
        results.iter().enumerate().flat_map(|(function, it)| it.sightings.iter().map(move |it| (function, it)));
    let sightings: Vec<_> = sightings.filter(|(_, sighting)| !sighting.trail.is_empty()).collect();
    let mut speller = Speller::default();
    sightings.iter().filter(|(_, it)| !it.trail[0].file.is_test).for_each(|(_, sighting)| speller.learn(&sighting.key));
    let told: Option<Vec<_>> = project.told.prefix.as_deref().map(|prefix| vec![Piece::literal(prefix)]);
    let prefixes: Vec<_> = results.iter().flat_map(|it| &it.prefixes).filter(|(site, _)| !site.file.is_test).collect();
    let candidates = sightings.par_iter().map(|&(function, sighting)| {
        let file = sighting.trail[0].file;
        let akin = prefixes.iter().filter(|(site, _)| site.file.language.name == file.language.name);
        let nearest =
            akin.min_by_key(|(site, _)| layout::distance(file.path, site.file.path)).map(|(_, prefix)| prefix);
        let own = sighting.prefix.as_ref().filter(|own| told.is_none() || !Piece::leaves(own).is_empty());
        let prefix = own.or(told.as_ref()).or(nearest).map_or(&[][..], Vec::as_slice);
        let prefix_length = Piece::constant(prefix).map_or(0, |prefix| prefix.len());
        Candidate {
            sighting,
            pattern: speller.template(prefix, &sighting.key),
            prefix_length,
            function,
            is_confirmed: false,
        }
    });
    let mut candidates = own_calls(candidates.collect());
    fold_constants(&mut candidates);
    fold_placeholders(&mut candidates);
    let mut candidates = settle_listed(candidates);

    let paths: Vec<Arc<str>> = project.files.iter().map(|file| file.path.into()).collect();
    let place = |site: Site<'p>| Place { path: paths[site.file.id].clone(), region: region(site.file, site.span) };
    let in_use: HashSet<_> = candidates
        .iter()
        .filter(|it| it.sighting.trail.len() > 1)
        .flat_map(|it| &it.sighting.trail[1..])
        .map(|site| site.file.id)
        .collect();
    let is_filler = |it: &Candidate<'_, '_>| {
        Piece::holes(&it.sighting.key).first().is_some_and(|hole| hole.is_filler) && !it.pattern.has_fixed_text()
    };
    let filled: HashSet<_> =
        candidates.iter().filter(|it| !is_filler(it)).flat_map(|it| &it.sighting.trail).map(Site::id).collect();
    candidates.retain(|it| !is_filler(it) || !filled.contains(&it.sighting.trail[0].id()));
    let mut matcher = families.matcher();
    for Candidate { sighting, mut pattern, prefix_length, function, is_confirmed } in candidates {
        let (site, is_test) = (sighting.trail[0], sighting.trail[0].file.is_test);
        let first = Piece::holes(&sighting.key).first().copied();
        let built = first
            .filter(|_| !pattern.has_fixed_text())
            .and_then(|hole| families.built_by(hole.call, site.file.language.name));
        built.into_iter().for_each(|built| pattern = Template::of_pattern(built));
        let is_keyless = sighting.effect.is_keyless();
        let is_headless = pattern.shape.starts_with(HOLE) || (speller.is_bare_namespace(&pattern) && !is_confirmed);
        let lacks_start = is_headless
            && first.is_some_and(|hole| match hole.origin {
                Origin::Parameter { function, may_name_key } => {
                    may_name_key || !advised_annotations(function).is_empty()
                }
                _ => false,
            });
        let is_resolved = pattern.has_fixed_text() && !lacks_start;
        if !sighting.is_certain
            && (!is_resolved || built.is_some() || !matches!(matcher.find(&pattern, 0), Match::Route(_)))
        {
            continue;
        }
        if !is_keyless && !is_resolved {
            // A class of wrappers has many that nothing calls, and they hide no key.
            let is_unused = first.is_some_and(|hole| match hole.origin {
                Origin::Parameter { function, .. } => {
                    in_use.contains(&function.file.id) && has_no_caller(project, function)
                }
                _ => false,
            });
            analysis.unresolved.extend((!is_unused).then(|| Unresolved {
                place: place(site),
                why: why_unresolved(sighting),
                effect: sighting.effect,
                is_test,
            }));
            continue;
        }
        let ttl = match sighting.expiry {
            Expiry::None => Ttl::None,
            Expiry::Computed(_) => Ttl::Computed,
            Expiry::Seconds(amount) => {
                let [seconds, jitter] =
                    [amount.value, amount.jitter].map(|seconds| (seconds * 1000.0).round() / 1000.0);
                Ttl::Seconds { seconds, jitter }
            }
        };
        let (place, key) = (place(site), region(site.file, site.key));
        let usage = Use {
            pattern,
            prefix_length: if built.is_some() { 0 } else { prefix_length },
            value_type: Some(sighting.value_type).filter(|name| !name.is_empty()).map(String::from),
            effect: sighting.effect,
            ttl,
            role: sighting.role,
            command: sighting.command.into(),
            directives: directives(site.file, place.region, key),
            place,
            key,
            constant: constant_of(&sighting.key),
            is_built: built.is_some(),
            is_declarative: site.file.slice(site.span).starts_with('@') || site.file.language.name == LUA.name,
            is_test,
            language: site.file.language.name,
            function,
        };
        if is_keyless { &mut analysis.keyless } else { &mut analysis.uses }.push(usage);
    }
    analysis.unresolved.extend(results.iter().filter_map(|results| results.unfinished).map(|site| Unresolved {
        place: place(site),
        why: "this function and those that it calls take too many steps to follow to the end".into(),
        effect: Effect::Unknown,
        is_test: site.file.is_test,
    }));
    tidy(analysis)
}

/// Sorts, and leaves one entry for each thing that a call does.
fn tidy(mut analysis: Analysis) -> Analysis {
    // An object for a named key says nothing more once its methods are seen to be called.
    let is_definite = |usage: &&Use| usage.effect != Effect::Unknown;
    let definite: HashSet<_> =
        analysis.uses.iter().filter(is_definite).map(|it| (it.function, it.pattern.shape.clone())).collect();
    let is_object = |usage: &Use| usage.effect == Effect::Unknown && usage.value_type.is_some();
    analysis.uses.retain(|it| !is_object(it) || !definite.contains(&(it.function, it.pattern.shape.clone())));
    for uses in [&mut analysis.uses, &mut analysis.keyless] {
        fn identity(it: &Use) -> impl Ord {
            (&it.place, it.key, &it.pattern.shape, it.effect, &it.value_type)
        }
        uses.par_sort_by(|a, b| {
            identity(a).cmp(&identity(b)).then(b.ttl.partial_cmp(&a.ttl).unwrap_or(std::cmp::Ordering::Equal))
        });
        // A wrapper that sets a TTL only if it is given one counts as setting it.
        uses.dedup_by(|later, kept| {
            identity(later) == identity(kept) && (later.ttl == kept.ttl || !matches!(later.ttl, Ttl::Seconds { .. }))
        });
    }
    analysis.unresolved.sort_by(|a, b| (&a.place, !a.effect.may_create()).cmp(&(&b.place, !b.effect.may_create())));
    analysis.unresolved.dedup_by(|a, b| a.place == b.place);
    analysis
}

/// Whether a function of which no call was found really has none. Without types, a call is easily missed.
fn has_no_caller(project: &Project<'_>, function: FunctionRef<'_>) -> bool {
    match function.file.language.habits.declares_only_types {
        true => function.annotations.iter().all(|annotation| !annotation.name.ends_with("Mapping")),
        false => project.words.mentioning(function.name).len() <= 1,
    }
}

fn region(file: &File<'_>, span: Span) -> Region {
    let ((line, column), (end_line, end_column)) = (file.position(span.start), file.position(span.end));
    Region { line, column, end_line, end_column }
}

/// The lines at a call, and the comment above it, that say something to keyward.
fn directives(file: &File<'_>, call: Region, key: Region) -> Vec<String> {
    let above = Some(file.line(call.line - 1)).filter(|line| line.trim_start().starts_with(['#', '/', '*', '-']));
    let lines = above.into_iter().chain([call.line, key.line, call.end_line].map(|line| file.line(line)));
    lines.filter(|line| line.contains("keyward:")).map(String::from).collect()
}

/// The last constant that gives the key a word. Those before it are most often prefixes that many families share.
fn constant_of(key: &[Piece<'_>]) -> Option<Constant> {
    let is_word = |leaf: &&Piece<'_>| matches!(leaf, Piece::Literal(text, _) if text.contains(char::is_alphanumeric));
    let Piece::Literal(_, Some(constant)) = Piece::leaves(key).into_iter().rfind(is_word)? else { return None };
    Some(Constant { name: constant.name.into(), comment: constant.file.comment_on(constant.span).map(String::from) })
}

fn why_unresolved(sighting: &Sighting<'_>) -> String {
    let Some(hole) = Piece::holes(&sighting.key).first().copied() else { return "the key is empty or too long".into() };
    let name = if hole.name.is_empty() { "a value".into() } else { format!("`{}`", hole.name) };
    match hole.origin {
        _ if sighting.is_listed() => "the key is one that the server listed".into(),
        Origin::Parameter { function, .. } => format!(
            "the key is {name}, from a parameter of `{}`, and no call of that was found",
            crate::eval::called_as(function)
        ),
        Origin::Instance => format!("the key is {name}, which no constructor or subclass was seen to set"),
        Origin::Elsewhere | Origin::Scan => format!("the key is {name}, which is only known at run time"),
    }
}
