//! Burn's own ops after `register_kernels`. This is a separate program, because that call must
//! precede the first tensor op of the process, and affects all later ones.

mod blocks;
mod grid_sample;
mod harness;
mod interpolate;
mod pairs;
mod pooling;
mod registration;
#[path = "../ops/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "this program uses only a part")]
mod support;
