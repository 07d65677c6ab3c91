//! Resize, and resize fused with an argmax.
//!
//! A resize runs on one of three kernels, which `select` chooses among: `sliding` for short
//! windows, `shared_tile` for long windows over floats and 16-bit integers, and `gather` for
//! everything else. Wide blurs run on `convolution`, and f64 has its own kernel, `double_precision`.
//! `volume` applies them to three axes.

mod argmax;
mod column_windows;
mod convolution;
mod double_precision;
mod gather;
mod launch;
mod problem;
mod row_groups;
mod select;
mod shared_tile;
mod sliding;
mod tables;
mod volume;

pub use self::argmax::{resize_argmax, resize_argmax_with_algorithm, resize_volume_argmax};
pub(crate) use self::gather::{Gather, GatherOutput, Streaming};
pub use self::launch::{resize, resize_with_epilogue, resize_with_kernel};
pub(crate) use self::problem::InputFormat;
pub use self::select::{ArgmaxAlgorithm, ArgmaxProblem, ResizeKernel, select_argmax_algorithm};
pub use self::sliding::ResizeEpilogue;
pub use self::volume::{resize_volume, resize_volume_in_slabs};
