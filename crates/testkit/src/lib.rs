//! Real servers and workloads for keyward's tests and benchmark.
