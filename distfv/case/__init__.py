"""Case files: their schema, and the way from one to a model's description."""
