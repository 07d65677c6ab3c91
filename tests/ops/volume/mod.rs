//! Resize, morphology and reductions of volumes, and quantiles. A `Host` is `[N, D, H, W]` here.

mod large;
mod morph;
mod recorded;
mod reduce;
mod resize;
