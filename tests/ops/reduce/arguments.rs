use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;

use crate::support::devices;

#[test]
fn reductions_name_invalid_arguments() {
    for (name, device) in devices() {
        let create_image = || Tensor::<2>::ones([4, 6], device);
        let create_u8_image = |side: usize| {
            Tensor::<2, Int>::from_data([[1u8]], (device, DType::U8)).expand([side; 2])
        };
        let sum = Reduce::new([Statistic::Sum]);
        let get_histogram_error =
            |count, range| Histogram::new(count, range).try_forward(create_image()).err();
        for (error, argument) in [
            (Reduce::new([]).try_forward(create_image()).err(), "`statistics`"),
            (
                sum.try_forward(create_image().masked(create_image().transpose().bool())).err(),
                "the shape of `mask`",
            ),
            (sum.try_forward(create_image().int()).err(), "the tensor's dtype"),
            (sum.try_forward(create_image().flatten::<1>(0, 1)).err(), "the tensor's rank"),
            (sum.try_forward(create_u8_image(50_000)).err(), "the size of `images`"),
            (get_histogram_error(0, [0.0, 1.0]), "`bins.count`"),
            (get_histogram_error(usize::MAX, [0.0, 1.0]), "`bins.count`"),
            (get_histogram_error(4, [1.0, 1.0]), "`bins.range`"),
            (get_histogram_error(4, [0.0, f64::NAN]), "`bins.range`"),
            (get_histogram_error(4, [f64::NEG_INFINITY, 0.0]), "`bins.range`"),
            (get_histogram_error(4, [0.0, 1e-40]), "`bins.range`"),
        ] {
            assert_eq!(error.as_ref().map(|error| error.argument()), Some(argument), "{name}");
        }
    }
}

#[test]
fn outputs_have_documented_dtypes_and_work_in_burn_ops() {
    for (name, device) in devices() {
        let image = Tensor::<2>::from_floats([[2.0, 4.0], [10.0, 6.0]], device).cast(DType::F16);
        let [(min, min_at), (max, max_at)] = image.clone().min_max_at();
        assert_eq!(
            [min.dtype(), image.clone().image_sum().dtype(), min_at.dtype()],
            [DType::F16, DType::F32, DType::I32]
        );
        let scaled = (image - min.clone()) / (max - min);
        let columns = scaled.clone().reduce_to_row(Reduction::Mean).into_data();
        assert_eq!(columns, TensorData::from([[0.5f32, 0.375]]), "{name}");
        let rows = scaled.reduce_to_column(Reduction::Min).cast(DType::F32).into_data();
        assert_eq!(rows, TensorData::from([[0f32], [0.5]]), "{name}");
        assert_eq!((max_at - min_at).into_data(), TensorData::from([[1, 0]]), "{name}");
    }
}

#[test]
fn layers_round_trip_through_json() {
    let layers = (Reduce::new([Statistic::MinAt]).to_row(), Histogram::new(7, [0.1, 0.7]));
    assert_eq!(serde_json::from_str(&serde_json::to_string(&layers).unwrap()).ok(), Some(layers));
}

#[test]
fn statistics_of_bool_match_zeros_and_ones() {
    let values =
        crate::support::Host::random([2, 3, 37, 64], DType::F32, &mut fastrand::Rng::with_seed(61));
    for (name, device) in devices() {
        let mask = values.upload::<Float>(DType::F32, device).greater_elem(0.9);
        let all = Reduce::new(Statistic::ALL);
        for reduce in [all.clone(), all.clone().to_row(), all.to_column()] {
            let [actual, expected] =
                [reduce.forward(mask.clone()), reduce.forward(mask.clone().float())].map(
                    |outputs| {
                        let floats = [outputs.sum, outputs.mean, outputs.min, outputs.max]
                            .map(|output| output.unwrap().into_data());
                        (
                            floats,
                            [outputs.max_at, outputs.nonzero]
                                .map(|output| output.unwrap().into_data()),
                        )
                    },
                );
            assert_eq!(actual, expected, "{name}");
        }
    }
}
