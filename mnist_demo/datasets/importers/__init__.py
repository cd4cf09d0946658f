"""Import of users' datasets: one reader per file format, and the pipeline that they share."""
