//! Candidates in a kernel: their loading, their tile in shared memory, and their comparison.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use imgproc_plan::ops::detect::{
    BoxEncoding, BoxEncodingLaunch, BoxPairs, BoxRotation, NmsPlan, PredictionLayout,
    compute_aligned_area, compute_rotated_area, compute_rotation, decode_box,
    intersect_aligned_boxes, intersect_rotated_boxes,
};

use crate::device::launch::bind_buffer;
use crate::primitives::math::is_finite;

/// An entry of a run: the score key of a candidate, and the complement of its id.
pub type Entry = Vector<u32, Const<2>>;

type Coordinates = Vector<f32, Const<4>>;
type Direction = Vector<f32, Const<2>>;

const FRACTION_BIT_COUNT: u32 = 23;
const IMPLICIT_BIT: u32 = 1 << FRACTION_BIT_COUNT;

/// 2⁻²⁰. If the intersection is further than this from `threshold * union`, relative to that
/// product, then no rounding can change their order.
const ROUNDING_MARGIN: f32 = 1.0 / (1 << 20) as f32;

#[derive(CubeType, CubeLaunch)]
pub struct PredictionStrides {
    image: usize,
    anchor: usize,
    pub channel: usize,
}

#[cube]
impl PredictionStrides {
    pub fn get_offset(&self, image: usize, anchor: usize, channel: usize) -> usize {
        image * self.image + anchor * self.anchor + channel * self.channel
    }
}

pub fn bind_strides(tensor: &TensorHandle, layout: &PredictionLayout) -> PredictionStridesLaunch {
    let [image, anchor, channel] = layout.order_axes(tensor.strides());
    PredictionStridesLaunch { image, anchor, channel }
}

/// What a kernel needs to turn an id into a [`Candidate`], except the buffer of the boxes.
#[derive(CubeType, CubeLaunch)]
pub struct CandidateLayout {
    strides: PredictionStrides,
    encoding: BoxEncoding,
    angle_channel: usize,
    angle_scale: f32,
    classes: Box<[u32]>,
    class_strides: PredictionStrides,
    has_classes: u32,
    class_count: u32,
    segments_per_image: usize,
}

pub fn bind_candidate_layout(
    boxes: &TensorHandle,
    classes: Option<&TensorHandle>,
    plan: &NmsPlan,
) -> CandidateLayoutLaunch {
    let layout = &plan.layout;
    let BoxEncoding { y_index, has_size, has_center } = layout.box_encoding();
    let [image, anchor] = [0, 1].map(|axis| classes.map_or(0, |classes| classes.strides()[axis]));
    CandidateLayoutLaunch {
        strides: bind_strides(boxes, layout),
        encoding: BoxEncodingLaunch { y_index, has_size, has_center },
        angle_channel: layout.angle.map_or(0, |angle| angle.index),
        angle_scale: layout.angle.map_or(0.0, |angle| angle.scale),
        classes: bind_buffer(&classes.unwrap_or(boxes).handle, 4),
        class_strides: PredictionStridesLaunch { image, anchor, channel: 0 },
        has_classes: classes.is_some().into(),
        class_count: layout.class_count as u32,
        segments_per_image: plan.segments_per_image(),
    }
}

/// A decoded box with its class.
#[derive(CubeType)]
pub struct Candidate {
    pub pairs: BoxPairs,
    /// In degrees. It is 0 for an axis-aligned box.
    pub angle: f32,
    pub rotation: BoxRotation,
    pub class: u32,
}

#[cube]
pub fn create_candidate(pairs: BoxPairs, angle: f32, class: u32) -> Candidate {
    Candidate { pairs, angle, rotation: compute_rotation(angle), class }
}

/// The anchor of an entry.
#[cube]
pub fn get_anchor(entry: Entry, layout: &CandidateLayout) -> u32 {
    (entry.extract(1usize) ^ u32::MAX) / layout.class_count
}

/// Loads and decodes the box of `entry`.
#[cube]
pub fn load_candidate<B: Numeric>(
    boxes: &[B],
    layout: &CandidateLayout,
    segment: usize,
    entry: Entry,
    #[comptime] is_rotated: bool,
) -> Candidate {
    let (image, anchor) = (segment / layout.segments_per_image, get_anchor(entry, layout));
    let (strides, y_index) = (&layout.strides, layout.encoding.y_index);
    let y = strides.get_offset(image, anchor as usize, y_index);
    let x = strides.get_offset(image, anchor as usize, 1 - y_index);
    let pairs = BoxPairs {
        first_x: f32::cast_from(boxes[x]),
        first_y: f32::cast_from(boxes[y]),
        second_x: f32::cast_from(boxes[x + 2 * strides.channel]),
        second_y: f32::cast_from(boxes[y + 2 * strides.channel]),
    };
    let mut angle = 0.0f32;
    if comptime!(is_rotated) {
        let offset = strides.get_offset(image, anchor as usize, layout.angle_channel);
        angle = f32::cast_from(boxes[offset]) * layout.angle_scale;
    }
    let mut class = (entry.extract(1usize) ^ u32::MAX) - anchor * layout.class_count;
    if layout.has_classes != 0 {
        class = layout.classes[layout.class_strides.get_offset(image, anchor as usize, 0usize)];
    }
    create_candidate(decode_box(&pairs, &layout.encoding), angle, class)
}

/// When one candidate suppresses another.
#[derive(CubeType, CubeLaunch)]
pub struct SuppressionRule {
    iou_threshold: f32,
    /// The bits in which the classes must be equal.
    class_mask: u32,
    /// A zero that the compiler does not know.
    opaque_zero: u32,
}

pub fn bind_suppression_rule(plan: &NmsPlan) -> SuppressionRuleLaunch {
    SuppressionRuleLaunch {
        iou_threshold: plan.iou_threshold(),
        class_mask: if plan.options.class_agnostic { 0 } else { u32::MAX },
        opaque_zero: 0,
    }
}

/// Returns `product` in a form that the compiler cannot fuse with a following addition. A fused
/// multiply-add rounds differently from the CPU.
#[cube]
fn prevent_contraction(product: f32, rule: &SuppressionRule) -> f32 {
    f32::from_bits(product.to_bits() ^ rule.opaque_zero)
}

#[cube]
fn get_significand(value: f32) -> u32 {
    (value.to_bits() & (IMPLICIT_BIT - 1)) | IMPLICIT_BIT
}

/// Whether the correctly rounded `intersection / union_area` is greater than `threshold`. A shader's
/// division may be 2.5 ULP off, so this does not divide.
///
/// The rounded quotient is greater if the exact one is above the midpoint between `threshold` and
/// the next f32. Near that point, the significands decide. Their products have up to 50 bits, but
/// differ by less than 2³⁰, so the difference of the low words has the right sign.
#[cube]
fn is_quotient_greater(intersection: f32, union_area: f32, threshold: f32) -> bool {
    let product = threshold * union_area;
    let mut is_greater = intersection > product;
    if (intersection - product).abs() < product * ROUNDING_MARGIN {
        let shift = (intersection.to_bits() >> FRACTION_BIT_COUNT) + (127 + FRACTION_BIT_COUNT + 1)
            - (union_area.to_bits() >> FRACTION_BIT_COUNT)
            - (threshold.to_bits() >> FRACTION_BIT_COUNT);
        let midpoint = 2 * get_significand(threshold) + 1;
        let difference =
            (get_significand(intersection) << shift) - midpoint * get_significand(union_area);
        is_greater = i32::reinterpret(difference) > 0;
    }
    is_greater && is_finite(union_area)
}

/// One candidate for each unit, in shared memory.
#[derive(CubeType)]
pub struct CandidateTile {
    coordinates: Shared<[Coordinates]>,
    directions: Shared<[Direction]>,
    classes: Shared<[u32]>,
    #[cube(comptime)]
    is_rotated: bool,
}

#[cube]
impl CandidateTile {
    pub fn new(#[comptime] len: usize, #[comptime] is_rotated: bool) -> Self {
        CandidateTile {
            coordinates: Shared::<[Coordinates]>::new_slice(len),
            directions: Shared::<[Direction]>::new_slice(comptime!(if is_rotated {
                len
            } else {
                1
            })),
            classes: Shared::<[u32]>::new_slice(len),
            is_rotated,
        }
    }

    /// Replaces the tile with the `candidate` of each unit. It has barriers before and after.
    pub fn fill(&mut self, candidate: &Candidate) {
        let unit = UNIT_POS as usize;
        sync_cube();
        let mut coordinates = Coordinates::new(candidate.pairs.first_x);
        coordinates.insert(1usize, candidate.pairs.first_y);
        coordinates.insert(2usize, candidate.pairs.second_x);
        coordinates.insert(3usize, candidate.pairs.second_y);
        self.coordinates[unit] = coordinates;
        self.classes[unit] = candidate.class;
        if comptime!(self.is_rotated) {
            let mut direction = Direction::new(candidate.rotation.cosine);
            direction.insert(1usize, candidate.rotation.sine);
            self.directions[unit] = direction;
        }
        sync_cube();
    }

    /// Whether the candidate in `slot`, if it is kept, suppresses `candidate`.
    pub fn suppresses(&self, slot: usize, candidate: &Candidate, rule: &SuppressionRule) -> bool {
        let mut is_suppressed = false;
        if (self.classes[slot] ^ candidate.class) & rule.class_mask == 0 {
            let coordinates = self.coordinates[slot];
            let pairs = BoxPairs {
                first_x: coordinates.extract(0usize),
                first_y: coordinates.extract(1usize),
                second_x: coordinates.extract(2usize),
                second_y: coordinates.extract(3usize),
            };
            let other = &candidate.pairs;
            let intersection = if comptime!(self.is_rotated) {
                let direction = self.directions[slot];
                let rotation = BoxRotation {
                    cosine: direction.extract(0usize),
                    sine: direction.extract(1usize),
                };
                intersect_rotated_boxes(&pairs, &rotation, other, &candidate.rotation)
            } else {
                intersect_aligned_boxes(&pairs, other)
            };
            if intersection > 0.0 {
                let union_area = prevent_contraction(self.compute_area(&pairs), rule)
                    + prevent_contraction(self.compute_area(other), rule)
                    - prevent_contraction(intersection, rule);
                is_suppressed = is_quotient_greater(intersection, union_area, rule.iou_threshold);
            }
        }
        is_suppressed
    }

    fn compute_area(&self, pairs: &BoxPairs) -> f32 {
        if comptime!(self.is_rotated) {
            compute_rotated_area(pairs)
        } else {
            compute_aligned_area(pairs)
        }
    }
}
