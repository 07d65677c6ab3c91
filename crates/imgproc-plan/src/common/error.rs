use std::fmt::{Debug, Display};

/// A wrong argument: its name, its value and what is allowed.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let image = Tensor::<2>::ones([2, 2], &device);
/// let error = Histogram::new(0, [0.0, 1.0]).try_forward(image).unwrap_err();
/// assert_eq!(error.argument(), "`bins.count`");
/// assert_eq!(error.to_string(), "`bins.count` is 0, but must be from 1 to 1048576");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{argument} is {value}, but must be {allowed}")]
pub struct Error {
    argument: String,
    value: String,
    allowed: String,
}

impl Error {
    /// An error that reads "`argument` is `value`, but must be `allowed`".
    pub fn new(argument: impl Display, value: impl Display, allowed: impl Display) -> Self {
        Self {
            argument: argument.to_string(),
            value: value.to_string(),
            allowed: allowed.to_string(),
        }
    }

    /// The name of the argument at fault.
    pub fn argument(&self) -> &str {
        &self.argument
    }
}

/// The result of anything that checks its arguments.
pub type Result<T> = std::result::Result<T, Error>;

/// Rejects `value`, which the error calls `argument`, unless `is_valid`.
pub fn validate_that(
    is_valid: bool,
    argument: &str,
    value: impl Debug,
    allowed: impl Display,
) -> Result<()> {
    match is_valid {
        true => Ok(()),
        false => Err(Error::new(argument, format_args!("{value:?}"), allowed)),
    }
}

/// Rejects an `actual` value, which the error calls `argument`, unless it is `expected`.
pub fn validate_equal<T: PartialEq + Debug>(argument: &str, actual: T, expected: T) -> Result<()> {
    validate_that(actual == expected, argument, &actual, format_args!("{expected:?}"))
}
