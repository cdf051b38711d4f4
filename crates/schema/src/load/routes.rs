//! Puts every pattern in order of precedence, and reports the ties.

use bstr::ByteSlice;

use super::Loader;
use super::family::MAX_FAMILIES;
use crate::{Family, Form, Pattern, Route, Span, rank};

impl Loader {
    pub(super) fn order_routes(&mut self) {
        let (mut current, mut old) = (Vec::new(), Vec::new());
        for (index, family) in self.schema.families.iter().enumerate() {
            let route = |form| Route { family: index, form };
            current.push(route(Form::Current));
            old.extend((0..family.was.len()).map(Form::Was).map(route));
            old.extend((0..family.retired.len()).map(Form::Retired).map(route));
        }
        if let Some(&extra) = current.get(MAX_FAMILIES).or(old.get(MAX_FAMILIES)) {
            self.error(
                &self.place_of(extra).1,
                "the schema has more than the limit of 10,000 families, or of 10,000 old names",
            );
            return;
        }
        let is_fallback = |route: &Route| self.fallback_families.contains(&self.schema.families[route.family].name);
        let (fallbacks, current): (Vec<_>, Vec<_>) = current.into_iter().partition(is_fallback);
        // Any `pattern` beats every old name.
        self.schema.routes = [self.ordered(&current), self.ordered(&fallbacks), self.ordered(&old)].concat();
        for route in old {
            let (family, span) = self.place_of(route);
            if shape(self.schema.pattern_of(&route)).eq(shape(&family.pattern)) {
                self.warning(&span, "this old name is the same as the pattern, so it matches nothing");
            }
        }
    }

    fn ordered(&mut self, routes: &[Route]) -> Vec<Route> {
        let patterns: Vec<_> = routes.iter().map(|route| self.schema.pattern_of(route)).collect();
        let ranking = rank(&patterns, self.schema.naming.separator);
        let mut order = ranking.order;
        for tie in ranking.ties {
            let (first, first_span) = self.place_of(routes[tie.first]);
            let (second, second_span) = self.place_of(routes[tie.second]);
            // The user's own families are read first, and a preset gives way to them.
            if second.preset.is_some() {
                let [winner, loser] =
                    [tie.first, tie.second].map(|i| order.iter().position(|&at| at == i).unwrap_or(0));
                if loser < winner {
                    order[loser..=winner].rotate_left(1);
                }
                continue;
            }
            let message =
                format!("`{}` and `{}` both claim the key `{}`", first.name, second.name, tie.key.escape_bytes());
            self.error(&second_span, message)
                .related(first_span, "neither this nor the other is more specific")
                .help("add a literal to one of them, or narrow a kind");
        }
        order.into_iter().map(|index| routes[index]).collect()
    }

    fn place_of(&self, route: Route) -> (&Family, Span) {
        let family = &self.schema.families[route.family];
        (family, family.old_name(route.form).map_or(&family.span, |old| &old.span).clone())
    }
}

/// The pattern without its parameters' names.
fn shape(pattern: &Pattern) -> impl Iterator<Item = (bool, &[u8])> {
    pattern.parts().iter().map(|part| match part {
        crate::Part::Literal(bytes) => (true, &bytes[..]),
        crate::Part::Param(param) => (false, param.kind.name().as_bytes()),
    })
}
