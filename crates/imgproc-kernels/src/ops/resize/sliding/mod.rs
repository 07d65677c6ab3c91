//! The sliding-window kernel: for copies, enlarging, blurs, and other windows that fit in registers.

mod blueprint;
mod epilogue;
mod horizontal;
mod kernel;
mod launch;
mod sample_run;
mod strips;

pub use self::blueprint::LaneLayout;
pub use self::epilogue::ResizeEpilogue;
pub use self::launch::SlidingWindow;
pub use self::sample_run::{LANE_COUNT, SampleRun};
