"""The fitted model, which knows nothing of training."""
