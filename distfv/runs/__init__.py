"""Takes a model to its end in a folder of results, with checkpoints on the way."""
