"""Everything that happens once per round."""
