//! A direct implementation in f64, and a test volume.

use burn_imgproc::LevelSetOptions;
use fastrand::Rng;

use crate::support::Host;

/// The initial φ.
pub fn create_sphere(shape: [usize; 4], options: &LevelSetOptions) -> Host {
    let [_, sides @ ..] = shape;
    let radius = options.sphere_scale * (sides.iter().sum::<usize>() / 6) as f64;
    Host::from_fn(shape, |[_, coordinates @ ..]| {
        let squares: usize =
            coordinates.iter().zip(sides).map(|(index, len)| index.abs_diff(len / 2).pow(2)).sum();
        if squares as f64 <= radius * radius { 1.0 } else { -1.0 }
    })
}

/// φ and the iteration count of one volume.
pub fn compute_reference(volume: &Host, options: &LevelSetOptions) -> (Host, usize) {
    let mut phi = create_sphere(volume.shape, options);
    let get_density = |t: usize, s: f64| {
        (-0.5 * (t as f64 / s).powi(2)).exp() / (s * std::f64::consts::TAU.sqrt())
    };
    let sigmas = options.spacing.iter().map(|spacing| options.sigma / spacing);
    let axes: Vec<_> =
        sigmas.map(|s| (s, (1..).take_while(|&t| get_density(t, s) >= 0.01).count())).collect();
    let mut previous_count = 1.0;
    for iteration in 1..=options.iterations {
        phi = crate::resize::blur::compute_reference(&phi, &axes);
        let [(inside, count), (outside, outside_count)] = [true, false].map(|is_inside| {
            let region =
                volume.values.iter().zip(&phi.values).filter(|(_, phi)| (**phi > 0.0) == is_inside);
            let (sum, count) =
                region.fold((0.0, 0.0), |(sum, count), (value, _)| (sum + value, count + 1.0));
            (sum / count, count)
        });
        for (phi, value) in phi.values.iter_mut().zip(&volume.values) {
            let is_outside = (value - inside).abs() > (value - outside).abs();
            *phi += options.delta
                * if is_outside { -count / outside_count } else { outside_count / count };
            *phi = phi.clamp(-options.threshold, options.threshold);
        }
        if std::mem::replace(&mut previous_count, count) == count && !options.force_iterations {
            return (phi, iteration);
        }
    }
    (phi, options.iterations)
}

/// A bright box in noise, `margin` voxels from each end of the rows.
pub fn create_noisy_box(shape: [usize; 4], margin: usize, rng: &mut Rng) -> Host {
    Host::from_fn(shape, |[.., y, x]| {
        let is_bright = (3..shape[2] - 4).contains(&y) && (margin..shape[3] - margin).contains(&x);
        f64::from(rng.u8(..60)) + if is_bright { 100.0 } else { 0.0 }
    })
}
