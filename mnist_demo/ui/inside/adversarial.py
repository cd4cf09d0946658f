"""The "Fool it" tab: an adversarial example for the input, and what other models say of it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from string.templatelib import Template

import numpy as np
import streamlit as st

from mnist_demo.analysis.adversarial import generate_adversarial_example
from mnist_demo.array_types import ImageArray
from mnist_demo.errors import UserError
from mnist_demo.models.model import Model
from mnist_demo.models.registry import list_model_cards, load_model
from mnist_demo.ui.components.colors import apply_diverging_colormap
from mnist_demo.ui.components.gallery import render_figure
from mnist_demo.ui.components.markup import show_html
from mnist_demo.ui.components.text import format_probability
from mnist_demo.ui.inside.context import InputSource, get_static_context
from mnist_demo.ui.inside.heatmaps import render_caption
from mnist_demo.ui.session_state import SessionState
from mnist_demo.utils.cache import shared_cache

DEFAULT_TARGETS = ("3", "8")  # the first that the model does not predict already
MAX_OTHER_MODELS = 5
# Further searches wait, so that drawing stays responsive.
_search_semaphore = threading.Semaphore(2)


def show_adversarial_tab(source: InputSource) -> None:
    """Show the controls, then the input, the perturbation and the result."""
    if not (context := get_static_context(source)):
        return
    model, classes = source.model, source.model.classes
    with st.container(key="inside_controls_row", horizontal=True, vertical_alignment="bottom"):
        is_blank = st.toggle("From a blank image", key=SessionState.is_attack_from_blank.key)
        predicted_class = classes[context.logits.argmax()]
        targets = [name for name in classes if is_blank or name != predicted_class] or [*classes]
        target = st.selectbox(
            "Make it read as",
            targets,
            index=min(range(len(targets)), key=lambda index: targets[index] not in DEFAULT_TARGETS),
            key=f"attack_target_{hash(classes)}",
            filter_mode=None,
            width=130,
            persist_state="session",
        )
        strength = st.slider(
            "Strength",
            0,
            128,
            SessionState.attack_strength.default,
            step=4,
            key=SessionState.attack_strength.key,
            help="The most that any pixel may change, of 255 gray levels.",
            disabled=is_blank,
            persist_state="session",
        )
    original = np.zeros_like(context.image) if is_blank else context.image
    strength = 255 if is_blank else strength

    placeholder, last_fraction = st.empty(), -1.0

    def show_progress(fraction: float) -> None:
        nonlocal last_fraction
        if fraction - last_fraction >= 0.15:  # each update is a message to the browser
            placeholder.progress(last_fraction := fraction, "Nudging the pixels")

    result = _get_adversarial_example(model, original, target, strength, show_progress)
    with placeholder:
        show_html(_render_result(model, original, result, target, is_blank))


@shared_cache(
    1000,
    key=lambda model, image, *settings: (model.model_card.id, image.tobytes(), *settings[:-1]),
)
def _get_adversarial_example(
    model: Model,
    image: ImageArray,
    target: str,
    strength: int,
    on_progress: Callable[[float], None],
) -> ImageArray:
    on_progress(0)
    with _search_semaphore:
        return generate_adversarial_example(model, image, target, strength, on_progress)


def _render_result(
    model: Model, original: ImageArray, result: ImageArray, target: str, is_blank: bool
) -> Template:
    (before, before_text), (after, after_text) = (
        _describe_prediction(model, image) for image in (original, result)
    )
    perturbation = result.astype(np.float32) - original
    max_change = float(np.abs(perturbation).max())
    heatmap = apply_diverging_colormap(perturbation / np.float32(max(max_change, 1)))
    figures = [
        render_figure(original, "A blank image" if is_blank else f"The original: {before_text}"),
        render_figure(heatmap, f"+ at most {max_change:.0f} lighter (blue) or darker (orange)"),
        render_figure(result, f"= the result: {after_text}"),
    ]
    if after != target:
        hint = "" if is_blank else " Try more strength."
        summary = f"Not fooled: it reads {after}, not {target}.{hint}"
    elif is_blank:
        summary = f"This is what it takes for an ideal {target}."
    else:
        summary = f"Fooled: it reads this {before} as {target}."
    other_predictions = [
        t'<li class="{"fooled" if label == target else ""}"><small>{other.model_card.title}</small>'
        t"{text}</li>"
        for other in _load_other_models(model)
        for label, text in [_describe_prediction(other, result)]
    ]
    prediction_list = (
        t'<ul class="other-models"><li>Other models say</li>{other_predictions}</ul>'
        if other_predictions
        else ""
    )
    caption = render_caption(
        "Training follows the gradient to change the weights; this follows it to change the "
        "pixels. The change is made for one model, and may leave others unmoved."
    )
    return (
        t'<p class="attack-verdict" aria-live="polite">{summary}</p>'
        t'<div class="three-figures attack">{figures}</div>{prediction_list}{caption}'
    )


def _describe_prediction(model: Model, image: ImageArray) -> tuple[str, str]:
    """Return the predicted class, and a text with its probability."""
    [probabilities] = model.probabilities(image[None])
    label = model.classes[probabilities.argmax()]
    return label, f"{label} at {format_probability(float(probabilities.max()))}"


def _load_other_models(model: Model) -> list[Model]:
    """Return the first few other models that have the classes and the framing of `model`."""
    models: list[Model] = []
    model_cards, _ = list_model_cards()
    for model_card in model_cards:
        is_comparable = (
            model_card.id != model.model_card.id
            and model_card.framing == model.model_card.framing
            and set(model_card.classes) >= set(model.classes)
        )
        if is_comparable and len(models) < MAX_OTHER_MODELS:
            with suppress(UserError):  # the model selector reports a corrupt model
                models.append(load_model(model_card.name))
    return models
