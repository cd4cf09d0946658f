"""Generate a Keras script that repeats a run. It needs mnist-demo only for generated images."""

from importlib import resources

from mnist_demo.datasets.mnist import BUNDLED_DATASETS
from mnist_demo.runs.config import RunConfig, RunPlan
from mnist_demo.training.network import INPUT_SHAPE, make_layer_configs
from mnist_demo.training.train_step import WARMUP_FRACTION

_OPTIMIZER_PREFIXES = {"sgd": "SGD(", "momentum": "SGD(momentum=0.9, ", "adam": "Adam("}
_SYNTHETIC_CODE = """
# Only mnist-demo can draw the generated images. A non-digit has the same target for every class.
from mnist_demo.datasets.synthetic.generation import generate_samples

x, y = generate_samples({count}, tuple(CLASSES), np.random.default_rng({seed}))
is_included = ~np.isin(y, EXCLUDED_LABELS)
subsets.append((x[is_included, ..., None], y[is_included], 1))
"""
_LABEL_NOISE_CODE = """
# Replace a fraction of the labels with another class.
candidates = np.random.permutation(np.flatnonzero(labels >= 0))
class_labels = np.unique(labels[candidates])
for index in candidates[: round({fraction} * len(candidates))]:
    other_labels = class_labels[class_labels != labels[index]]
    labels[index] = np.random.choice(other_labels if len(other_labels) else class_labels)
"""
_CALIBRATION_CODE = """
validation_logits = keras.Sequential(model.layers[:-1]).predict(validation[0], 256, verbose=0)
calibrate_network(model, validation_logits, validation[1])
"""


def generate_training_script(config: RunConfig, plan: RunPlan, step_count: int) -> str:
    """Fill in `script_template.txt`. User input is inserted with `repr`, so it cannot be code.

    Args:
        config: The configuration of the run.
        plan: The result of `plan_run(config)`.
        step_count: The completed steps; less than `plan.step_count` if the run was stopped.
    """
    recipe = config.recipe
    batch_code, embedded_code = "images[indices]", ""
    synthetic_code = label_noise_code = calibration_code = ""
    if recipe.distortion:
        arguments = f"{recipe.distortion}, {plan.datasets[0].framing!r}"
        batch_code = f'augment_images(images[indices].astype("float32"), {arguments})'
        embedded_code += _read_module_body("augmentation.py")
    if plan.synthetic_count:
        synthetic_code = _SYNTHETIC_CODE.format(count=plan.synthetic_count, seed=recipe.seed)
    if recipe.label_noise:
        label_noise_code = _LABEL_NOISE_CODE.format(fraction=recipe.label_noise)
    if plan.needs_calibration:
        embedded_code += _read_module_body("calibration.py")
        calibration_code = _CALIBRATION_CODE
    return _read_resource("script_template.txt").format(
        recipe=recipe,
        plan=plan,
        step_count=step_count,
        bundled_dataset_names=tuple(BUNDLED_DATASETS),
        dataset_names=[dataset.name for dataset in plan.datasets],
        classes=list(plan.classes),
        excluded_labels=list(plan.excluded_labels),
        embedded_code=embedded_code,
        synthetic_code=synthetic_code,
        label_noise_code=label_noise_code,
        calibration_code=calibration_code,
        batch_code=batch_code,
        model_code=_generate_model_code(config, plan),
        optimizer_prefix=_OPTIMIZER_PREFIXES[recipe.optimizer],
        learning_rate_code=_generate_learning_rate_code(config, plan),
        weight_decay=recipe.weight_decay or None,
        reduction="sum" if recipe.sum_loss else "sum_over_batch_size",
        metrics=["accuracy", "mse"] if recipe.track_mse else ["accuracy"],
    )


def _read_resource(file_name: str) -> str:
    return resources.files("mnist_demo.training").joinpath(file_name).read_text(encoding="utf-8")


def _read_module_body(file_name: str) -> str:
    _docstring, _, module_body = _read_resource(file_name).partition('"""\n')
    return module_body + "\n"


def _generate_model_code(config: RunConfig, plan: RunPlan) -> str:
    if config.parent_name:
        file_name = f"{config.parent_name}.keras"
        return f"keras.saving.load_model({file_name!r})  # download that model too"
    lines = [f"keras.Input({INPUT_SHAPE})"]
    for class_name, options in make_layer_configs(config.recipe, plan.layers):
        arguments = (f"{name}={value!r}" for name, value in options.items() if name != "name")
        lines.append(f"layers.{class_name}({', '.join(arguments)})")
    return "keras.Sequential([\n" + "".join(f"    {line},\n" for line in lines) + "])"


def _generate_learning_rate_code(config: RunConfig, plan: RunPlan) -> str:
    learning_rate = config.recipe.learning_rate
    if config.recipe.schedule == "constant":
        return repr(learning_rate)
    warmup_steps = int(WARMUP_FRACTION * plan.step_count)
    decay_steps = plan.step_count - warmup_steps
    return (
        "keras.optimizers.schedules.CosineDecay(\n"
        f"        0.0, {decay_steps}, warmup_target={learning_rate}, warmup_steps={warmup_steps}\n"
        "    )"
    )
