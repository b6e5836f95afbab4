"""What follows a tree: how many clusters there are, which rows are odd, and top-down trees."""
