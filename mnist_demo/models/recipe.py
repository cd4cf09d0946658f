"""The hyperparameters of a training run.

The field definitions of `Recipe` generate the CLI options, the Train page's widgets and the link
parameters, so a new setting is added here only. Field names are also the stored JSON keys.
"""

from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

from mnist_demo.errors import UserError

MAX_STEPS = 1_000_000
# For SGD on the mean loss. One layer recovers from larger steps, but hidden ReLU units die.
MAX_HIDDEN_LAYER_LEARNING_RATE = 0.1
# Settings that version 0.2 does not know. They are stored only if they differ from these values.
OMITTED_SETTING_DEFAULTS = {"exclude_classes": "", "label_noise": 0.0}

_ACCEPTED_TYPES: dict[type, type] = {int: Integral, float: Real}  # include NumPy's scalars


class Setting(NamedTuple):
    """The display text and the valid values of one `Recipe` field."""

    group: str
    label: str
    help: str
    allowed_values: tuple[Any, ...]  # the choices of a string, or (minimum, maximum) of a number


def _define_setting(default: Any, group: str, label: str, help: str, *allowed_values: Any) -> Any:
    setting = Setting(group, label, help, allowed_values)
    return field(default=default, metadata={"setting": setting})


# fmt: off
@dataclass(frozen=True)
class Recipe:
    """Architecture, optimizer and data settings. Raises `UserError` for an invalid value."""

    conv: str = _define_setting(
        "", "Network", "Convolution layers",
        "Such as '5x5x32, pool, 3x3x64/2': kernel size and filters, '/2' for a stride of 2, and "
        "'pool' to halve the image.")
    dense: str = _define_setting(
        "", "Network", "Dense layers",
        "Units in each hidden layer, such as '256, 128'. The output layer is added for you.")
    activation: str = _define_setting(
        "relu", "Network", "Activation",
        "The nonlinear function after each layer. Without one, many layers are equivalent to one.",
        "relu", "tanh", "sigmoid", "none")
    padding: str = _define_setting(
        "same", "Network", "Padding",
        "'same' adds a border so a convolution keeps the image's size; 'valid' adds none.",
        "same", "valid")
    dropout: float = _define_setting(
        0.0, "Network", "Dropout",
        "The fraction of units set to zero at random before the output layer, in training only.",
        0.0, 0.9)
    init: str = _define_setting(
        "glorot", "Network", "Starting weights",
        "'glorot' is random and scaled to the layer; 'normal' is a truncated normal of s.d. 0.1. "
        "Hidden layers cannot learn from 'zeros', so 'auto' is 'zeros' without them and 'glorot' "
        "with them.", "glorot", "normal", "zeros", "auto")
    batch_norm: bool = _define_setting(
        False, "Network", "Batch norm",
        "Rescale each layer's outputs over the batch, which allows a higher learning rate.")

    optimizer: str = _define_setting(
        "adam", "Learning", "Optimizer",
        "'sgd' follows the negative gradient, 'momentum' adds part of the previous update, and "
        "'adam' scales each weight's update.", "sgd", "momentum", "adam")
    learning_rate: float = _define_setting(
        0.001, "Learning", "Learning rate", "How far the weights move at each step.", 1e-7, 1e6)
    schedule: str = _define_setting(
        "constant", "Learning", "Schedule",
        "'cosine' increases the learning rate, then decreases it to zero.", "constant", "cosine")
    weight_decay: float = _define_setting(
        0.0, "Learning", "Weight decay", "How much each step shrinks the weights.", 0.0, 1.0)
    label_smoothing: float = _define_setting(
        0.0, "Learning", "Label smoothing",
        "The fraction of each label spread over all classes, to reduce overconfidence.", 0.0, 0.5)
    sum_loss: bool = _define_setting(
        False, "Learning", "Sum the loss",
        "Add the loss up over the batch instead of averaging it, as the oldest tutorial does.")
    track_mse: bool = _define_setting(
        False, "Learning", "Track squared error",
        "Also chart the mean squared error between the probabilities and the one-hot label.")

    batch_size: int = _define_setting(
        128, "Data", "Batch size", "The number of examples in each step.", 1, 4096)
    epochs: float = _define_setting(
        1.0, "Data", "Epochs", "Passes over the training examples.", 0.01, 10_000.0)
    steps: int = _define_setting(
        0, "Data", "Steps", "Train for this many batches; 0 uses epochs.", 0, MAX_STEPS)
    examples: int = _define_setting(
        0, "Data", "Examples", "Train on only this many examples; 0 uses all.", 0, 10_000_000)
    distortion: float = _define_setting(
        0.0, "Data", "Distortion",
        "Change each training image at random: digits are rotated and warped, objects mirrored and "
        "partly covered. 0 is off and 1 is usual.", 0.0, 2.0)
    generated: int = _define_setting(
        0, "Data", "Generated images",
        "For the ten digits only: add up to this many synthetic images, of digits in regional "
        "styles and of letters and scribbles to be unsure about.", 0, 200_000)
    exclude_classes: str = _define_setting(
        "", "Data", "Classes left out",
        "Class names or indices, such as '3, 8', to remove from the training examples. The model "
        "is still tested on them.")
    label_noise: float = _define_setting(
        0.0, "Data", "Wrong labels",
        "The fraction of training examples whose label is replaced by another class.", 0.0, 1.0)
    seed: int = _define_setting(
        0, "Data", "Seed", "The same seed gives the same result on the same machine.", 0, 2**31 - 1)
    report_every: int = _define_setting(
        0, "Data", "Report every", "Steps between chart points; 0 is automatic.", 0, MAX_STEPS)
    # fmt: on

    def __post_init__(self) -> None:
        for name, setting in SETTINGS.items():
            if setting.allowed_values:
                _check_setting(name, getattr(self, name), setting.allowed_values)

    def with_settings(self, **settings: Any) -> Self:
        """Return a copy with `settings` applied.

        Unless they are in `settings` too, `epochs` resets `steps` to 0, and the first hidden layer
        limits `learning_rate` if the loss is summed.
        """
        settings = {name: _convert_setting(name, value) for name, value in settings.items()}
        if "epochs" in settings:
            settings.setdefault("steps", 0)
        recipe = replace(self, **settings)
        is_first_hidden_layer = (recipe.conv or recipe.dense) and not (self.conv or self.dense)
        if is_first_hidden_layer and recipe.sum_loss and "learning_rate" not in settings:
            max_rate = MAX_HIDDEN_LAYER_LEARNING_RATE / recipe.batch_size
            return replace(recipe, learning_rate=min(recipe.learning_rate, max_rate))
        return recipe


def _convert_setting(name: str, value: Any) -> Any:
    """Return `value` as the setting's built-in type. A string setting also accepts numbers."""
    if name not in SETTINGS:
        raise UserError(f"Unknown setting {name[:30]!r}: choose from {', '.join(SETTINGS)}.")
    setting_type = SETTING_TYPES[name]
    if setting_type is str and isinstance(value, list | tuple | Integral):
        return str(value) if isinstance(value, Integral) else ", ".join(map(str, value))
    if not isinstance(value, _ACCEPTED_TYPES.get(setting_type, setting_type)):
        raise UserError(f"{name} must be of type {setting_type.__name__}; got {value!r:.30}.")
    return setting_type(value)


def _check_setting(name: str, value: Any, allowed_values: tuple[Any, ...]) -> None:
    if SETTING_TYPES[name] is str:
        if value not in allowed_values:
            choices = ", ".join(allowed_values)
            raise UserError(f"{name} must be one of {choices}; got {str(value)[:30]!r}.")
        return
    minimum, maximum = allowed_values
    if not minimum <= value <= maximum:
        raise UserError(f"{name} must be between {minimum:,} and {maximum:,}; got {value:,}.")


SETTINGS: dict[str, Setting] = {
    recipe_field.name: recipe_field.metadata["setting"] for recipe_field in fields(Recipe)
}
SETTING_TYPES: dict[str, type] = {
    recipe_field.name: type(recipe_field.default) for recipe_field in fields(Recipe)
}
