"""Gradient boosting in plain NumPy, by brute force. It imports nothing of fastboost."""
