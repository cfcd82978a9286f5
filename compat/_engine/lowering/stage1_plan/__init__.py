"""Stage 1: axis specifications, and how each name is split. Plain data; nothing is traced."""
