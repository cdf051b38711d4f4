//! Gives each use of Redis to the one call that is the application's own.
//!
//! A Redis call inside a wrapper is seen once for the wrapper itself, and once for each chain of callers. A caller
//! that adds nothing to the key or its TTL is dropped. A wrapper is dropped where its callers add something.

use foldhash::{HashMap, HashSet};

use crate::eval::text::Origin;
use crate::eval::{Expiry, Sighting};
use crate::ir::Span;
use crate::layout::FileId;
use crate::template::{HOLE, Template};

/// A sighting, with its key spelled out.
pub struct Candidate<'r, 'p> {
    pub sighting: &'r Sighting<'p>,
    pub pattern: Template,
    /// How many bytes of the pattern's shape the client adds.
    pub prefix_length: usize,
    /// The index of the function whose run showed it.
    pub function: usize,
    /// Whether some caller passes only run-time values, so that the pattern is all there is to say.
    pub is_confirmed: bool,
}

/// How a sighting relates to the others of the same Redis call.
#[derive(Clone, Copy, Default)]
struct Standing {
    /// It says only what a sighting further in says.
    is_redundant: bool,
    /// A caller says more.
    is_extended: bool,
    /// A caller says the same, so that is all there is to say for that caller.
    is_confirmed: bool,
}

/// Keeps those candidates that are at the application's own calls.
pub fn own_calls<'r, 'p>(candidates: Vec<Candidate<'r, 'p>>) -> Vec<Candidate<'r, 'p>> {
    let trails: Vec<Vec<_>> =
        candidates.iter().map(|it| it.sighting.trail.iter().map(|site| site.id()).collect()).collect();
    let mut by_trail = HashMap::<&[(FileId, Span)], Vec<usize>>::default();
    trails.iter().enumerate().for_each(|(index, trail)| by_trail.entry(trail).or_default().push(index));

    let at_site: HashSet<_> =
        candidates.iter().zip(&trails).map(|(it, trail)| (trail[0], &*it.pattern.shape)).collect();
    // A key made from another whole key, as a lock for a cache entry is, is one family for all of them.
    let is_derived = |outer: usize, inner: usize| {
        let start =
            candidates[inner].pattern.shape.strip_suffix(HOLE).filter(|_| candidates[inner].pattern.has_fixed_text());
        start
            .and_then(|start| candidates[outer].pattern.shape.strip_prefix(start))
            .is_some_and(|rest| rest.len() > HOLE.len_utf8() && at_site.contains(&(trails[outer][0], rest)))
    };

    let mut standings = vec![Standing::default(); candidates.len()];
    let (mut called, mut passed) = (HashSet::default(), HashSet::default());
    for (index, outer) in candidates.iter().enumerate() {
        let suffixes = (1..trails[index].len()).map(|start| &trails[index][start..]);
        let Some((suffix, inner)) = suffixes.filter_map(|suffix| Some((suffix, by_trail.get(suffix)?))).next() else {
            continue;
        };
        let same =
            inner.iter().copied().find(|&inner| adds_nothing(outer, &candidates[inner]) || is_derived(index, inner));
        standings[index].is_redundant = same.is_some();
        if outer.sighting.trail[0].file.is_test && !candidates[inner[0]].sighting.trail[0].file.is_test {
            continue;
        }
        match same {
            Some(inner) => standings[inner].is_confirmed = true,
            None => inner.iter().take(256).for_each(|&inner| standings[inner].is_extended = true),
        }
        passed.extend(same.is_none().then_some(suffix[0]));
        called.extend((!outer.sighting.is_of_instance).then_some(suffix));
    }

    let is_own = |index: usize, candidate: &Candidate<'_, '_>| {
        let (Standing { is_redundant, is_extended, is_confirmed }, origins) =
            (standings[index], candidate.sighting.depends_on());
        let is_open =
            !origins.is_empty() || !candidate.pattern.has_fixed_text() || candidate.pattern.shape.starts_with(HOLE);
        // A branch of a wrapper that none of its callers takes hides no key.
        let is_extended = is_extended
            || (!origins.is_empty() && !candidate.pattern.has_fixed_text() && passed.contains(&trails[index][0]));
        // An instance that still lacks its key is spoken for by the callers of its method.
        let awaits_callers = candidate.sighting.is_of_instance
            && origins.iter().any(|origin| matches!(origin, Origin::Parameter { .. }));
        let is_replaced = is_extended && is_open && !is_confirmed;
        !(is_redundant || is_replaced || (awaits_callers && called.contains(&trails[index][1..])))
    };
    let kept: Vec<_> = candidates.iter().enumerate().map(|(index, candidate)| is_own(index, candidate)).collect();
    let candidates = candidates
        .into_iter()
        .zip(standings)
        .map(|(it, Standing { is_confirmed, .. })| Candidate { is_confirmed, ..it });
    candidates.zip(kept).filter_map(|(candidate, is_kept)| is_kept.then_some(candidate)).collect()
}

fn adds_nothing(outer: &Candidate<'_, '_>, inner: &Candidate<'_, '_>) -> bool {
    let is_same_ttl = match (outer.sighting.expiry, inner.sighting.expiry) {
        (Expiry::Seconds(outer), Expiry::Seconds(inner)) => outer.value == inner.value,
        (Expiry::Computed(_), Expiry::Computed(_) | Expiry::Seconds(_)) | (Expiry::None, Expiry::None) => true,
        _ => false,
    };
    let lacks_start = inner.pattern.shape.starts_with(HOLE) && !inner.sighting.key_depends_on().is_empty();
    let is_whole = inner.pattern.has_fixed_text() && !lacks_start;
    inner.sighting.effect.is_keyless() || (is_same_ttl && is_whole && outer.pattern.shape == inner.pattern.shape)
}
