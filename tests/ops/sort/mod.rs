//! Top-k and sort, against the standard library's stable sort.

use std::cmp::Ordering;

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{ImageKind, check_tensor};
use fastrand::Rng;

use crate::support::{Host, View, devices, gradient};

/// The values and the indices of `layer`.
fn compute_reference(input: &Host, layer: &TopK) -> [Host; 2] {
    let &TopK { k, axis, order } = layer;
    let replace_index = |mut coordinates: [usize; 4], index| {
        coordinates[axis] = index;
        coordinates
    };
    let mut sorted_rows = std::collections::HashMap::new();
    let indices = Host::from_fn(replace_index(input.shape, k), |coordinates| {
        let row = sorted_rows.entry(replace_index(coordinates, 0)).or_insert_with(|| {
            let get_entry = |index| (input.get(replace_index(coordinates, index)), index);
            let mut row: Vec<_> = (0..input.shape[axis]).map(get_entry).collect();
            row.sort_by(|(a, _), (b, _)| {
                let ordering: Ordering = a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
                if order == SortOrder::Ascending { ordering } else { ordering.reverse() }
            });
            row
        });
        row[coordinates[axis]].1 as f64
    });
    let values = Host::from_fn(indices.shape, |coordinates| {
        input.get(replace_index(coordinates, indices.get(coordinates) as usize))
    });
    [values, indices]
}

fn assert_matches_reference<K: ImageKind>(input: &Host, layer: &TopK, dtype: DType, view: View) {
    let [values, indices] = compute_reference(input, layer);
    for (name, device) in devices() {
        if check_tensor(device, &[1], dtype).is_ok() {
            let actual = layer.forward(view.upload::<K>(input, dtype, device));
            let context = (name, dtype, view, input.shape, layer);
            assert_eq!((actual.values.dtype(), actual.indices.dtype()), (dtype, DType::I32));
            Host::download(actual.indices).assert_close(&indices, 0.0, context);
            Host::download(actual.values).assert_close(&values, 0.0, context);
        }
    }
}

fn generate_case(rng: &mut Rng) -> ([usize; 4], TopK) {
    let (mut shape, axis) = ([(); 4].map(|()| rng.usize(1..3)), rng.usize(..4));
    let max_len = [4, 70, 1100, 3000][rng.usize(..4)];
    shape[axis] = rng.usize(1..=max_len);
    let k = if rng.bool() { shape[axis] } else { rng.usize(1..=shape[axis]) };
    (shape, if rng.bool() { TopK::largest(k, axis) } else { TopK::smallest(k, axis) })
}

#[test]
fn top_k_of_floats_matches_stable_sort() {
    let special = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0];
    let rng = &mut Rng::with_seed(1);
    for dtype in [DType::F32, DType::F16, DType::BF16, DType::F64].repeat(8) {
        let (shape, layer) = generate_case(rng);
        let views = [View::Uploaded, View::Dense, View::ChannelsLast, View::Broadcast];
        let view = views[rng.usize(..views.len())];
        let input = view.adapt_values(Host::from_fn(shape, |_| match (rng.u8(..10), dtype) {
            (0, _) => special[rng.usize(..special.len())],
            // These differ only in the low word.
            (1..5, DType::F64) => f64::from(rng.i8(-1..=1)) + 1e-12 * rng.f64(),
            (1..5, DType::F32) => f64::from(rng.f32() - 0.5),
            _ => f64::from(rng.i8(..)) / 4.0,
        }));
        assert_matches_reference::<Float>(&input, &layer, dtype, view);
    }
}

#[test]
fn top_k_of_integers_matches_stable_sort() {
    use DType::*;
    let rng = &mut Rng::with_seed(2);
    for dtype in [I64, U64, I32, U32, I16, U16, I8, U8].repeat(2) {
        let (shape, layer) = generate_case(rng);
        let bit_count = 8 * dtype.size() as i32;
        let lowest = if dtype.is_int() { -2f64.powi(bit_count - 1) } else { 0.0 };
        let input = Host::from_fn(shape, |_| {
            let step = 2f64.powi(rng.i32(0..=bit_count - 8));
            f64::from(rng.u8(..)) * step + if rng.bool() { lowest } else { lowest / 2.0 }.min(0.0)
        });
        let highest = (lowest + 2f64.powi(bit_count)).next_down().floor();
        let input = Host::from_fn(shape, |coordinates| input.get(coordinates).min(highest));
        assert_matches_reference::<Int>(&input, &layer, dtype, View::Dense);
    }
}

#[test]
fn top_k_of_long_rows_and_sliced_views_matches_stable_sort() {
    let rng = &mut Rng::with_seed(3);
    for (shape, k, view) in [
        ([1, 1, 2, 8400], 300, View::Sliced),
        ([1, 1, 1, 70_001], 70_001, View::Flipped),
        ([1, 1, 1, 300_000], 5, View::Uploaded),
        ([1, 30, 100, 3], 2, View::Uploaded),
    ] {
        let input = Host::from_fn(shape, |_| f64::from(rng.i16(..)));
        assert_matches_reference::<Float>(&input, &TopK::largest(k, 3), DType::F32, view);
    }
}

#[test]
fn sort_routes_gradient_to_source_indices() {
    let (input, weights) = (Host::row(&[3.0, 9.0, 1.0, 9.0]), Host::row(&[10.0, 20.0, 30.0, 40.0]));
    for (name, device) in devices() {
        let sort = |x: Tensor<4>| x.stable_sort(3, SortOrder::Descending).values;
        let actual = gradient(&input, &weights, DType::F32, View::Uploaded, device, sort);
        actual.assert_close(&Host::row(&[30.0, 10.0, 40.0, 20.0]), 0.0, name);
    }
}

#[test]
fn top_k_accepts_empty_tensors_and_rejects_wrong_arguments() {
    for (_, device) in devices() {
        let tensor = Tensor::<2>::zeros([3, 4], device);
        assert_eq!(tensor.clone().top_k(0, 1).indices.dims(), [3, 0]);
        assert_eq!(Tensor::<2>::zeros([0, 4], device).top_k(2, 1).values.dims(), [0, 2]);
        let error = TopK::largest(5, 1).try_forward(tensor.clone()).unwrap_err();
        assert_eq!(error.to_string(), "`k` is 5, but must be at most 4, the length of axis 1");
        assert_eq!(
            Sort::ascending(2).try_forward(tensor.clone()).unwrap_err().argument(),
            "`axis`"
        );
        let error = Sort::ascending(0).try_forward(tensor.bool()).unwrap_err();
        assert_eq!(error.argument(), "the tensor's dtype");
    }
}
