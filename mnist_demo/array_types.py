"""Type aliases for the arrays that modules exchange."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

IMAGE_SIZE = 28  # height and width of a model's input, in pixels

type ImageArray = NDArray[np.uint8]  # one image or a batch; 0 is background, 255 is foreground
type LabelArray = NDArray[np.int64]  # indices into a list of class names
type FloatArray = NDArray[np.float32]
type MaskArray = NDArray[np.bool_]

# How a dataset positions the foreground in its images. "digit" follows MNIST: scale to fit 20x20
# and center by mass. "object" follows Fashion-MNIST: scale to fit 28x28 and center by bounding box.
# It is a plain alias so that `typing.get_args(Framing)` returns the values.
Framing = Literal["digit", "object"]
