//! Each op through each interface, on inputs that nothing was tuned for, ranked by the ratio of its
//! time to a lower bound.

mod bound;
mod inputs;
mod op;
mod program;
mod report;

pub use bound::{LowerBound, time_call};
pub use inputs::Images;
pub(crate) use op::with_any_images;
pub use op::{Output, SweepOp};
pub use report::report;
