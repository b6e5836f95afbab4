"""Functions on a finished tree. Each starts from `tree.check_tree`, and none recurses."""
