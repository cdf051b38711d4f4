//! Does a few pieces of work side by side, such as waiting on several connections.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Gives the results in the order of the items. Each but the first has a thread of its own.
pub fn at_once<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let mut items = items.into_iter();
    let (first, work) = (items.next(), &work);
    thread::scope(|scope| {
        let others: Vec<_> = items.map(|item| scope.spawn(move || work(item))).collect();
        let others = others.into_iter().map(|thread| thread.join().expect("the work does not panic"));
        first.map(work).into_iter().chain(others).collect()
    })
}

/// Like [`at_once`], but on at most `lanes` threads, each of which takes the next item when it is free.
pub fn in_lanes<T: Sync, R: Send>(items: &[T], lanes: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let lane = |_| {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indexes.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = at_once(0..lanes.min(items.len()), lane).into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
