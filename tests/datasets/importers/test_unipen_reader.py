import gzip

import pytest

from mnist_demo.datasets.importers.pipeline import read_dataset_source
from mnist_demo.errors import UserError
from tests.helpers.dataset_files import are_previews_equal, write_directory


def make_unipen_content(writer_count):
    """Return, per writer, an L whose width grows with the ID and an i with a single-point dot."""
    text = ".HIERARCHY DIGIT\n"
    for writer_id in range(1, writer_count + 1):
        paths_by_label = {
            "L": [[(0, 200), (0, 0), (20 * writer_id, 0)]],
            "i": [[(0, 0), (0, 100)], [(0, 140)]],
        }
        for label, paths in paths_by_label.items():
            text += f'.SEGMENT DIGIT 0 ? "{label}"\n.COMMENT {label} {writer_id} 1\n'
            for path in paths:
                text += ".PEN_DOWN\n" + "".join(f" {x} {y}\n" for x, y in path) + ".PEN_UP\n"
    return text.encode()


def test_characters_are_rendered_upright_and_split_by_writer(tmp_path):
    directory = write_directory(tmp_path, {"a.tra.gz": gzip.compress(make_unipen_content(8))})
    preview = read_dataset_source(directory / "a.tra.gz")
    assert (preview.classes, preview.credit) == (("L", "i"), "")
    split_labels = [split.labels.tolist() for split in preview.splits.values()]
    assert split_labels == [[0, 1] * 6, [0, 1], [0, 1]]
    assert any("by writer" in warning for warning in preview.warnings)
    image = preview.splits["train"].images[-2]
    row_sums = image.sum(axis=1)[image.any(axis=1)]
    assert row_sums[-2] > 2 * row_sums[1]  # the horizontal stroke of the L is at the bottom


def test_segment_ranges_select_strokes_wherever_the_segment_is(tmp_path):
    content = make_unipen_content(8).decode()
    strokes = "".join(line for line in content.splitlines(True) if line.startswith((".PEN", " ")))
    segments = '.HIERARCHY WORD DIGIT\n.SEGMENT WORD 0-2 ? "Li"\n'
    for index in range(8):
        segments += f'.SEGMENT DIGIT {3 * index}:0-{3 * index}:2 ? "L"\n.COMMENT L {index + 1} 1\n'
        ranges = f"{3 * index + 1}{',-'[index % 2]}{3 * index + 2}"
        segments += f'.SEGMENT DIGIT {ranges} ? "i"\n.COMMENT i {index + 1} 1\n'
    expected = read_dataset_source(write_directory(tmp_path, {"a.tra": content.encode()}))
    for text in (segments + strokes, strokes + segments):
        actual = read_dataset_source(write_directory(tmp_path, {"a.tra": text.encode()}))
        assert are_previews_equal(actual, expected)


def test_ranges_that_restart_in_each_segment_or_set_select_its_own_strokes(tmp_path):
    content = make_unipen_content(8)
    expected = read_dataset_source(write_directory(tmp_path, {"a.tra": content}))
    content = content.replace(b'0 ? "i"', b'0-1 ? "i"')
    for variant in (content, content.replace(b".SEGMENT", b".START_SET\n.SEGMENT")):
        actual = read_dataset_source(write_directory(tmp_path, {"a.tra": variant}))
        assert are_previews_equal(actual, expected)


def test_tes_file_becomes_test_split(tmp_path):
    files = {"a.tra": make_unipen_content(30), "a.tes": make_unipen_content(5)}
    preview = read_dataset_source(write_directory(tmp_path, files))
    assert [len(split.labels) // 2 for split in preview.splits.values()] == [26, 4, 5]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (make_unipen_content(3).replace(b" 0 200", b" 0 x"), "Line 5 of a.tra"),
        (make_unipen_content(3) + b'.SEGMENT DIGIT 0 ? "L"\n', "has no stroke"),
        (make_unipen_content(3).removesuffix(b".PEN_UP\n"), "truncated"),
        (b"47,100,27,81,8\n", "at least 64 columns; got 5"),
        (b".VERSION 1.0\n", "not a UNIPEN file"),
        (make_unipen_content(3).replace(b"DIGIT 0 ?", b"DIGIT 7-99 ?", 1), "got the range '7-99'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_unipen_file_is_rejected(tmp_path, content, expected_message):
    with pytest.raises(UserError, match=expected_message):
        read_dataset_source(write_directory(tmp_path, {"a.tra": content}))
