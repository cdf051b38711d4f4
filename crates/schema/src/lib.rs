//! The keyward schema language: patterns, kinds, policies and the matcher.
