//! Morphology in f64, directly from its definition.

use burn_imgproc::prelude::*;
use fastrand::Rng;

use crate::support::Host;

pub const OPERATIONS: [Operation; 7] = [
    Operation::Erode,
    Operation::Dilate,
    Operation::Open,
    Operation::Close,
    Operation::Gradient,
    Operation::TopHat,
    Operation::BlackHat,
];

#[derive(Clone, Debug)]
pub struct Case {
    pub operation: Operation,
    pub size: [usize; 2],
    pub entries: Vec<bool>,
    pub anchor: [usize; 2],
    pub iterations: usize,
    pub border: Border,
    pub region: Option<[[usize; 2]; 2]>,
}

impl Case {
    pub fn rect(operation: Operation, size: [usize; 2]) -> Self {
        let (entries, anchor) = (vec![true; size[0] * size[1]], size.map(|side| side / 2));
        Self {
            operation,
            size,
            entries,
            anchor,
            iterations: 1,
            border: Border::Ignore,
            region: None,
        }
    }

    /// A rectangle or a random mask with sides up to `max_side`, for an image of `image_size`.
    pub fn random(rng: &mut Rng, max_side: usize, is_rect: bool, image_size: [usize; 2]) -> Self {
        let mut case =
            Self::rect(rng.choice(OPERATIONS).unwrap(), [(); 2].map(|()| rng.usize(1..=max_side)));
        if !is_rect {
            let (density, set_index) = (rng.f32(), rng.usize(..case.entries.len()));
            case.entries = (0..case.entries.len())
                .map(|index| index == set_index || rng.f32() < density)
                .collect();
        }
        if rng.bool() {
            case.anchor = case.size.map(|side| rng.usize(..side));
        }
        case.iterations = rng.choice([0, 1, 1, 1, 1, 1, 2, 3]).unwrap();
        let constant = Border::Constant(rng.u8(..2).into());
        let borders = [
            Border::Ignore,
            Border::Ignore,
            constant,
            Border::Replicate,
            Border::Reflect,
            Border::Reflect101,
        ];
        case.border = rng.choice(borders).unwrap();
        if rng.u8(..4) == 0 {
            let origin = image_size.map(|side| rng.usize(..side));
            case.region =
                Some([origin, [0, 1].map(|axis| rng.usize(1..=image_size[axis] - origin[axis]))]);
        }
        case
    }

    pub fn to_morph(&self) -> Morph {
        let element = Element::mask(self.size, self.entries.iter().copied()).anchor(self.anchor);
        let options = MorphOptions::new(element).iterations(self.iterations).border(self.border);
        Morph::new(self.operation, MorphOptions { region: self.region, ..options })
    }

    /// The output for a type whose values span `[lowest, highest]`. A difference saturates there.
    pub fn compute_expected(&self, image: &Host, [lowest, highest]: [f64; 2]) -> Host {
        let erode = |image: &Host, sign| self.apply_iterations(image, sign, highest, |a, b| a < b);
        let dilate = |image: &Host, sign| self.apply_iterations(image, sign, lowest, |a, b| a > b);
        let output = compose_operation(self.operation, image, [lowest, highest], erode, dilate);
        let Some([[top, left], [height, width]]) = self.region else { return output };
        let [n, c, ..] = image.shape;
        Host::from_fn([n, c, height, width], |[n, c, y, x]| output.get([n, c, top + y, left + x]))
    }

    /// All iterations of an erosion or dilation. A `sign` of -1 reflects the element.
    fn apply_iterations(
        &self,
        image: &Host,
        sign: isize,
        identity: f64,
        is_better: fn(f64, f64) -> bool,
    ) -> Host {
        // OpenCV merges the iterations of a rectangle, which matters with a reflecting border.
        let is_rect = self.entries.iter().all(|&entry| entry);
        let (scale, repeat_count) =
            if is_rect { (self.iterations, 1) } else { (1, self.iterations) };
        let [height, width] = self.size.map(|side| (side - 1) * scale + 1);
        let get_offset = |index: usize, axis: usize| {
            sign * (index as isize - (self.anchor[axis] * scale) as isize)
        };
        let offsets: Vec<[isize; 2]> = (0..height * width)
            .filter(|&index| is_rect || self.entries[index])
            .map(|index| [get_offset(index / width, 0), get_offset(index % width, 1)])
            .collect();
        (0..repeat_count).fold(image.clone(), |image, _| {
            Host::from_fn(image.shape, |[n, c, y, x]| {
                let values = offsets.iter().filter_map(|[dy, dx]| {
                    let source = apply_border(self.border, y as isize + dy, image.shape[2])
                        .zip(apply_border(self.border, x as isize + dx, image.shape[3]));
                    match (source, self.border) {
                        (Some((y, x)), _) => Some(image.get([n, c, y, x])),
                        (None, Border::Constant(value)) => Some(value),
                        (None, _) => None,
                    }
                });
                values.fold(identity, |best, value| {
                    if value.is_nan() || is_better(value, best) { value } else { best }
                })
            })
        })
    }
}

/// The index that `border` reads for `coordinate` on an axis of `len`, if it reads a pixel.
pub fn apply_border(border: Border, mut coordinate: isize, len: usize) -> Option<usize> {
    let last = len as isize - 1;
    while coordinate < 0 || coordinate > last {
        let edge = if coordinate < 0 { 0 } else { last };
        coordinate = match border {
            Border::Ignore | Border::Constant(_) => return None,
            Border::Reflect => 2 * edge - coordinate + (coordinate - edge).signum(),
            Border::Reflect101 if len > 1 => 2 * edge - coordinate,
            _ => edge,
        };
    }
    Some(coordinate as usize)
}

/// Composes `operation` from `erode` and `dilate`, whose second argument is -1 for the reflected
/// element. A difference saturates at the ends of the range.
pub fn compose_operation(
    operation: Operation,
    image: &Host,
    [lowest, highest]: [f64; 2],
    erode: impl Fn(&Host, isize) -> Host,
    dilate: impl Fn(&Host, isize) -> Host,
) -> Host {
    let subtract = |a: &Host, b: &Host| {
        Host::from_fn(a.shape, |index| (a.get(index) - b.get(index)).clamp(lowest, highest))
    };
    match operation {
        Operation::Erode => erode(image, 1),
        Operation::Dilate => dilate(image, 1),
        Operation::Open => dilate(&erode(image, 1), -1),
        Operation::Close => erode(&dilate(image, 1), -1),
        Operation::Gradient => subtract(&dilate(image, 1), &erode(image, 1)),
        Operation::TopHat => subtract(image, &dilate(&erode(image, 1), -1)),
        Operation::BlackHat => subtract(&erode(&dilate(image, 1), -1), image),
        other => panic!("{other:?} has no reference"),
    }
}
