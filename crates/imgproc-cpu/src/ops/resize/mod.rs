//! Resize, and resize followed by argmax.

mod argmax;
mod double_precision;
mod horizontal;
mod images;
mod resample;
mod slices;
mod volume;

pub(crate) use self::horizontal::Strip;
pub(crate) use self::resample::{Resampler, RowSink};
pub use self::slices::{resize, resize_argmax};
pub use self::volume::{resize_volume, resize_volume_argmax};
