//! A streaming reader of Redis and Valkey dumps, with a memory model.
