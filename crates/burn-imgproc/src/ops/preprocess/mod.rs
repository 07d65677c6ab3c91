//! Frames, fused preprocessing, crops and the inverse mapping.

mod autodiff;
mod backend;
mod batch;
mod crops;
#[cfg(feature = "gpu")]
mod cube;
#[cfg(feature = "flex")]
mod flex;
mod frames;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
mod mapping;
mod module;
mod patches;
mod pretrained;
#[cfg(feature = "fusion")]
mod requests;
mod upload;

pub use imgproc_plan::ops::preprocess::crops::{BoxFormat, CropOptions, Fit};
pub use imgproc_plan::ops::preprocess::{
    Align, Canvas, Fill, Format, FrameOrientation, FramePadding, FrameShape, IMAGENET_MEAN,
    IMAGENET_STD, Matrix, MetadataTensor, OutputChannels, PatchLayout, Placement, Prefilter,
    PreprocessOptions, ProcessorConfig, SideLimit, SideRounding, SizeRule, TimmInputSize, Yuv,
    YuvRange,
};

pub use self::batch::Batch;
pub use self::crops::Crops;
#[cfg(feature = "gpu")]
pub(crate) use self::cube::into_readable_frames as into_readable_cube_frames;
#[cfg(feature = "flex")]
pub(crate) use self::flex::into_readable_frames as into_readable_flex_frames;
pub use self::frames::Frames;
pub use self::mapping::{Mapping, PointFormat};
pub use self::module::Preprocess;
pub use self::patches::PatchBatch;
pub use self::pretrained::read_pretrained_config;

pub(crate) mod prelude {
    pub use super::{Crops, Frames, Preprocess};
}
