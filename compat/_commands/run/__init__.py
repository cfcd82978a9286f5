"""`run`: starts a program in `_runtime`, or lists the patches that it would get."""
