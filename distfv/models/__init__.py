"""The models, and the parts of a simulation that they share."""
