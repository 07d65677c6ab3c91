//! The benchmarks of each op family.

mod detect;
mod distance;
mod dtypes;
mod integral;
mod label;
mod levelset;
mod morph;
mod preprocess;
pub mod processors;
mod reduce;
mod resize;
mod surf;
mod volume;
mod warp;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    resize::register(suite);
    preprocess::register(suite);
    processors::register(suite);
    morph::register(suite);
    reduce::register(suite);
    integral::register(suite);
    dtypes::register(suite);
    label::register(suite);
    distance::register(suite);
    levelset::register(suite);
    surf::register(suite);
    detect::register(suite);
    warp::register(suite);
    volume::register(suite);
}
