//! Exact quantiles of each image.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The maximum number of quantiles in one call. A GPU reads the input again for each two of them.
pub const MAX_QUANTILE_COUNT: usize = 1024;

/// Validated probabilities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QuantilePlan {
    /// Each is from 0 to 1.
    pub probabilities: Vec<f64>,
}

impl QuantilePlan {
    /// Validates `probabilities`.
    pub fn new(probabilities: &[f64]) -> Result<Self> {
        if !(1..=MAX_QUANTILE_COUNT).contains(&probabilities.len()) {
            let allowed = format_args!("from 1 to {MAX_QUANTILE_COUNT}");
            return Err(Error::new("the length of `probabilities`", probabilities.len(), allowed));
        }
        match probabilities.iter().find(|value| !(0.0..=1.0).contains(*value)) {
            Some(value) => Err(Error::new("a value of `probabilities`", value, "from 0 to 1")),
            None => Ok(Self { probabilities: probabilities.to_vec() }),
        }
    }
}
