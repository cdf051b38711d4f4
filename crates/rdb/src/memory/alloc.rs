//! What the allocator and the servers' string library make of a size.

/// The jemalloc size class of `bytes`: steps of 8 up to 64, then four to each doubling.
#[inline(always)]
pub(super) const fn class(bytes: u64) -> u64 {
    let step = bytes.wrapping_sub(1) / 8;
    if step < SMALL_CLASSES.len() as u64 { SMALL_CLASSES[step as usize] as u64 } else { work_out_class(bytes) }
}

/// The class of every eighth size. Each key needs several, and a logarithm is slow on some processors.
const SMALL_CLASSES: &[u16; 1024] = &{
    let (mut classes, mut step) = ([0; 1024], 0);
    while step < classes.len() {
        classes[step] = work_out_class(8 * step as u64 + 1) as u16;
        step += 1;
    }
    classes
};

const fn work_out_class(bytes: u64) -> u64 {
    let last = bytes.wrapping_sub(1);
    (last | ((1 << ((last | 32).ilog2() - 2)) - 1)).wrapping_add(1)
}

/// The size of a server's string of `len` bytes, with its header and terminator, before rounding.
#[inline(always)]
pub(super) const fn sds(len: u64) -> u64 {
    len + 2 + 2 * (len >= 32) as u64 + 2 * (len >= 256) as u64 + 4 * (len >= 65536) as u64
}
