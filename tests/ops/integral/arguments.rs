use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;

use crate::support::devices;

#[test]
fn integral_errors_name_parameter_and_value() {
    for (name, device) in devices() {
        let floats = Tensor::<2>::ones([2, 3], device);
        let bytes = Tensor::<2, Int>::from_data([[0u8]], (device, DType::U8)).expand([4096, 4096]);
        for (error, expected) in [
            (
                Integral::new().sums(Sums::I32).try_forward(bytes).err(),
                "`sums` is `Sums::I32`, but must be a type that holds 4278190080",
            ),
            (
                Integral::new().sums(Sums::I64).try_forward(floats.clone()).err(),
                "`sums` is `Sums::I64`, but must be a float type",
            ),
            (
                Integral::new().try_box_sums(floats.clone(), floats.int()).err(),
                "the shape of `boxes` is [2, 3], but must be [N, 4]",
            ),
        ] {
            let message = error.expect(expected).to_string();
            assert!(message.starts_with(expected), "{name}: {message}");
        }
    }
}
