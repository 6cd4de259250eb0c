"""One module for each path through the product. Its `measure(bench)` yields rows of the table."""
