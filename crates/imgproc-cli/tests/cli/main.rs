//! End-to-end tests of the `imgproc` executable.

mod classify;
mod detect;
mod formats;
mod limits;
mod locate;
mod masks;
mod metadata;
mod morph;
mod output;
mod preprocess;
mod reduce;
mod remote;
mod resize;
mod run;
mod segment;
mod stacks;
mod support;
mod surf;
mod volumes;
mod warp;
