//! Behaviour that all ops share: caches, threads, graph capture and memory.

mod capture;
mod stress;
mod table_cache;
