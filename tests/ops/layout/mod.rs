//! Memory order of inputs and outputs.

mod cpu_reordering;
mod download;
