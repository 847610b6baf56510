"""Ways in and out of a model, one file for each."""
