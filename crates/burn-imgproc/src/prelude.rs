//! The operators, and the options that most calls need.

pub use crate::Border;
pub use crate::ops::detect::prelude::*;
pub use crate::ops::distance::prelude::*;
pub use crate::ops::integral::prelude::*;
pub use crate::ops::label::prelude::*;
pub use crate::ops::layout::prelude::*;
pub use crate::ops::levelset::prelude::*;
pub use crate::ops::morph::prelude::*;
pub use crate::ops::preprocess::prelude::*;
pub use crate::ops::reduce::prelude::*;
pub use crate::ops::resize::prelude::*;
pub use crate::ops::sort::prelude::*;
pub use crate::ops::warp::prelude::*;
