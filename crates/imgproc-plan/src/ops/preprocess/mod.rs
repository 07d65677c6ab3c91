//! From 8-bit frames to a network's input: [`PreprocessOptions`] and the sizes of the frames make a
//! [`PreprocessPlan`].

mod channels;
mod config;
pub mod crops;
mod format;
mod frame_steps;
mod frames;
mod geometry;
mod normalization;
mod options;
mod patches;
mod placement;
mod plan;
mod presets;
mod size_rule;
mod yuv;

pub use channels::{GRAY_FRACTION_BITS, GrayCoefficients, OutputChannels};
pub use config::{MetadataTensor, ProcessorConfig, TimmInputSize, resolve_config};
pub use format::{CHANNEL_COUNT, Format};
pub use frame_steps::{FrameOrientation, FramePadding, Prefilter};
pub use frames::{FrameLayout, FrameSet, FrameShape, PlaneLayout};
pub(crate) use normalization::NormalizationPlan;
pub use normalization::{IMAGENET_MEAN, IMAGENET_STD, Normalization};
pub use options::{Align, Canvas, Fill, PreprocessOptions};
pub use patches::PatchLayout;
pub use placement::Placement;
pub use plan::{PreprocessPlan, VerticalFirstPlans};
pub use size_rule::{SideLimit, SideRounding, SizeRule};
pub use yuv::*;
