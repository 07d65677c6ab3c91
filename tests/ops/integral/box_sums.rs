use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use crate::support::{Host, View, devices};

#[test]
fn box_sums_recovers_one_pixel_of_large_float_image() {
    let rng = &mut Rng::with_seed(63);
    let image = Host::from_fn([1, 1, 1080, 1920], |_| rng.f32().into());
    let expected = Host::row(&[image.get([0, 0, 1079, 1919])]);
    for (name, device) in devices().iter().filter(|(_, device)| device.supports_dtype(DType::F64)) {
        let table = image.upload::<Float>(DType::F32, device).integral();
        let sums = Integral::new().box_sums(table, Tensor::from_ints([[1079, 1919, 1, 1]], device));
        Host::download(sums).assert_close(&expected, 1e-9, name);
    }
}

#[test]
fn box_sums_clips_boxes_to_image() {
    let rng = &mut Rng::with_seed(64);
    let image = Host::random([2, 3, 9, 13], DType::U8, rng);
    let mut boxes = vec![
        [2, 3, i32::MAX, i32::MAX],
        [i32::MIN, 0, i32::MAX, 5],
        [0, 0, 9, 13],
        [5, 5, i32::MIN, -2],
    ];
    boxes.extend((0..40).map(|_| [(); 4].map(|()| rng.i32(-3..14))));
    let expected = Host::from_fn([2, 3, 1, boxes.len()], |[n, c, _, index]| {
        let [top, left, height, width] = boxes[index].map(i64::from);
        let is_inside = |&(y, x): &(i64, i64)| {
            (top..top + height).contains(&y) && (left..left + width).contains(&x)
        };
        let coordinates = (0..9).flat_map(|y| (0..13).map(move |x| (y, x))).filter(is_inside);
        coordinates.map(|(y, x)| image.get([n, c, y as usize, x as usize])).sum()
    });
    let boxes = TensorData::new(boxes.concat(), [boxes.len(), 4]);
    for integral in [Integral::new(), Integral::new().padded()] {
        for (name, device) in devices() {
            let table =
                integral.forward(View::ChannelsLast.upload::<Int>(&image, DType::U8, device));
            let sums = integral.box_sums(table, Tensor::from_data(boxes.clone(), device));
            Host::download(sums).assert_close(&expected, 0.0, (name, &integral));
        }
    }
}
