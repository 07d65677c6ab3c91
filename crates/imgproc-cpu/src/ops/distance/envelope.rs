//! Felzenszwalb and Huttenlocher's lower envelope of parabolas, for one line of costs.

use imgproc_plan::ops::distance::INFINITE_COST;

struct Parabola {
    vertex: usize,
    cost: f32,
    /// The coordinate after which it is the lowest so far.
    start: f64,
}

/// Scratch memory that is reused between lines.
#[derive(Default)]
pub struct Envelope(Vec<Parabola>);

impl Envelope {
    /// Replaces each of `costs` with the minimum of `offset² + cost` over the line. Calls `visit`
    /// with each position and its first minimizer, except where the cost is 0 or stays infinite.
    pub fn minimize(&mut self, costs: &mut [f32], mut visit: impl FnMut(usize, usize)) {
        let mut end = 0;
        // A zero is its own minimum, and is nearer than anything beyond it.
        while let Some(zero_count) = costs[end..].iter().position(|&cost| cost != 0.0) {
            let start = end + zero_count;
            end = start + costs[start..].iter().take_while(|&&cost| cost != 0.0).count();
            self.0.clear();
            for (vertex, &cost) in costs.iter().enumerate().take(end + 1).skip(start.max(1) - 1) {
                if cost < INFINITE_COST {
                    self.push_parabola(vertex, cost);
                }
            }
            let Some((mut lowest, mut others)) = self.0.split_first() else { continue };
            for (position, output) in (start..).zip(&mut costs[start..end]) {
                while let [next, rest @ ..] = others
                    && next.start < position as f64
                {
                    (lowest, others) = (next, rest);
                }
                *output = (position.abs_diff(lowest.vertex) as f32).powi(2) + lowest.cost;
                visit(position, lowest.vertex);
            }
        }
    }

    #[inline(always)]
    fn push_parabola(&mut self, vertex: usize, cost: f32) {
        let mut start = f64::NEG_INFINITY;
        while let Some(top) = self.0.last() {
            let slope = (f64::from(cost) - f64::from(top.cost)) / (vertex - top.vertex) as f64;
            start = 0.5 * (slope + (vertex + top.vertex) as f64);
            if start > top.start {
                break;
            }
            self.0.pop();
        }
        self.0.push(Parabola { vertex, cost, start });
    }
}
