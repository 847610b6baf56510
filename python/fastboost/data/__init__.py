"""From tables as people have them to the numbers that the engine reads."""
