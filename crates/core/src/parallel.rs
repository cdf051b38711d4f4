//! Does a few pieces of work side by side, such as waiting on several connections.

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
