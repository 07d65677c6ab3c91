//! Morphology: an [`Operation`], [`MorphOptions`] and an image size make a [`MorphPlan`].

mod bits;
mod element;
mod footprint;
mod options;
mod pass;
mod plan;
mod volume;

pub use bits::{BitStage, ChordGroup};
pub use element::{Element, MAX_ELEMENT_SIDE, MAX_VOLUME_ELEMENT_SIDE};
pub use footprint::ElementSlice;
pub use footprint::{Chord, Footprint, TableStep};
pub use options::{MAX_ITERATIONS, Method, MorphOptions, Operation};
pub use pass::{Pass, Stage};
pub use plan::MorphPlan;
pub use volume::{MergeOperation, MergePlan, VolumeMorphPlan, VolumeStage, VolumeTerm};
