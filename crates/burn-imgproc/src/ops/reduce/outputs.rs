//! The outputs of a reduction as a struct, because a backend extension cannot return a list of tensors.

use burn::backend::{Backend, ExtensionType};
use burn::tensor::DType;
use imgproc_plan::ops::reduce::{ReducePlan, Statistic};

use crate::extension::{Image, Optional, to_numeric_dtype};

/// The dtype of the output for `statistic`.
pub fn get_output_dtype(plan: &ReducePlan, statistic: Statistic) -> DType {
    to_numeric_dtype(plan.get_output_type(statistic))
}

/// The dtype of the quantiles of images of `dtype`.
pub fn get_quantile_dtype(dtype: DType) -> DType {
    if dtype == DType::F64 { dtype } else { DType::F32 }
}

/// Takes the names of the fields, in the order of [`Statistic::ALL`].
macro_rules! define_outputs {
    ($($name:ident),*) => {
        #[derive(ExtensionType)]
        pub struct ReduceOutputs<B: Backend> {
            $(#[extension_type] $name: Optional<B>),*
        }

        impl<B: Backend> From<PerStatistic<Image<B>>> for ReduceOutputs<B> {
            fn from([$($name),*]: PerStatistic<Image<B>>) -> Self {
                Self { $($name: $name.into()),* }
            }
        }

        impl<B: Backend> From<ReduceOutputs<B>> for PerStatistic<Image<B>> {
            fn from(outputs: ReduceOutputs<B>) -> Self {
                [$(outputs.$name.into()),*]
            }
        }
    };
}

/// An optional value for each of [`Statistic::ALL`].
pub type PerStatistic<T> = [Option<T>; Statistic::ALL.len()];

define_outputs!(sum, mean, variance, min, max, min_at, max_at, nonzero, count);
