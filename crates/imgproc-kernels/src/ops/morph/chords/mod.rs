//! `Method::Chords`: the kernel for any element. It reads the element at run time, so one
//! compilation serves them all.

mod config;
mod kernel;

pub use config::{ChordsConfig, StepTable};
pub use kernel::launch_chords_kernel;
