//! What several op families share.

pub mod border;
pub mod cache;
pub mod error;
pub mod float;
pub mod layout;
pub mod mask;
pub mod pixel;
pub mod point;
pub mod ratio;
pub mod size;
pub mod taps;
pub mod trigonometry;
