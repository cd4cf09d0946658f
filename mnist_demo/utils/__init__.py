"""Storage, caching, subprocess and CSV utilities with no machine learning logic."""
