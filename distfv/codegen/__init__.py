"""From a Python function to source text: trace, schedule, print."""
