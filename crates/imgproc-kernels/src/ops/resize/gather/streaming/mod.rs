//! The streaming kernel: for preprocessing with long vertical overlaps, patches, gray output or a
//! colored border.

mod kernel;
mod launch;
mod schedule;

pub use self::launch::Streaming;
