//! When `register_kernels` may be called.

use std::process::Command;

use burn::prelude::*;
use burn_imgproc::register_kernels;

use crate::harness::for_each_gpu;
use crate::support::kernels::gpu_devices;

#[test]
fn register_kernels_succeeds_again_after_tensor_ops() {
    for_each_gpu(|name, device| {
        assert_eq!(Tensor::<1>::from_floats([2.0], device).into_scalar::<f32>(), 2.0);
        assert_eq!(register_kernels(), Ok(()), "{name}");
    });
}

#[test]
fn register_kernels_fails_after_first_tensor_op() {
    const IS_CHILD: &str = "IMGPROC_TEST_LATE_REGISTRATION";
    if std::env::var_os(IS_CHILD).is_none() {
        // The other tests of this process register in time.
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", "registration::register_kernels_fails_after_first_tensor_op"]);
        let report = String::from_utf8(child.env(IS_CHILD, "1").output().unwrap().stdout).unwrap();
        return assert!(report.contains("1 passed"), "{report}");
    }
    for (_, device) in gpu_devices() {
        assert_eq!(Tensor::<1>::from_floats([2.0], device).into_scalar::<f32>(), 2.0);
        assert_eq!(
            register_kernels().unwrap_err().to_string(),
            "`register_kernels` is called after the first tensor operation on a GPU, but must be \
             called before it"
        );
    }
}
