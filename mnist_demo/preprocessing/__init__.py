"""Convert strokes, drawings and photos to the 28x28 images that a model takes as input."""
