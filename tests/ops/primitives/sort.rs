use burn::prelude::*;
use burn::tensor::DType;
use fastrand::Rng;
use imgproc_kernels::primitives::sort::{WORDS_PER_KEY, sort_segments_descending};

use crate::support::Host;
use crate::support::kernels::{gpu_devices, resolve_handle, run_kernel};

#[test]
fn sort_segments_descending_matches_host_sort() {
    let rng = &mut Rng::with_seed(130);
    // These take from zero to three passes. Few distinct words give many equal keys.
    for (capacity, lens) in [
        (1, vec![1, 0]),
        (64, vec![64, 17, 0, 1]),
        (65, vec![65, 64]),
        (4500, vec![4097, 300, 4500]),
    ] {
        let words = [0, 1, 2, 1 << 31, u32::MAX].map(f64::from);
        let shape = [1, lens.len(), capacity, WORDS_PER_KEY];
        let keys = Host::from_fn(shape, |_| rng.choice(words).unwrap());
        let get_segment = |keys: &Host, segment: usize| {
            let keys = keys.values.as_chunks::<WORDS_PER_KEY>().0[segment * capacity..].iter();
            keys.take(lens[segment]).map(|key| key.map(|word| word as u32)).collect::<Vec<_>>()
        };
        for (name, device) in gpu_devices() {
            let input = keys.upload_dense::<Int>(DType::U32, device).squeeze_dim::<3>(0);
            let len_data =
                TensorData::new(lens.iter().map(|&len| len as i32).collect(), [lens.len()]);
            let len_handle =
                resolve_handle(Tensor::<1, Int>::from_data(len_data, (device, DType::I32)));
            let sorted = run_kernel(input, DType::U32, |client, keys| {
                let sorted = sort_segments_descending(client, keys, &len_handle);
                imgproc_kernels::TensorHandle::new_contiguous(shape, sorted.handle, sorted.dtype)
            });
            for segment in 0..lens.len() {
                let mut expected = get_segment(&keys, segment);
                expected.sort_by(|a, b| b.cmp(a));
                assert_eq!(get_segment(&sorted, segment), expected, "{name}: {lens:?}, {segment}");
            }
        }
    }
}
