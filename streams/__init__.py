"""Moving and keeping data: readers, the pipeline, the store and the drivers."""
