"""The pipeline: one transaction for each batch, the table of streams, and the live, replay and parallel drivers."""
