"""Running neural networks. Each file in `runtimes` is one place where they can run."""
