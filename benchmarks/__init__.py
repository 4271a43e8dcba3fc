"""The measurements in docs/performance.md. `scripts/benchmark` runs them."""
