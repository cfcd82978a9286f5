"""One module for each kind of use. Each has `check(context)`, which reports and edits."""
