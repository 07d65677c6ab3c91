mod device_frames;
mod pool;
mod replay;
mod stress;
mod support;
