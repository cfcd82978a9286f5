"""Stage 3: choose how many of the rows on a device to vectorise together."""
