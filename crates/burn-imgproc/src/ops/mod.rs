//! One module for each op family.

pub mod detect;
pub mod distance;
pub mod integral;
pub mod label;
pub mod layout;
pub mod levelset;
pub mod morph;
pub mod preprocess;
pub mod reduce;
pub mod resize;
pub mod sort;
pub mod warp;

/// The functions that add each family's handlers to a server.
#[cfg(feature = "remote")]
pub const HANDLER_REGISTRATIONS: &[crate::extension::fusion::RegisterHandlers] = &[
    detect::fusion::register_handlers,
    distance::fusion::register_handlers,
    integral::fusion::register_handlers,
    label::fusion::register_handlers,
    layout::fusion::register_handlers,
    levelset::fusion::register_handlers,
    morph::fusion::register_handlers,
    morph::fusion::register_gpu_handlers,
    preprocess::fusion::register_handlers,
    reduce::fusion::register_handlers,
    resize::fusion::register_handlers,
    sort::fusion::register_handlers,
    warp::fusion::register_handlers,
];
