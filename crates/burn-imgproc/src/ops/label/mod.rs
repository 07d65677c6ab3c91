//! Connected components, region statistics, filters of components, and thresholds.

mod autodiff;
mod backend;
mod components;
mod convert;
#[cfg(feature = "gpu")]
mod cube;
mod filter;
#[cfg(feature = "flex")]
mod flex;
#[cfg(feature = "fusion")]
pub(crate) mod fusion;
mod methods;
mod regions;
#[cfg(feature = "fusion")]
mod requests;
mod threshold;

pub use imgproc_plan::ops::label::{Connectivity, MAX_OTSU_BINS, MAX_ROTATED_BOX_SIDE};

pub use self::components::{Components, ConnectedComponents};
pub use self::filter::{ComponentFilter, ComponentOperation};
pub use self::methods::{LabelExt, ThresholdExt};
pub use self::regions::{RegionIntensities, RegionProperties, Regions};
pub use self::threshold::{Hysteresis, Otsu};

pub(crate) mod prelude {
    pub use super::{
        ComponentFilter, ComponentOperation, ConnectedComponents, Connectivity, Hysteresis,
        LabelExt, Otsu, RegionProperties, ThresholdExt,
    };
}
