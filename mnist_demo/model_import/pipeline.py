"""Convert a user's model into a standard model directory.

Each format's libraries are imported only after the file has passed the checks that need none.
"""

from collections.abc import Callable
from copy import replace
from datetime import UTC, datetime
from pathlib import Path

from mnist_demo.errors import UserError, format_error
from mnist_demo.model_import.file_formats import (
    SAVED_MODEL_FILE,
    UNUSED_WEIGHTS_MESSAGE,
    detect_file_format,
)
from mnist_demo.model_import.graph_import import load_graph_network
from mnist_demo.model_import.input_detection import InputMatch, detect_input
from mnist_demo.model_import.loaded_network import LoadedNetwork
from mnist_demo.models.input_scaling import INPUT_SCALINGS
from mnist_demo.models.model_card import DatasetUsage, ModelCard, read_model_card, write_model_card
from mnist_demo.models.registry import choose_color_index, get_models_directory, register_model
from mnist_demo.models.upload import ImportRequest, check_import_request
from mnist_demo.utils.processes import suppress_native_stderr
from mnist_demo.utils.storage import create_staging_directory, generate_id, publish_directory

STAGES = ("Reading the model", "Detecting its input", "Testing it")

_OUTPUT_NOTES = {
    (): "Its outputs are raw scores, so a softmax was added.",
    ("softmax",): "Its outputs are probabilities.",
    ("log_softmax",): "Its outputs are logarithms of probabilities.",
    ("sigmoid",): "Its last sigmoid became a softmax, so that the probabilities add up to 1.",
}

type StageCallback = Callable[[str], object]  # receives each of `STAGES` when it starts


def import_model_file(path: Path, request: ImportRequest) -> ModelCard:
    """Register the model at `path`. No code from it runs, unless it is a SavedModel.

    Args:
        path: A Keras, ONNX or LiteRT file, or a SavedModel directory.
        request: The model's name, and its dataset and input scaling if they are known.

    Raises:
        UserError: If the file is unreadable, unsafe or unsupported, or exceeds a limit.

    Example:
        model_card = import_model_file(Path("convnet.onnx"), ImportRequest("convnet"))
    """
    return import_network(lambda: load_network_file(path), request)


def import_network(
    load_network: Callable[[], LoadedNetwork],
    request: ImportRequest,
    on_stage: StageCallback = lambda stage: None,
) -> ModelCard:
    """Validate `request`, then load a network, detect its input and save it as a model."""
    check_import_request(request)
    try:
        on_stage(STAGES[0])
        network = load_network()
        on_stage(STAGES[1])
        match = detect_input(
            network.compute_logits,
            network.layers[-1].shape[0],
            request.dataset_name,
            request.input_scaling,
            network.input_range,
        )
        on_stage(STAGES[2])
        return _save_model(network, match, request)
    except OSError as error:
        raise UserError(format_error(error)) from error


def load_network_file(path: Path, weights_path: Path | None = None) -> LoadedNetwork:
    """Read `path` with the reader for its format."""
    if path.name == SAVED_MODEL_FILE and path.is_file():
        path = path.parent
    file_format = detect_file_format(path)
    if file_format == "keras":
        from mnist_demo.model_import.keras_file import read_keras_file

        keras_file = read_keras_file(path, weights_path)
        with suppress_native_stderr():
            from mnist_demo.model_import.keras_import import load_keras_network
        return load_keras_network(keras_file)
    if weights_path:
        raise UserError(UNUSED_WEIGHTS_MESSAGE)
    if file_format == "onnx":
        from mnist_demo.model_import.onnx_graph import read_onnx_graph

        return load_graph_network(read_onnx_graph(path.read_bytes()))
    from mnist_demo.model_import.litert_graph import read_litert_graph

    if file_format == "litert":
        return load_graph_network(read_litert_graph(path.read_bytes()))
    with suppress_native_stderr():
        from mnist_demo.model_import.tensorflow_conversion import convert_saved_model

        content = convert_saved_model(path)
    return load_graph_network(read_litert_graph(content))


def _format_note(network: LoadedNetwork, match: InputMatch, request: ImportRequest) -> str:
    dataset_source, scaling_source = (
        "as given" if argument else "found by scoring"
        for argument in (request.dataset_name, request.input_scaling)
    )
    output_note = _OUTPUT_NOTES.get(
        tuple(network.output_activations),
        f"Its last {' then '.join(network.output_activations)} became one softmax.",
    )
    warning = "" if match.is_above_chance else " It does little better than chance."
    (output_count,), class_count = network.layers[-1].shape, len(match.dataset.classes)
    if output_count > class_count:
        warning += f" It uses only the first {class_count} of its {output_count:,} outputs."
    if alternative := match.alternative_scaling:
        warning += (
            f" The scaling {alternative} scores about as well: if the model was trained with it, "
            f"import it again with pixels {alternative}."
        )
    return (
        f"It reads {match.dataset.title} ({dataset_source}) and takes pixels "
        f"{INPUT_SCALINGS[match.input_scaling]} ({scaling_source}). {output_note}{warning}"
    )


def _save_model(network: LoadedNetwork, match: InputMatch, request: ImportRequest) -> ModelCard:
    dataset, class_count = match.dataset, len(match.dataset.classes)
    # The file does not record its training set size, so the whole train split is assumed.
    usage = DatasetUsage(dataset.name, dataset.id, dataset.credit, dataset.split_sizes["train"])
    output_directory = Path(request.output_directory) if request.output_directory else None
    parent_directory = output_directory.parent if output_directory else get_models_directory()
    with create_staging_directory(parent_directory) as directory:
        accuracies = network.save(directory, dataset, match.pixel_scaling)
        model_card = ModelCard(
            name=request.name,
            id=generate_id(),
            created_at=datetime.now(UTC).isoformat(timespec="seconds"),
            classes=dataset.classes,
            framing=dataset.framing,
            datasets=[usage],
            layers=[*network.layers[:-1], replace(network.layers[-1], shape=(class_count,))],
            test_accuracy=accuracies.test,
            validation_accuracy=accuracies.validation,
            color_index=choose_color_index(),
            note=_format_note(network, match, request),
            is_trainable=network.is_trainable,
        )
        write_model_card(model_card, directory)
        if not output_directory:
            return register_model(directory, request.name)
        publish_directory(directory, output_directory)
        return read_model_card(output_directory)
