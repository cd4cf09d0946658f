import pytest
from PIL import Image

from mnist_demo.models import batch_prediction
from tests.helpers.synthetic_photos import arrange_in_row, get_digit_paths, render_paths


def save_number(path, text):
    Image.fromarray(255 - render_paths(arrange_in_row(map(get_digit_paths, text)))).save(path)


def test_predict_offers_number_option_for_several_digits(cli_runner, tmp_path):
    save_number(tmp_path / "a.png", "42")
    _, [digit_result] = cli_runner("predict", tmp_path / "a.png", "--json")
    assert digit_result["unsure"] and "--number" in digit_result["reason"]
    _, [number_result] = cli_runner("predict", tmp_path / "a.png", "--number", "--json")
    assert number_result == {"file": str(tmp_path / "a.png"), "text": "42", "unsure": False}


@pytest.mark.parametrize("error_type", [TypeError, MemoryError, RecursionError])
@pytest.mark.parametrize(
    ("function_name", "options"),
    [("preprocess_with_context", []), ("recognize_number", ["--number"])],
)
def test_unexpected_error_in_one_file_leaves_other_results(
    cli_runner, tmp_path, monkeypatch, function_name, options, error_type
):
    recognize = getattr(batch_prediction, function_name)

    def recognize_or_raise(*arguments):
        if tmp_path / "b.png" in arguments:
            raise error_type("two\nlines")
        return recognize(*arguments)

    monkeypatch.setattr(batch_prediction, function_name, recognize_or_raise)
    for name in "abc":
        save_number(tmp_path / f"{name}.png", "7")
    exit_code, results = cli_runner("predict", tmp_path, "--json", *options)
    assert exit_code == 1
    assert [result.get("label") or result.get("text") for result in results] == ["7", None, "7"]
    assert f"{error_type.__name__}: two lines" in results[1]["error"]
