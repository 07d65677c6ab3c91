//! The gather kernel: for u8, for batches of frames, and for inputs that the other kernels reject.
//! The streaming kernel of preprocessing shares its horizontal pass.

mod blueprint;
mod columns;
mod horizontal;
mod kernel;
mod launch;
mod streaming;
mod yuv;

pub use self::blueprint::LoadMode;
pub use self::launch::{Gather, GatherOutput};
pub use self::streaming::Streaming;
