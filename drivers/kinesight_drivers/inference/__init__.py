"""Running TensorFlow Lite networks on the CPU or on Edge TPUs."""
