//! The keyward benchmark.
