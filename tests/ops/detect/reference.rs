//! Naive NMS in f64, and comparisons with it.

use burn::prelude::*;
use burn_imgproc::{Detections, NmsOptions};

use crate::support::Host;

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// `[left, top, right, bottom]`, or a rotated box.
    pub coordinates: Vec<f64>,
    pub score: f64,
    pub class: i32,
    pub index: usize,
}

type Point = [f64; 2];

fn get_corners(rotated: &[f64]) -> Vec<Point> {
    let &[x, y, width, height, degrees] = rotated else { panic!("a rotated box has five values") };
    let (sine, cosine) = degrees.to_radians().sin_cos();
    let offsets = [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]];
    let scaled = offsets.map(|[u, v]| [u * width, v * height]);
    scaled.map(|[u, v]| [x + u * cosine - v * sine, y + u * sine + v * cosine]).into()
}

fn get_edges(polygon: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    (0..polygon.len()).map(|index| (polygon[index], polygon[(index + 1) % polygon.len()]))
}

/// Clips one box by each edge of the other (Sutherland-Hodgman), and applies the shoelace formula.
fn intersect_rotated(a: &[f64], b: &[f64]) -> f64 {
    let polygon = get_edges(&get_corners(a)).fold(get_corners(b), |polygon, (from, to)| {
        let get_side =
            |[x, y]: Point| (to[0] - from[0]) * (y - from[1]) - (to[1] - from[1]) * (x - from[0]);
        let mut clipped = Vec::new();
        for (p, q) in get_edges(&polygon) {
            let (p_side, q_side) = (get_side(p), get_side(q));
            clipped.extend((p_side >= 0.0).then_some(p));
            if p_side * q_side < 0.0 {
                let fraction = p_side / (p_side - q_side);
                clipped.push([0, 1].map(|axis| p[axis] + fraction * (q[axis] - p[axis])));
            }
        }
        clipped
    });
    get_edges(&polygon).map(|(p, q)| p[0] * q[1] - p[1] * q[0]).sum::<f64>() / 2.0
}

pub fn compute_iou(a: &[f64], b: &[f64]) -> f64 {
    let (intersection, area_sum) = if a.len() == 5 {
        (intersect_rotated(a, b), a[2] * a[3] + b[2] * b[3])
    } else {
        let overlap = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
        let get_area = |corners: &[f64]| (corners[2] - corners[0]) * (corners[3] - corners[1]);
        (overlap(0) * overlap(1), get_area(a) + get_area(b))
    };
    intersection / (area_sum - intersection)
}

/// `candidates` are in the order that breaks ties. For small integer coordinates, the rounded IoU
/// is the one that torchvision computes in f32.
pub fn suppress(mut candidates: Vec<Candidate>, options: &NmsOptions) -> Vec<Candidate> {
    let threshold = options.score_threshold.map(f64::from);
    candidates.retain(|item| !item.score.is_nan() && threshold.is_none_or(|low| item.score > low));
    candidates.sort_by(|a, b| b.score.partial_cmp(&a.score).unwrap());
    let mut kept: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        let suppresses = |other: &Candidate| {
            (options.class_agnostic || other.class == candidate.class)
                && f64::from(compute_iou(&other.coordinates, &candidate.coordinates) as f32)
                    > options.iou_threshold
        };
        if kept.len() < options.max_detections && !kept.iter().any(suppresses) {
            kept.push(candidate);
        }
    }
    kept
}

/// Compares all outputs, including the padding. `tolerance` is for the boxes and the scores.
#[track_caller]
pub fn assert_detections(
    actual: Detections,
    expected: &[Vec<Candidate>],
    tolerance: f64,
    context: impl std::fmt::Debug,
) {
    let [_, capacity, box_len] = actual.boxes.dims();
    let tabulate = |len, padding, get_value: &dyn Fn(&Candidate, usize) -> f64| {
        Host::from_fn([1, expected.len(), capacity, len], |[_, row, rank, index]| {
            expected[row].get(rank).map_or(padding, |item| get_value(item, index))
        })
    };
    let download_integers =
        |tensor: Tensor<2, Int>| Host::download(tensor.unsqueeze_dims::<4>(&[0, 3]));
    let indices = tabulate(1, -1.0, &|item, _| item.index as f64);
    download_integers(actual.indices).assert_close(&indices, 0.0, ("indices", &context));
    let classes = tabulate(1, -1.0, &|item, _| item.class.into());
    download_integers(actual.classes).assert_close(&classes, 0.0, ("classes", &context));
    let scores = tabulate(1, 0.0, &|item, _| item.score);
    Host::download(actual.scores.unsqueeze_dims(&[0, 3])).assert_close(
        &scores,
        tolerance,
        ("scores", &context),
    );
    let boxes = tabulate(box_len, 0.0, &|item, index| item.coordinates[index]);
    Host::download(actual.boxes.unsqueeze()).assert_close(&boxes, tolerance, ("boxes", &context));
    let counts: Vec<_> = actual.counts.into_data().iter::<i32>().map(|n| n as usize).collect();
    assert_eq!(counts, expected.iter().map(Vec::len).collect::<Vec<_>>(), "{context:?}");
}
