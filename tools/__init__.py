"""All that is not the product: the build, the benchmark, conformance and the GPU check."""
