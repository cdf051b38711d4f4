//! Turns key records into a keyward report.
