//! A plan or its result, for a terminal.

use keyward_change::Report;
use keyward_change::report::{Example, Group, Reason, Span, Verb};
use keyward_core::text::safe;
use keyward_core::{Level, units};

use super::{BOLD, Column, DIM, PLAIN, Page, Table, style_of, styled};

const SHOWN_EXAMPLES: usize = 5;

/// `undo` is the command that takes the change back.
pub fn change(report: &Report, undo: Option<&str>, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let env = report.env.as_ref().map(|env| format!(" (env {env})")).unwrap_or_default();
    let mode = if report.applied { "" } else { "Plan: " };
    page.line(0, &styled(BOLD, &format!("{mode}{} on {}{env}", report.command, report.address)));
    if !report.changes.is_empty() {
        page.blank();
        page.table(&changes(report));
        page.blank();
        details(report).for_each(|line| page.paragraph(&safe(&line)));
    }
    for group in &report.left {
        page.blank();
        left(&mut page, group, report.command);
    }
    page.blank();
    report.notes.iter().for_each(|note| page.paragraph(&safe(note)));
    page.paragraph(&styled(BOLD, &summary(report)));
    match (&report.journal, report.complete) {
        _ if !report.applied && report.totals.changed > 0 => {
            page.paragraph("Nothing has been changed. Add --apply to do it.")
        }
        (Some(_), false) if report.applied && report.command == "undo" => page.paragraph("Run it again to finish."),
        (Some(journal), false) if report.applied => {
            page.paragraph(&safe(&format!("To finish, run the same command with --journal {journal}")));
        }
        (Some(journal), true) if report.command != "undo" => page.paragraph(&safe(&format!("Journal: {journal}"))),
        _ => {}
    }
    if let Some(undo) = undo.filter(|_| report.totals.changed > 0 || !report.complete) {
        page.paragraph("To take it back, add --apply to:");
        page.command(1, undo);
    }
    page.finish()
}

fn summary(report: &Report) -> String {
    let totals = &report.totals;
    let memory = totals.memory.filter(|&bytes| bytes > 0).map(|bytes| format!(" ({})", units::size(bytes)));
    let keys = units::counted(totals.changed, "key") + &memory.unwrap_or_default();
    let skipped =
        if totals.skipped > 0 { format!("; {} skipped", units::count(totals.skipped)) } else { String::new() };
    match (report.applied, report.complete) {
        (_, true) if totals.changed + totals.skipped == 0 => "Nothing to change.".into(),
        (false, _) => format!("{keys} to change{skipped}."),
        (true, true) => format!("Changed {keys}{skipped}."),
        (true, false) => format!("Stopped after changing {keys}{skipped}."),
    }
}

fn changes(report: &Report) -> Table {
    let mut table = Table::new([
        Column::text("Change"),
        Column::text("Family"),
        Column::text("Owner").optional(2),
        Column::number("Keys"),
        Column::number("Memory").optional(1),
        Column::text("Examples"),
    ]);
    for group in &report.changes {
        let first = [
            verb(group.what).into(),
            group.family.clone().unwrap_or("(undeclared)".into()),
            group.owner.clone().unwrap_or_default(),
            units::count(group.keys),
            group.memory.map(units::size).unwrap_or_default(),
        ];
        let rows = [first].into_iter().chain(std::iter::repeat_with(Default::default));
        let mut examples: Vec<_> = group.examples.iter().map(example).collect();
        examples.dedup();
        for (cells, example) in rows.zip(examples) {
            table.row(cells.map(|cell| (cell, PLAIN)).into_iter().chain([(example, DIM)]));
        }
    }
    table
}

/// What the table can't show: where the keys are, how their TTLs change, and what goes into the journal.
fn details(report: &Report) -> impl Iterator<Item = String> {
    let databases = report.databases.iter().map(|(db, &keys)| format!("db {db} ({})", units::counted(keys, "key")));
    let place = format!("In {}.", databases.collect::<Vec<_>>().join(", "));
    let ttls = report.changes.iter().filter_map(|group| {
        let (change, family) = (group.time_left.as_ref()?, group.family.as_deref()?);
        let (before, after, policy) = (span(change.before), span(change.after), change.policy.as_deref()?);
        Some(format!("{family}, {}: from {before} to {after}. The policy is {policy}.", verb(group.what)))
    });
    let saved = report.totals.values_to_save.map(|keys| {
        format!(
            "The values of {} will be written to the journal, so that undo can bring them back.",
            units::counted(keys, "key")
        )
    });
    let unsaved = report.totals.too_large_to_save.map(|keys| {
        format!(
            "Too large to save: {}. Undo can put their TTLs back, but can't revive them once they have expired.",
            units::counted(keys, "key")
        )
    });
    [place].into_iter().chain(ttls).chain(saved).chain(unsaved)
}

fn span(span: Option<Span>) -> String {
    match span.map(|span| [span.min_ms, span.max_ms].map(units::rough_duration)) {
        None => "no TTL".into(),
        Some([min, max]) if min == max => min,
        Some([min, max]) => format!("{min}–{max}"),
    }
}

fn example(example: &Example) -> String {
    let shows_db = example.db != 0 || example.to_db.is_some_and(|db| db != 0);
    let place = |name: &str, db: u32| if shows_db { format!("{name} (db {db})") } else { name.into() };
    match example.to.as_deref().zip(example.to_db) {
        Some((to, db)) => format!("{} → {}", place(&example.key, example.db), place(to, db)),
        None => place(&example.key, example.db),
    }
}

fn left(page: &mut Page, group: &Group<Reason>, command: &str) {
    let (label, level) = if group.what.is_skip() { ("skipped", Level::Warning) } else { ("left", Level::Note) };
    let family = group.family.as_ref().map(|family| format!(" of {family}")).unwrap_or_default();
    let owner = group.owner.as_ref().map(|owner| format!(" ({owner})")).unwrap_or_default();
    let line = format!("{}{family}{owner}: {}", units::counted(group.keys, "key"), reason(group, command));
    page.line(0, &format!("{}: {}", styled(style_of(level), label), safe(&line)));
    group.examples.iter().take(SHOWN_EXAMPLES).for_each(|shown| page.line(4, &styled(DIM, &example(shown))));
}

fn verb(verb: Verb) -> &'static str {
    match verb {
        Verb::Delete => "delete",
        Verb::Rename => "rename",
        Verb::AddTtl => "add TTL",
        Verb::ShortenTtl => "shorten TTL",
        Verb::RemoveTtl => "remove TTL",
        Verb::SpreadTtl => "spread TTL",
        Verb::Restore => "restore",
        Verb::Overwrite => "overwrite",
        Verb::ResetTtl => "put TTL back",
    }
}

fn reason(group: &Group<Reason>, command: &str) -> String {
    let unsaved = |cause: &str, way_on: &str| match command {
        "purge" => format!("{cause}. {way_on}, or add --no-undo to delete without saving"),
        "fix-ttl" => format!("{cause}. {way_on}, or add --no-values to set the TTL without saving"),
        _ => format!("{cause}. {way_on}"),
    };
    String::from(match group.what {
        Reason::GuardedRole => {
            let family = group.family.as_deref().unwrap_or("NAME");
            return format!(
                "locks, queues and data are changed only with --allow FAMILY. To include them, add --allow {family}"
            );
        }
        Reason::NearMiss => {
            "not selected, though the name holds the value of --where. If they are meant, widen the family's pattern \
             or kind, or select them with --match or --name"
        }
        Reason::NotInBackup => {
            "the backup has no key of this name. Check the spelling of --name, or try another backup"
        }
        Reason::SharedServer => "they may be the keys of another env on this server. Run it for that env",
        Reason::OnlyInJournal => {
            "both names were written during the move, so the earlier value is only in the journal. Undo brings it \
             back once the old name is free"
        }
        Reason::Unconfirmed => "the server did not confirm the change. Finishing and undoing both allow for that",
        Reason::TargetExists if command == "restore" => {
            "the name is taken. Add --overwrite to replace its value, or restore beside it with --from and --to"
        }
        Reason::TargetExists if command == "rename" => {
            "the new name is taken. Both keys are untouched; --on-conflict says which one to keep"
        }
        Reason::TargetExists => "the new name is taken. Both keys are untouched",
        Reason::SharedTarget if command == "restore" => {
            "more than one key of the backups would get this name. Give one backup of each shard, or select only one"
        }
        Reason::TooLarge if command == "restore" => {
            "too much to handle in one command: the value to overwrite, one element, or a module's value. Raise --max-size"
        }
        Reason::CannotHold => {
            "the server lacks its type or a part of its value, such as field TTLs. Use a server that has them"
        }
        Reason::NoDatabase => "the server lacks its database. Add --to-db 0 to put the keys there",
        Reason::PiecesRefused => {
            "it has to go in pieces, and the server refuses WATCH, MULTI, staging keys or its type's commands. Allow those"
        }
        Reason::OtherDatabase => "not in the database that the address names",
        Reason::AlreadyRestored => "already as in the backup, or restored earlier in this run",
        Reason::Expired if command == "restore" => "expired since the backup was saved",
        Reason::SharedTarget => {
            "another selected key has or wants the new name. Remove the stale one, or select only one"
        }
        Reason::BadTarget => "the new name would not fit its pattern, or would be another env's",
        Reason::MayBeDeleted => {
            "gone, and a client may have deleted it on purpose. Add --revive to bring it back from the journal"
        }
        Reason::TooLarge => {
            return unsaved("so large that reading it would stall the server", "Raise --max-size");
        }
        Reason::TooManyElements => {
            return unsaved(
                "over 100,000 elements, so reading it would stall the server",
                "Give --max-size to allow that",
            );
        }
        Reason::SizeUnknown => {
            return unsaved(
                "its size is unknown without MEMORY USAGE",
                "Allow that command, or go by an estimate with --max-size (and --allow-eviction, if the server evicts)",
            );
        }
        Reason::NoRoom => {
            return unsaved(
                "the server would evict keys to make room for its value",
                "Free memory or give --allow-eviction",
            );
        }
        Reason::TooLargeToRestore => {
            return unsaved(
                "its value is longer than the server takes in a RESTORE",
                "Raise proto-max-bulk-len and client-query-buffer-limit",
            );
        }
        Reason::ValueRefused => {
            return unsaved(
                "the server's RESTORE does not accept its value",
                "Use a server that reads this type and release",
            );
        }
        Reason::KeptChanging => "written again each time before the change could be made",
        Reason::WrongType => "not of the family's type",
        Reason::NoDuration => "the family requires a TTL, but declares no duration",
        Reason::NoJitter => "in an expiry storm, but the family declares no jitter to spread it over",
        Reason::WrittenSince => "written since the change, and never overwritten",
        Reason::OtherEnv => "another env's",
        Reason::AlreadyRenamed => "the name is in the new form already",
        Reason::NoLongerSelected => "no longer selected when its turn came",
        Reason::Gone => "deleted by another client, or expired",
        Reason::Expired => "the old deadline has passed meanwhile",
        Reason::AsBefore => "already as before the change",
    })
}
