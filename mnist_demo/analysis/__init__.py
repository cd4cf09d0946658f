"""Metrics, comparisons and explanations of model predictions."""

# In gray levels. Defined here so that the Python API can read it without importing NumPy.
DEFAULT_MAX_PERTURBATION = 80
