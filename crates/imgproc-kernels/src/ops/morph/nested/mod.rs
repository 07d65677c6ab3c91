//! `Method::NestedChords`: the kernel for large discs, and for other elements each of whose chords
//! spans the columns of all shorter ones.

mod config;
mod kernel;

pub use config::NestedConfig;
pub use kernel::launch_nested_kernel;
