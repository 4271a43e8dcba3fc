"""What an equation may use besides arithmetic, `abs`, whole powers, comparisons, &, | and ~."""

from distfv.kernels.ops import exp, log, maximum, minimum, power, shift, sqrt, where

__all__ = ["exp", "log", "maximum", "minimum", "power", "shift", "sqrt", "where"]
