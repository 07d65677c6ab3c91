mod disc;
mod transform;
