//! Streaming inference: uploads that overlap the computation, and replay of whole pipelines.
//!
//! A decoder fills the slots of a [`FramePool`] in place, or writes to `DeviceFrames`. A [`Replay`]
//! then runs a recorded pipeline on each batch, with one call to the driver.

#[cfg(feature = "gpu")]
mod buffer_ops;
#[cfg(feature = "gpu")]
mod capture_mode;
#[cfg(feature = "gpu")]
mod device_bytes;
#[cfg(feature = "gpu")]
mod device_frames;
#[cfg(feature = "gpu")]
mod graph_cache;
mod pool;
#[cfg(feature = "gpu")]
mod recording;
mod replay;
mod staging;

#[cfg(feature = "gpu")]
pub use device_frames::DeviceFrames;
pub use imgproc_plan::ops::preprocess::PlaneLayout;
pub use pool::{FramePool, FrameSlot};
pub use replay::{Replay, ReplayOptions, copy_to_thread};

pub use crate::extension::{TensorContainer, TensorVisitor};
