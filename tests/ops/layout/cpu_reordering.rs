//! The CPU interleaves small images, and deinterleaves many channels. Neither may change a result.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use burn_imgproc::{Coordinates, ImageKind};
use fastrand::Rng;

use crate::support::{Host, View, devices, tolerance};

/// The name, output and tolerance of each op.
fn run_ops<K: ImageKind>(x: Tensor<4, K>, view: View) -> Vec<(&'static str, Host, f64)> {
    let (resize_tolerance, [.., height, width]) = (tolerance(x.dtype()), x.dims());
    let extrapolating =
        Coordinates::CropAndResize { start: [-0.3; 2], end: [1.2; 2], extrapolation: 3.0 };
    let resize = |options: Resize| view.download(x.clone().resize(options));
    let mirrored = MorphOptions::new(Element::rect([3, 5])).border(Border::Reflect101);
    vec![
        ("upsample", resize(Resize::to([height + 3, width + 6]).bicubic()), resize_tolerance),
        ("downsample", resize(Resize::to([2, 3])), resize_tolerance),
        ("nearest", resize(Resize::to([2 * height, 9]).nearest().coordinates(extrapolating)), 0.0),
        ("extrapolate", resize(Resize::to([8, 14]).coordinates(extrapolating)), resize_tolerance),
        ("open", view.download(x.clone().open(Element::disc(1))), 0.0),
        ("top hat", view.download(x.clone().top_hat(mirrored)), 0.0),
        ("histogram", Host::download(x.clone().histogram(7, [-1.0, 200.0])), 0.0),
        ("variance", Host::download(x.clone().image_variance()), 1e3 * tolerance(DType::F32)),
        ("integral", Host::download(x.integral()), 1e-3),
    ]
}

fn assert_batch_matches_single_images<K: ImageKind>(dtype: DType) {
    let (rng, (_, device)) = (&mut Rng::with_seed(170), &devices()[0]);
    let cases = [
        ([5, 67, 13, 11], View::Dense),
        ([1, 17, 3, 2], View::Dense),
        ([2, 48, 9, 21], View::ChannelsLast),
        ([2, 21, 6, 7], View::ChannelsLast),
    ];
    for (shape @ [.., height, width], view) in cases {
        let image = Host::random(shape, dtype, rng);
        let run_single = |values: &[f64]| {
            let single = Host { shape: [1, 1, height, width], values: values.to_vec() };
            run_ops(single.upload::<K>(dtype, device), View::Uploaded)
        };
        let singles: Vec<_> = image.values.chunks(height * width).map(run_single).collect();
        let batched = run_ops(view.upload::<K>(&image, dtype, device), view);
        for (op_index, (op, result, tolerance)) in batched.into_iter().enumerate() {
            let values =
                singles.iter().flat_map(|single| single[op_index].1.values.clone()).collect();
            let expected = Host { values, ..result };
            result.assert_close(&expected, tolerance, (op, dtype, shape));
            if dtype == DType::U8 && tolerance == 1.0 {
                result.assert_matches(&expected, dtype, (op, shape));
            }
        }
    }
}

#[test]
fn cpu_ops_on_many_images_match_single_images() {
    assert_batch_matches_single_images::<Float>(DType::F32);
    assert_batch_matches_single_images::<Float>(DType::F16);
    assert_batch_matches_single_images::<Int>(DType::U8);
}
