"""Bundled, imported, synthetic and classroom datasets."""
