import json

from mnist_demo.ui.components.probability_bars import CHART_SPEC_PATH
from mnist_demo.ui.components.probability_chart import build_probability_chart


def test_stored_specification_matches_its_altair_source():
    stored_spec = json.loads(CHART_SPEC_PATH.read_bytes())
    # The schema's URL has Vega-Lite's version, which changes with Altair's.
    expected_spec = json.loads(build_probability_chart()) | {"$schema": stored_spec["$schema"]}
    assert stored_spec == expected_spec, "run python -m mnist_demo.ui.components.probability_chart"
