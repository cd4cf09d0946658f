"""Segment a handwritten number into digits, decimal points, minus signs and unknown marks."""
