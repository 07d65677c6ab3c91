//! Frames, preprocessing, crops and the inverse mapping.

mod batch;
mod crop_filters;
mod crops;
mod equivalents;
pub mod frames;
pub mod inputs;
mod kernels;
mod mapping;
mod pretrained;
mod processors;
mod recorded;
mod reference;
mod steps;
