"""Stage 2: trace the body, and annotate each equation with the names that it concerns."""
