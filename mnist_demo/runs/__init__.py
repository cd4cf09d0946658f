"""Training runs: their configuration, their records on disk, and the queue that orders them."""
