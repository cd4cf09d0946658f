"""Random data augmentation, so that a model sees more writing styles than its dataset contains.

The exported training script embeds this module, so it must import nothing except TensorFlow.
"""

import tensorflow as tf


def augment_images(images: tf.Tensor, strength: float, framing: str) -> tf.Tensor:
    """Apply a different random transformation to each image.

    Args:
        images: Float tensor of shape (batch, 28, 28, 1), with values from 0 to 255.
        strength: Factor applied to the range of every random parameter.
        framing: "digit" for handwriting, or "object" for product photos.
    """
    if framing == "digit":
        return _vary_stroke_width(_warp_images(images, strength), strength)
    # Products are photographed upright, and warping would blur the texture that identifies them.
    flipped = tf.where(_sample_uniform(images, 1.0) > 0, tf.reverse(images, [2]), images)
    return _erase_rectangle(_translate_images(flipped, strength), strength)


def _sample_uniform(images: tf.Tensor, limit: float) -> tf.Tensor:
    """Return one random value per image, between `-limit` and `limit`."""
    return tf.random.uniform([tf.shape(images)[0], 1, 1, 1], -limit, limit)


def _make_coordinate_grid() -> list[tf.Tensor]:
    """Return the x and y coordinates of each pixel, relative to the image center."""
    coordinates = tf.range(28.0) - 13.5
    return [tf.reshape(coordinates, [1, 1, 28, 1]), tf.reshape(coordinates, [1, 28, 1, 1])]


def _warp_images(images: tf.Tensor, strength: float) -> tf.Tensor:
    """Apply a random affine transformation followed by an elastic deformation."""
    angle, shear, zoom, stretch, shift_x, shift_y = (
        _sample_uniform(images, limit * strength) for limit in (0.2, 0.2, 0.1, 0.15, 1.5, 1.5)
    )
    x, y = _make_coordinate_grid()
    source_x = (1 + zoom + stretch) * (x * tf.cos(angle) + y * (shear - tf.sin(angle))) + shift_x
    source_y = (1 + zoom) * (x * tf.sin(angle) + y * tf.cos(angle)) + shift_y
    noise = tf.random.normal([tf.shape(images)[0], 5, 5, 2], stddev=0.9 * strength)
    displacement = tf.image.resize(noise, [28, 28])
    return _interpolate_bilinear(
        images, source_x + displacement[..., :1], source_y + displacement[..., 1:]
    )


def _interpolate_bilinear(images: tf.Tensor, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """Sample `images` at the fractional coordinates (`x`, `y`), with zeros outside the image."""
    padded = tf.reshape(tf.pad(images, [[0, 0], [1, 2], [1, 2], [0, 0]]), [-1])  # 31x31 per image
    x, y = (tf.clip_by_value(coordinate + 14.5, 0, 29) for coordinate in (x, y))
    left, top = tf.floor(x), tf.floor(y)
    image_offsets = tf.reshape(tf.range(tf.shape(images)[0]) * 31 * 31, [-1, 1, 1, 1])
    top_left_indices = image_offsets + tf.cast(top * 31 + left, tf.int32)
    top_left, top_right, bottom_left, bottom_right = (
        tf.gather(padded, top_left_indices + offset) for offset in (0, 1, 31, 32)
    )
    top_values = top_left + (top_right - top_left) * (x - left)
    bottom_values = bottom_left + (bottom_right - bottom_left) * (x - left)
    return top_values + (bottom_values - top_values) * (y - top)


def _vary_stroke_width(images: tf.Tensor, strength: float) -> tf.Tensor:
    """Widen or narrow strokes by brightening or dimming their gray edge pixels."""
    # Random local attenuation simulates the uneven intensity and the gaps of pencil and chalk.
    noise = tf.random.normal([tf.shape(images)[0], 9, 9, 1], mean=-0.5, stddev=0.5 * strength)
    images *= 1 - tf.clip_by_value(tf.image.resize(noise, [28, 28]), 0, 0.9)
    intensity = images / tf.maximum(tf.reduce_max(images, [1, 2], keepdims=True), 1)
    gain = tf.exp(_sample_uniform(images, 1.5 * strength))
    return 255 * gain * intensity / (1 + (gain - 1) * intensity)


def _translate_images(images: tf.Tensor, strength: float) -> tf.Tensor:
    """Shift each image by a whole number of pixels, which avoids interpolation blur."""
    x, y = (tf.round(_sample_uniform(images, 1.2 * strength))[:, 0, 0, 0] for _ in range(2))
    ones, zeros = tf.ones_like(x), tf.zeros_like(x)
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.stack([ones, zeros, x, zeros, ones, y, zeros, zeros], axis=1),
        output_shape=[28, 28],
        fill_value=0.0,
        interpolation="NEAREST",
    )


def _erase_rectangle(images: tf.Tensor, strength: float) -> tf.Tensor:
    """Fill a random rectangle in half of the images, so that no single feature is relied on."""
    column_mask, row_mask = (
        tf.abs(coordinate - _sample_uniform(images, 14.0))
        < strength * (5 + _sample_uniform(images, 3.0))
        for coordinate in _make_coordinate_grid()
    )
    erase_mask = column_mask & row_mask & (_sample_uniform(images, 1.0) > 0)
    return tf.where(erase_mask, 127.5 + _sample_uniform(images, 127.5), images)
