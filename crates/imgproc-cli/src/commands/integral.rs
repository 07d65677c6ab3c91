use std::path::PathBuf;

use anyhow::Result;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use clap::Args;

use crate::console::print_message;
use crate::files::{Array, NumericArray, OUTPUT_TENSOR_NAME, OutputFile, download_tensor};
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// Input image, stack or tensor
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A .safetensors file. The sums are exact integers for 8-bit input, and otherwise f64
    #[arg(value_name = "OUT")]
    output: PathBuf,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        let output = OutputFile::for_tensors(&self.output)?;
        let (input, device) = (Array::read(&self.input)?, settings.open_device()?);
        let integral = Integral::new().padded();
        // The sums of 16-bit integers are f64 on every device, also on one without those types.
        let is_halfword = matches!(input.source_dtype(), DType::U16 | DType::I16);
        let dtype = settings.dtype().or(is_halfword.then_some(DType::F32));
        let table = match input.upload_numeric(dtype, &device)? {
            NumericArray::Int(images) => download_tensor(integral.try_forward(images)?),
            NumericArray::Float(images) if device.supports_dtype(DType::F64) => {
                download_tensor(integral.try_forward(images)?)
            }
            NumericArray::Float(images) => {
                print_message(
                    "the device does not support f64; writing f32, so sums over small regions \
                     lose precision",
                );
                download_tensor(integral.sums(Sums::F32).try_forward(images)?)
            }
        }?;
        let size = input.size().map(|side| side + 1);
        output.write_tensors(&[(OUTPUT_TENSOR_NAME, input.restore_leading_axes(table, &size))])
    }
}
