//! Any bytes as a key's name, plain and Java-serialised. It must print and read back, and no secret may be shown.
#![no_main]

use std::cell::RefCell;

use keyward_core::text::is_printable;
use keyward_names::secrets::{self, Prefilter};
use keyward_names::{Masker, java};
use keyward_schema::Schema;
use keyward_view::key_list::{Form, KeyList, unquote};

thread_local! {
    /// With no schema, and with one.
    static MASKERS: RefCell<[Masker<'static>; 2]> = RefCell::new(
        [&*Box::leak(Box::<Schema>::default()), keyward_fuzz::scope().schema].map(|schema| Masker::new(schema, false)),
    );
    static PREFILTER: RefCell<Prefilter> = RefCell::default();
}

fn check(name: &[u8], [bare, declared]: &mut [Masker<'_>; 2]) {
    let hidden = bare.hidden_spans(name);
    assert!(hidden.iter().all(|span| span.start <= span.end && span.end <= name.len()));
    let found = secrets::find(name);
    for (span, _) in &found {
        assert!(span.clone().all(|at| hidden.iter().any(|hidden| hidden.contains(&at))), "{span:?} is shown");
    }
    let mut keys = keyward_core::KeyBuffer::default();
    keys.push(&keyward_fuzz::key(name));
    let searches = PREFILTER.with_borrow_mut(|prefilter| prefilter.find_all(&keys, |_, _| true));
    let by_audit = searches.first().and_then(|(_, search)| search.worst(name));
    assert_eq!(by_audit, secrets::worst(name), "an audit would miss {found:?}");
    declared.show_beside(name, &name[name.len() / 2..]);
    java::simple_key(name);
}

libfuzzer_sys::fuzz_target!(|name: &[u8]| {
    let serialised = [java::HEADER, &(name.len() as u16).to_be_bytes(), name].concat();
    MASKERS.with_borrow_mut(|maskers| [name, &serialised].into_iter().for_each(|name| check(name, maskers)));
    // Serialising a name exposes no more and no less.
    if java::text(name).is_none() && java::text(&serialised).is_some() {
        assert_eq!(secrets::worst(name), secrets::worst(&serialised));
    }
    let mut line = Vec::new();
    KeyList::new(Form::Text).write(&mut line, &keyward_fuzz::key(name), (0, None)).unwrap();
    let printed = line.strip_suffix(b"\n").unwrap();
    assert!(str::from_utf8(printed).unwrap().chars().all(is_printable));
    assert_eq!(unquote(printed).as_deref().unwrap_or(printed), name);
    unquote(name);
});
