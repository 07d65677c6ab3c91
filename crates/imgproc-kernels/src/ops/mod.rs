//! One module for each op family.

pub mod integral;
pub mod layout;
pub mod levelset;
pub mod morph;
pub mod preprocess;
pub mod reduce;
pub mod resize;
