import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mnist_demo.classroom.run_permissions import MAX_STUDENT_RUN_SECONDS
from mnist_demo.models.presets import PRESETS
from mnist_demo.models.recipe import SETTINGS
from mnist_demo.models.registry import BUNDLED_MODEL_NAMES, load_model_card
from mnist_demo.runs.config import RunConfig, get_fine_tuning_recipe, plan_run
from mnist_demo.ui.query_params import LINK_PARAMETERS, build_query_params, parse_query_params
from tests.helpers.factories import populate_class
from tests.helpers.server import ROOT

DEFAULT_VALUES = {
    "model_name": "handwriting",
    "dataset_name": "mnist",
    "preset_name": "fast-cnn",
    "view_mode": "full",
}
MODEL_NAMES = st.sampled_from(BUNDLED_MODEL_NAMES)
DATASET_NAMES = st.sampled_from(["mnist", "fashion-mnist"])
SETTING_STRATEGIES = {
    "learning_rate": st.floats(1e-7, 10),
    "epochs": st.floats(0.01, 50),
    "steps": st.integers(0, 5000),
    "batch_norm": st.booleans(),
    "dense": st.sampled_from(["", "64", "32, 16"]),
    "optimizer": st.sampled_from(SETTINGS["optimizer"].allowed_values),
}


@given(
    st.fixed_dictionaries(
        {
            "model_name": MODEL_NAMES,
            "dataset_name": DATASET_NAMES,
            "preset_name": st.sampled_from(list(PRESETS)),
            "view_mode": st.sampled_from(["full", "simple"]),
        },
        optional={
            "compared_model_names": st.lists(MODEL_NAMES, min_size=1, unique=True),
            "extra_dataset_names": st.lists(DATASET_NAMES, min_size=1, unique=True),
            "parent_model_name": MODEL_NAMES,
        },
    ),
    st.fixed_dictionaries({}, optional=SETTING_STRATEGIES),
)
def test_parse_query_params_inverts_build_query_params(values, settings):
    values = values | {"recipe": PRESETS[values["preset_name"]].recipe.with_settings(**settings)}
    assert parse_query_params(build_query_params(values)) == (values, [])


@given(
    st.dictionaries(
        st.sampled_from([*LINK_PARAMETERS, *SETTINGS]),
        st.text(max_size=12) | st.sampled_from(["nan", "-1", "1e999", "9" * 5000, "5x5x0", "../"]),
    )
)
def test_parse_query_params_returns_valid_values_for_any_query(query):
    values, _ = parse_query_params(query)
    assert values["model_name"] in BUNDLED_MODEL_NAMES and values["preset_name"] in PRESETS
    assert parse_query_params(build_query_params(values)) == (values, [])


def test_link_parameter_names_are_stable():
    assert set(LINK_PARAMETERS) == {"model", "dataset", "recipe", "view", "models", "also", "from"}


@pytest.mark.parametrize(
    "query",
    [{"model": "missing"}, {"dataset": "class"}, {"learning_rate": "fast"}, {"conv": "99x99x"}],
)
def test_invalid_parameter_falls_back_to_default_with_warning(open_app, query):
    app = open_app(query=query)
    assert len(app.toast) == 1 and not app.error
    assert {key: app.session_state[key] for key in DEFAULT_VALUES} == DEFAULT_VALUES
    assert app.session_state["recipe"] == PRESETS[DEFAULT_VALUES["preset_name"]].recipe


def test_query_params_initialize_session_state(open_app):
    app = open_app(query={"model": "mlp", "view": "simple"})
    assert app.selectbox(key="model_name_selector").value == "mlp"
    assert app.session_state["view_mode"] == "simple" and not app.toast


def test_documented_lesson_links_are_valid():
    populate_class(1)
    text = (ROOT / "docs" / "teaching.md").read_text(encoding="utf-8")
    urls = [urlsplit(url) for url in re.findall(r"http://localhost:8501[^\s)>`]*", text)]
    assert len(urls) >= 9
    for url in urls:
        assert (ROOT / "pages" / f"{url.path.strip('/') or 'draw'}.py").exists()
        query = dict(parse_qsl(url.query))
        assert set(query) <= {*LINK_PARAMETERS, *SETTINGS, "tab"}
        values, warnings = parse_query_params(query)
        assert warnings == []
        if url.path == "/train":  # must also be within the students' time limit
            config = RunConfig(values["preset_name"], values["recipe"], (values["dataset_name"],))
            assert plan_run(config).estimated_seconds <= MAX_STUDENT_RUN_SECONDS


def test_link_with_a_parent_starts_from_the_fine_tuning_defaults():
    default_recipe = get_fine_tuning_recipe(load_model_card("mlp"))
    values, _ = parse_query_params({"from": "mlp", "batch_size": "7"})
    assert values["recipe"] == default_recipe.with_settings(batch_size=7)
