//! The fusion optimization.
//!
//! Burn groups queued ops into *blocks*, and offers each block to every fuser. `fuser` claims a block
//! up to its last op of interest, which `pattern` recognizes. `schedule` divides those ops into steps,
//! and `execute` runs the steps: single ops as a `job`, and pairs through `join`. `replacement` states
//! Burn's ops as plans of this crate.

mod execute;
mod fuser;
mod job;
mod join;
mod pattern;
mod replacement;
mod resolve;
mod schedule;

pub use fuser::register_provider;
