use burn::prelude::*;
use burn_imgproc_surf::{Features, Keypoint, Keypoints, Matcher, Surf, SurfOptions};

use super::common::{
    HostFeatures, compute_distance, create_crops, create_detector, download_features,
    get_reference_options, load_image, upload_u8,
};
use crate::support::devices;

#[test]
fn matcher_on_rotated_image_has_opencv_inlier_rate() {
    for (name, device) in devices() {
        let [from, to] = ["camera", "camera_warped"]
            .map(|image| create_detector().forward(upload_u8(&load_image(image), device)));
        let [original, warped] = [&from, &to].map(|image| image.keypoints.download().remove(0));
        let is_inlier = |&&(from_row, to_row): &&(usize, usize)| {
            let (Keypoint { x, y, .. }, actual) = (original[from_row], warped[to_row]);
            let (x, y) = (0.69282 * x + 0.4 * y - 23.7156, -0.4 * x + 0.69282 * y + 180.6844);
            (x - actual.x).hypot(y - actual.y) < 3.0
        };
        for (ratio, count, expected) in [(0.7, 135, 0.852), (0.75, 174, 0.77), (0.8, 203, 0.704)] {
            for same_sign in [false, true] {
                let matcher = Matcher { ratio, same_sign, cross_check: false };
                let pairs = matcher.forward(&from, &to).download().remove(0);
                let rate = pairs.iter().filter(is_inlier).count() as f64 / pairs.len() as f64;
                assert!((rate - expected).abs() < 0.02, "{name}: {matcher:?} gives {rate}");
                assert!(pairs.len().abs_diff(count) <= count / 20, "{name}: {}", pairs.len());
            }
        }
    }
}

fn match_on_host(from: &HostFeatures, to: &HostFeatures, matcher: &Matcher) -> Vec<(usize, usize)> {
    let sort_by_distance = |(_, query): &(Keypoint, Vec<f32>), candidates: &HostFeatures| {
        let mut distances: Vec<_> = (candidates.iter().enumerate())
            .map(|(row, (_, candidate))| (compute_distance(query, candidate), row))
            .collect();
        distances.sort_by(|a, b| a.0.total_cmp(&b.0));
        distances
    };
    let find_match = |(from_row, feature): (usize, &(Keypoint, _))| {
        let neighbours = sort_by_distance(feature, to);
        let &(distance, to_row) = neighbours.first()?;
        let passes_ratio = neighbours.get(1).is_none_or(|next| distance < matcher.ratio * next.0);
        let passes_sign = !matcher.same_sign || feature.0.laplacian == to[to_row].0.laplacian;
        let passes_cross_check =
            !matcher.cross_check || sort_by_distance(&to[to_row], from)[0].1 == from_row;
        (passes_ratio && passes_sign && passes_cross_check).then_some((from_row, to_row))
    };
    from.iter().enumerate().filter_map(find_match).collect()
}

#[test]
fn matcher_with_broadcast_image_matches_reference() {
    let mut images = create_crops(3, [150, 170]);
    images.values[2 * 150 * 170..].fill(9.0);
    for (name, device) in devices() {
        for (extended, same_sign, cross_check) in [(false, false, true), (true, true, false)] {
            let surf = Surf::new(SurfOptions { extended, ..get_reference_options() });
            let [single, batch] = [&create_crops(1, [120, 200]), &images]
                .map(|images| surf.forward(upload_u8(images, device)));
            let matcher = Matcher { ratio: 0.95, same_sign, cross_check };
            let (host_single, host_batch) =
                (&download_features(&single)[0], download_features(&batch));
            let forward: Vec<_> =
                host_batch.iter().map(|to| match_on_host(host_single, to, &matcher)).collect();
            let reverse: Vec<_> =
                host_batch.iter().map(|from| match_on_host(from, host_single, &matcher)).collect();
            assert!(forward[1].len() > 10 && forward[2].is_empty());
            assert_eq!(matcher.forward(&single, &batch).download(), forward, "{name}");
            assert_eq!(matcher.forward(&batch, &single).download(), reverse, "{name}");
        }
    }
}

/// Features in which only the last row has an angle.
fn create_sparse_features(row_count: usize, device: &Device) -> Features {
    let mut table = vec![-1f32; row_count * 8];
    table[(row_count - 1) * 8..].fill(0.0);
    let keypoints = Keypoints {
        table: Tensor::from_data(TensorData::new(table, [1, row_count, 8]), device),
        counts: Tensor::from_ints([row_count as i32], device),
    };
    let descriptors = TensorData::new(vec![0f32; row_count * 64], [1, row_count, 64]);
    Features { keypoints, descriptors: Tensor::from_data(descriptors, device) }
}

// Mesa's software driver ends a shader's loops after 65,535 iterations.

#[test]
fn matcher_finds_last_of_2_pow_19_candidates() {
    const ROW_COUNT: usize = 1 << 19;
    for (name, device) in devices() {
        let [from, to] = [1, ROW_COUNT].map(|count| create_sparse_features(count, device));
        let pairs = Matcher::default().forward(&from, &to).download();
        assert_eq!(pairs, [[(0, ROW_COUNT - 1)]], "{name}");
    }
}

#[test]
fn cross_check_keeps_match_beyond_row_65535() {
    const ROW_COUNT: usize = 66_000;
    let matcher = Matcher { cross_check: true, ..Default::default() };
    for (name, device) in devices() {
        let [from, to] = [ROW_COUNT, 2].map(|count| create_sparse_features(count, device));
        assert_eq!(matcher.forward(&from, &to).download(), [[(ROW_COUNT - 1, 1)]], "{name}");
    }
}
