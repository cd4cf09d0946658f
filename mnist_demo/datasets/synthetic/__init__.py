"""Synthetic handwriting from stroke templates: digit forms that MNIST lacks, and non-digits."""
