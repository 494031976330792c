"""PBS vocabulary: the values, names and formats that every other package speaks."""
