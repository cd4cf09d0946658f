"""Components of the Train page: run configuration, live monitoring and replay."""
