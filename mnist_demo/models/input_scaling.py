"""The pixel scalings that an imported network may expect."""

from mnist_demo.errors import UserError

# Maps each value of --pixels to the phrase that follows "takes pixels". Most common first.
INPUT_SCALINGS = {
    "0-1": "from 0 to 1",
    "0-255": "from 0 to 255",
    "standardised": "standardized to mean 0 and deviation 1",
    "-1-1": "from -1 to 1",
    "l2-columns": "with each column at unit length",
    "l2-rows": "with each row at unit length",
    "l2": "with the whole image at unit length",
    "-0.5-0.5": "from -0.5 to 0.5",
    "mnist-standardised": "standardized with MNIST's 0.1307 and 0.3081",
    "inverted": "from 1 (background) to 0",
}


def check_input_scaling(input_scaling: str | None) -> None:
    """Raise `UserError` unless `input_scaling` is None or a key of `INPUT_SCALINGS`."""
    if input_scaling is not None and input_scaling not in INPUT_SCALINGS:
        choices = ", ".join(INPUT_SCALINGS)
        raise UserError(f"pixels must be one of {choices}; got {str(input_scaling)[:30]!r}.")
