//! Indexes grouped by a small number, for loops that run faster over like things.

const END: u32 = u32::MAX;

/// Each bucket is a linked list, since filling those has no step that waits for the last, as counting does.
pub struct Buckets {
    firsts: Vec<u32>,
    nexts: Vec<u32>,
}

impl Buckets {
    /// `bucket_of_each` gives numbers below `count`.
    #[inline]
    pub fn new(count: usize, bucket_of_each: impl DoubleEndedIterator<Item = usize> + ExactSizeIterator) -> Self {
        let (mut firsts, mut nexts) = (vec![END; count], vec![END; bucket_of_each.len()]);
        for (index, (next, bucket)) in nexts.iter_mut().zip(bucket_of_each).enumerate().rev() {
            *next = std::mem::replace(&mut firsts[bucket], index as u32);
        }
        Self { firsts, nexts }
    }

    /// In ascending order.
    #[inline]
    pub fn indexes(&self, bucket: usize) -> impl Iterator<Item = usize> {
        let mut next = self.firsts[bucket];
        std::iter::from_fn(move || {
            let index = next as usize;
            next = *self.nexts.get(index)?;
            Some(index)
        })
    }

    /// The buckets that are not empty, in ascending order.
    #[inline]
    pub fn filled(&self) -> impl Iterator<Item = usize> {
        (0..).zip(&self.firsts).filter(|(_, first)| **first != END).map(|(bucket, _)| bucket)
    }
}
