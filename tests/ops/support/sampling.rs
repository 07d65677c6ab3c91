//! The devices for each of a test's many cases.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::Location;

use burn::tensor::{DType, Device};
use burn_imgproc_workspace::is_software_adapter;

use super::dtypes::get_devices_supporting;

/// Almost every case needs a kernel of its own, which Mesa takes a second to compile. This is coprime
/// to the lengths of the lists that tests cycle through, so each dtype and operation is still sampled.
const SOFTWARE_CASE_INTERVAL: usize = 5;

/// The devices with `dtype` for the next case of the calling loop: the CPU, every real GPU, and for the
/// first and every fifth case a software adapter. With `IMGPROC_ALL_CASES` set, that runs every case.
#[track_caller]
pub fn sample_devices(dtype: DType) -> impl Iterator<Item = &'static (&'static str, Device)> {
    thread_local! {
        static CASE_COUNTS: RefCell<HashMap<&'static Location<'static>, usize>> = RefCell::default();
    }
    let caller = Location::caller();
    let case_index = CASE_COUNTS.with_borrow_mut(|counts| {
        let count = counts.entry(caller).or_default();
        std::mem::replace(count, *count + 1)
    });
    select_devices(dtype, case_index.is_multiple_of(SOFTWARE_CASE_INTERVAL))
}

/// The devices for a test that takes minutes on a software adapter, and whose kernels other tests run
/// there. With `IMGPROC_ALL_CASES` set, they include that adapter.
pub fn get_fast_devices() -> impl Iterator<Item = &'static (&'static str, Device)> {
    select_devices(DType::F32, false)
}

fn select_devices(
    dtype: DType,
    includes_software: bool,
) -> impl Iterator<Item = &'static (&'static str, Device)> {
    let includes_software = includes_software || std::env::var_os("IMGPROC_ALL_CASES").is_some();
    get_devices_supporting(dtype)
        .filter(move |(_, device)| includes_software || !is_software_adapter(device))
}
