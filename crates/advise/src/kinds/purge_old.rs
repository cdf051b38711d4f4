//! `purge-old`: delete the keys that still have a retired or legacy name.

use keyward_core::units;
use keyward_schema::Standing;

use super::{Context, Proposal};
use crate::price::{Change, Edit};
use crate::report::Kind;

pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    context.each_family(|index, family| {
        let (name, cost, needs_consent) = match family.counted.standing {
            Standing::Retired => ("retired", "None, if nothing reads them any more.", false),
            Standing::Legacy if family.is_cache() => {
                ("legacy", "A miss for each that is still read by its old name.", false)
            }
            // Such keys are to be renamed, which frees next to nothing.
            Standing::Legacy if family.role.is_some_and(|role| role.is_precious()) => return None,
            Standing::Legacy => (
                "legacy",
                "They are gone. Unless their data also exists under the new name, rename them instead.",
                true,
            ),
            _ => return None,
        };
        let keys = units::counted(family.counted.keys, "key");
        let how = format!("Delete the {keys} under the {name} name {}.", family.counted.pattern);
        Some(Proposal {
            command: Some(context.commands.change("purge", &["--family", family.name()])),
            needs_consent,
            ..Proposal::new(Kind::PurgeOld, Some(index), Change::of(index, Edit::RemoveShare(1.0)), how, cost)
        })
    })
}
