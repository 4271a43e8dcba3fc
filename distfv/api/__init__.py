"""The Python interface, which `distfv` itself offers under the same names."""
