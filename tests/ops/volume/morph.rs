//! The morphology of volumes against its definition.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;
use fastrand::Rng;

use crate::morph::reference::{OPERATIONS, apply_border, compose_operation};
use crate::morph::runner::{MASK, create_image, get_value_range, run_morph};
use crate::support::{Host, View, devices, gradient, sample_devices};

#[derive(Debug)]
struct Case {
    element: Element,
    /// The entries of `element` relative to its anchor, in row-major order.
    offsets: Vec<[isize; 3]>,
    border: Border,
}

impl Case {
    fn cross(border: Border) -> Self {
        let offsets =
            vec![[-1, 0, 0], [0, -1, 0], [0, 0, -1], [0; 3], [0, 0, 1], [0, 1, 0], [1, 0, 0]];
        Self { element: Element::cross_3d([3; 3]), offsets, border }
    }

    fn random(rng: &mut Rng, shape_index: usize) -> Self {
        let size = [(); 3].map(|()| rng.usize(1..6));
        let anchor = size.map(|side| rng.usize(..side));
        let list_offsets = |size @ [_, height, width]: [usize; 3], anchor: [usize; 3]| {
            (0..size.iter().product()).map(move |index: usize| {
                let entry = [index / (height * width), index / width % height, index % width];
                [0, 1, 2].map(|axis| entry[axis] as isize - anchor[axis] as isize)
            })
        };
        let offsets = list_offsets(size, anchor);
        let (element, offsets) = match shape_index % 4 {
            0 => (Element::cuboid(size).anchor_3d(anchor), offsets.collect()),
            1 => {
                let is_on_axis =
                    |offset: &[isize; 3]| offset.iter().filter(|&&value| value != 0).count() <= 1;
                (Element::cross_3d(size).anchor_3d(anchor), offsets.filter(is_on_axis).collect())
            }
            2 => {
                let is_inside = |[z, y, x]: &[isize; 3]| 9 * z * z + 4 * y * y + 4 * x * x <= 36;
                let offsets = list_offsets([7; 3], [3; 3]).filter(is_inside).collect();
                (Element::ball_with_spacing(3.0, [1.5, 1.0, 1.0]), offsets)
            }
            _ => {
                let entries: Vec<bool> =
                    (0..offsets.len()).map(|index| index == 0 || rng.u8(..3) == 0).collect();
                let offsets =
                    offsets.zip(&entries).filter(|pair| *pair.1).map(|pair| pair.0).collect();
                (Element::mask_3d(size, entries).anchor_3d(anchor), offsets)
            }
        };
        let constant = Border::Constant(rng.u8(..2).into());
        let borders = [
            Border::Ignore,
            Border::Ignore,
            constant,
            Border::Replicate,
            Border::Reflect,
            Border::Reflect101,
        ];
        Self { element, offsets, border: rng.choice(borders).unwrap() }
    }

    fn to_morph(&self, operation: Operation) -> Morph {
        Morph::new(operation, MorphOptions::new(self.element.clone()).border(self.border))
    }

    /// The values under the element at `index`, each with its index unless it is the border constant.
    fn list_window(
        &self,
        volumes: &Host,
        index: [usize; 4],
        sign: isize,
    ) -> impl Iterator<Item = (f64, Option<[usize; 4]>)> {
        self.offsets.iter().filter_map(move |offset| {
            let source = [1, 2, 3].map(|axis| {
                apply_border(
                    self.border,
                    index[axis] as isize + sign * offset[axis - 1],
                    volumes.shape[axis],
                )
            });
            match (source, self.border) {
                ([Some(z), Some(y), Some(x)], _) => {
                    Some((volumes.get([index[0], z, y, x]), Some([index[0], z, y, x])))
                }
                (_, Border::Constant(value)) => Some((value, None)),
                _ => None,
            }
        })
    }

    fn compute_expected(&self, operation: Operation, volumes: &Host, range: [f64; 2]) -> Host {
        let create_filter = |identity: f64, is_better: fn(f64, f64) -> bool| {
            move |volumes: &Host, sign| {
                Host::from_fn(volumes.shape, |index| {
                    self.list_window(volumes, index, sign).fold(identity, |best, (value, _)| {
                        if value.is_nan() || is_better(value, best) { value } else { best }
                    })
                })
            }
        };
        let (erode, dilate) =
            (create_filter(range[1], |a, b| a < b), create_filter(range[0], |a, b| a > b));
        compose_operation(operation, volumes, range, erode, dilate)
    }
}

fn check_cases(dtypes: &[DType], case_count: usize, max_width: usize, rng: &mut Rng) {
    for index in 0..case_count {
        let (case, dtype, view) =
            (Case::random(rng, index), rng.choice(dtypes).copied().unwrap(), View::random(rng));
        let shape = [rng.usize(1..3), rng.usize(1..8), rng.usize(1..9), rng.usize(1..max_width)];
        let (volumes, operation) =
            (view.adapt_values(create_image(shape, dtype, rng)), OPERATIONS[index % 7]);
        let expected = case.compute_expected(operation, &volumes, get_value_range(dtype));
        for (name, device) in sample_devices(dtype) {
            let actual = run_morph(&volumes, &case.to_morph(operation), dtype, view, device);
            actual.assert_close(&expected, 0.0, (name, dtype, view, operation, &case));
        }
    }
}

#[test]
fn morph_of_volumes_matches_reference() {
    use DType::*;
    check_cases(&[F32, F16, U8, U8, I16, U16, F64], 14, 24, &mut Rng::with_seed(1));
}

/// A cross has two terms, whose outputs can have different strides.
#[test]
fn dilation_of_volumes_joins_terms_in_any_memory_order() {
    let rng = &mut Rng::with_seed(5);
    let case = Case::cross(Border::Ignore);
    let volumes = create_image([2, 3, 9, 5], DType::F32, rng);
    let expected = case.compute_expected(Operation::Dilate, &volumes, get_value_range(DType::F32));
    for view in [View::ChannelsLast, View::SpacedPixels, View::Transposed, View::BatchSwapped] {
        for (name, device) in devices() {
            run_morph(&volumes, &case.to_morph(Operation::Dilate), DType::F32, view, device)
                .assert_close(&expected, 0.0, (name, view));
        }
    }
}

/// The input stays in use, so no step may overwrite it.
#[test]
fn differences_of_volumes_saturate_and_preserve_input() {
    let rng = &mut Rng::with_seed(6);
    let case = Case::cross(Border::Constant(1.0));
    let operations = [Operation::Gradient, Operation::TopHat, Operation::BlackHat];
    for dtype in [DType::U8, DType::I16, DType::U16, DType::I32] {
        let volumes = Host::random([2, 5, 9, 7], dtype, rng);
        for (name, device) in sample_devices(dtype) {
            let input = View::Dense.upload::<Int>(&volumes, dtype, device);
            for operation in operations {
                let expected = case.compute_expected(operation, &volumes, get_value_range(dtype));
                let actual = View::Dense.download(case.to_morph(operation).forward(input.clone()));
                actual.assert_close(&expected, 0.0, (name, dtype, operation));
            }
            // With this element, both operands of the difference are the input itself.
            let zeros = View::Dense.download(input.clone().top_hat(Element::cuboid([1; 3])));
            assert!(zeros.values.iter().all(|&value| value == 0.0), "{name}: {dtype:?}");
            View::Dense.download(input).assert_close(&volumes, 0.0, (name, dtype));
        }
    }
}

/// The rows span several words of 32 voxels.
#[test]
fn morph_of_volume_masks_matches_reference() {
    check_cases(&[MASK], 28, 140, &mut Rng::with_seed(2));
}

#[test]
fn morph_of_volumes_repeats_iterations() {
    let rng = &mut Rng::with_seed(3);
    for (index, dtype) in [DType::F32, MASK, MASK, DType::U8].into_iter().enumerate() {
        let case = Case { border: Border::Ignore, ..Case::random(rng, index) };
        let volumes = create_image([1, 9, 10, 40], dtype, rng);
        let dilate = |volumes: &Host| {
            case.compute_expected(Operation::Dilate, volumes, get_value_range(dtype))
        };
        let morph =
            Morph::new(Operation::Dilate, MorphOptions::new(case.element.clone()).iterations(2));
        for (name, device) in sample_devices(dtype) {
            run_morph(&volumes, &morph, dtype, View::Dense, device).assert_close(
                &dilate(&dilate(&volumes)),
                0.0,
                (name, &case),
            );
        }
    }
}

/// The values have many ties, which the first entry of the element wins.
#[test]
fn dilation_of_volumes_sends_gradient_to_first_maximum() {
    let rng = &mut Rng::with_seed(4);
    let shape = [2, 5, 6, 7];
    for shape_index in 0..8 {
        let case = Case { border: Border::Ignore, ..Case::random(rng, shape_index) };
        let [volumes, weights] = [(); 2].map(|()| Host::from_fn(shape, |_| rng.u8(1..9).into()));
        let mut sums = std::collections::HashMap::<_, f64>::new();
        Host::from_fn(shape, |index| {
            let maximum = case
                .list_window(&volumes, index, 1)
                .reduce(|best, next| if next.0 > best.0 { next } else { best });
            *sums.entry(maximum.and_then(|maximum| maximum.1)).or_default() += weights.get(index);
            0.0
        });
        let expected = Host::from_fn(shape, |index| sums.get(&Some(index)).copied().unwrap_or(0.0));
        for (name, device) in sample_devices(DType::F32) {
            let dilate = |input| case.to_morph(Operation::Dilate).forward(input);
            gradient(&volumes, &weights, DType::F32, View::Dense, device, dilate).assert_close(
                &expected,
                0.0,
                (name, &case),
            );
        }
    }
}

#[test]
fn morph_of_volumes_rejects_invalid_elements() {
    let device = &devices()[0].1;
    let cases = [
        (Element::cuboid([0, 3, 3]), "the size of `element`"),
        (Element::ball(128), "255"),
        (Element::ball_with_spacing(f64::NAN, [1.0; 3]), "`radius`"),
        (Element::ball_with_spacing(1.0, [0.0, 1.0, 1.0]), "`spacing`"),
        (Element::mask_3d([2; 3], [true; 7]), "`entries`"),
        (Element::mask_3d([2; 3], [false; 8]), "empty"),
        (Element::cuboid([3; 3]).anchor_3d([3, 0, 0]), "`anchor`"),
    ];
    for (element, expected) in cases {
        let result =
            Morph::new(Operation::Erode, element).try_forward(Tensor::<3>::ones([3; 3], device));
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(
        Morph::new(Operation::Erode, Element::ball(1))
            .try_forward(Tensor::<2>::ones([3; 2], device))
            .is_err()
    );
}
