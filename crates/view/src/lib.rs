//! Renders keyward reports.
