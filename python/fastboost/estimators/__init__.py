"""The public estimators: recipes over the one loop."""
