import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mnist_demo.datasets.importers import limits
from mnist_demo.datasets.importers.csv_parsing import parse_rows_by_cell, parse_rows_vectorized
from mnist_demo.datasets.importers.csv_schema import infer_schema
from mnist_demo.datasets.importers.pipeline import read_csv_images, read_dataset_source
from mnist_demo.datasets.mnist import BUNDLED_DATASETS, FASHION_MNIST_CLASSES
from mnist_demo.errors import UserError
from tests.helpers.dataset_files import (
    IMAGES,
    LABELS,
    TEST_IMAGES,
    TEST_LABELS,
    are_previews_equal,
    assert_test_split_preserved,
    generate_samples,
    get_samples,
    sort_samples,
)

PIXEL_COLUMN_NAMES = [f"pixel{index}" for index in range(784)]
NUMBER_FORMATTERS = {
    "integer": str,
    "float": lambda value: f"{value}.0",
    "fraction": lambda value: f"{value / 255:.4f}",
    "exponent": lambda value: f"{value:.18e}",
    "decimal comma": lambda value: f"{value / 255:.4f}".replace(".", ","),
}


def make_rows(images=IMAGES, labels=LABELS, has_header=True):
    rows = [
        [str(label), *map(str, image.ravel().tolist())]
        for image, label in zip(images, labels, strict=True)
    ]
    return [["label", *PIXEL_COLUMN_NAMES], *rows] if has_header else rows


def write_csv(path, rows, delimiter=",", line_ending="\n", encoding="utf-8"):
    path.write_bytes("".join(delimiter.join(row) + line_ending for row in rows).encode(encoding))
    return path


@pytest.fixture
def import_rows(tmp_path):
    """A function that writes rows to a.csv and returns its `ImportPreview`."""
    return lambda rows, **options: read_dataset_source(
        write_csv(tmp_path / "a.csv", rows, **options)
    )


@pytest.mark.slow
@given(
    header_template=st.sampled_from([None, "pixel{}", "PIXEL{}", "{}", "px {}"]),
    first_pixel_number=st.sampled_from([0, 1]),
    label_column_name=st.sampled_from(["label", "LABEL", "Ziffer"]),
    is_label_last=st.booleans(),
    index_column_name=st.sampled_from([None, "", "id", "Unnamed: 0"]),
    number_format=st.sampled_from(list(NUMBER_FORMATTERS)),
    delimiter=st.sampled_from(",;\t|"),
    cell_template=st.sampled_from(["{}", '"{}"', " {}", ' "{}"']),
    line_ending=st.sampled_from(["\n", "\r\n", "\r", "\r\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    irregularities=st.sets(st.sampled_from(["title", "empty rows", "trailing delimiter"])),
)
def test_every_csv_dialect_imports_same_dataset(
    tmp_path_factory,
    header_template,
    first_pixel_number,
    label_column_name,
    is_label_last,
    index_column_name,
    number_format,
    delimiter,
    cell_template,
    line_ending,
    encoding,
    irregularities,
):
    format_pixel = NUMBER_FORMATTERS[number_format]
    if number_format == "decimal comma" and delimiter == ",":
        cell_template = '"{}"'
    format_label = format_pixel if number_format in ("float", "exponent") else str
    records = [
        (str(index), format_label(label), [format_pixel(value) for value in image.ravel().tolist()])
        for index, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True))
    ]
    if header_template:
        pixel_names = [header_template.format(index + first_pixel_number) for index in range(784)]
        records.insert(0, (index_column_name, label_column_name, pixel_names))
    rows = [
        [
            *([] if index_column_name is None else [index]),
            *([*pixels, label] if is_label_last else [label, *pixels]),
        ]
        for index, label, pixels in records
    ]
    rows = [[cell_template.format(cell) for cell in row] for row in rows]
    if "trailing delimiter" in irregularities:
        rows = [[*row, ""] for row in rows]
    if "empty rows" in irregularities:
        rows[3:3] = [[], [""] * len(rows[0])]
    if "title" in irregularities:
        rows[:0] = [["Digits of class 4b, spring", *[""] * 784], []]
    directory = tmp_path_factory.mktemp("tables")
    path = write_csv(directory / "dialect.csv", rows, delimiter, line_ending, encoding)
    expected = read_dataset_source(write_csv(directory / "standard.csv", make_rows()))
    assert are_previews_equal(read_dataset_source(path), expected)
    assert np.array_equal(read_csv_images(path), IMAGES)


@pytest.mark.slow
@given(
    mutations=st.lists(
        st.tuples(st.integers(0, 2), st.integers(-12, 12), st.text('0125,. -"é', max_size=4)),
        max_size=3,
    )
)
@settings(max_examples=300)
def test_parse_rows_vectorized_matches_cell_parser_or_returns_none(mutations):
    lines = [",".join(row) for row in make_rows(has_header=False)]
    schema = infer_schema(list(enumerate(lines)), "a.csv")
    for row_index, offset, replacement in mutations:
        line = lines[row_index]
        lines[row_index] = line[:offset] + replacement + line[offset:][1:]
    lines = [f"{line}\n" for line in lines[:3]]
    if parsed_rows := parse_rows_vectorized(lines, schema):
        values, labels = parsed_rows
        expected_values, expected_labels = parse_rows_by_cell(
            list(enumerate(lines)), schema, "a.csv"
        )
        assert np.allclose(values, expected_values)
        assert [label.strip() for label in labels] == expected_labels


def test_standard_csv_pairs_each_image_with_its_label(import_rows):
    preview = import_rows(make_rows())
    assert get_samples(preview) == sort_samples(IMAGES, LABELS)
    assert (preview.image_count, preview.classes, preview.framing) == (30, ("0", "1", "2"), "digit")


def test_last_label_column_is_detected_in_csv_sorted_by_class(import_rows):
    images, labels = generate_samples(1200)[0], np.arange(1200) // 400
    rows = [[*row[1:], row[0]] for row in make_rows(images, labels, has_header=False)]
    assert get_samples(import_rows(rows)) == sort_samples(images, labels)


def test_lexicographically_sorted_columns_are_reordered(import_rows):
    rows = zip(*sorted(zip(*make_rows(), strict=True)), strict=True)
    assert get_samples(import_rows(rows)) == sort_samples(IMAGES, LABELS)


def test_default_savetxt_output_is_imported(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.column_stack([LABELS, IMAGES.reshape(-1, 784)]))
    assert get_samples(read_dataset_source(tmp_path / "a.txt")) == sort_samples(IMAGES, LABELS)


def test_dark_on_white_images_are_inverted_with_warning(import_rows):
    preview = import_rows(make_rows(255 - IMAGES))
    assert get_samples(preview) == sort_samples(IMAGES, LABELS)
    assert any("dark on white" in warning for warning in preview.warnings)


def test_commas_in_labels_are_preserved_with_decimal_commas(import_rows):
    labels = np.array(["null", "a,b", "St. Anne"])[LABELS]
    rows = [
        [label, *(f"{value},0" for value in image.ravel())]
        for image, label in zip(IMAGES, labels, strict=True)
    ]
    assert get_samples(import_rows(rows, delimiter=";")) == sort_samples(IMAGES, labels)


def test_repeated_header_is_skipped_with_warning(import_rows):
    rows = make_rows()
    preview = import_rows([*rows[:9], rows[0], *rows[9:]])
    assert preview.image_count == 30
    assert any("row 10" in warning for warning in preview.warnings)


@pytest.mark.parametrize(
    ("column_index", "value", "expected_message"),
    [
        (5, "x", "Row 8 of a.csv has 'x' in column 6"),
        (5, "", "Row 8 of a.csv has an empty cell in column 6"),
        (5, "256", "got 256 in row 8 of a.csv"),
        (5, "1000", "got 1000 in row 8"),
        (5, "-1", "got -1 in row 8"),
        (5, "nan", "got nan in row 8"),
        (5, "1e99", "in row 8"),
        (5, "0,0", "Row 8 of a.csv must have 785 values; got 786"),
        (5, '"0', "Row 8 of a.csv"),
        (0, "", "Row 8 of a.csv has no label"),
        (0, "NA", "Row 8 of a.csv has no label"),
        (0, "#DIV/0!", "Row 8 of a.csv is labeled '#DIV/0!'"),
    ],
)
def test_invalid_cell_error_gives_its_location(import_rows, column_index, value, expected_message):
    rows = make_rows()
    rows[7][column_index] = value
    with pytest.raises(UserError, match=expected_message):
        import_rows(rows)


@pytest.mark.parametrize("row_index", [0, 15, 29])
def test_short_row_is_rejected_and_not_skipped_as_title(import_rows, row_index):
    rows = make_rows(has_header=False)
    rows[row_index] = rows[row_index][:3]
    expected_message = f"Row {row_index + 1} of a.csv must have 785 values; got 3"
    with pytest.raises(UserError, match=expected_message):
        import_rows(rows)


def test_mixed_pixel_scales_error_names_outlier_row(import_rows):
    rows = make_rows(IMAGES / 255)
    rows[4][9] = "7"
    with pytest.raises(UserError, match=r"row 5 of a\.csv are on a scale of 0-255"):
        import_rows(rows)


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("has_index", [True, False])
def test_unlabeled_csv_is_readable_but_not_importable(tmp_path, has_header, has_index):
    rows = [
        [str(index)] * has_index + row[1:]
        for index, row in enumerate(make_rows(has_header=has_header))
    ]
    if has_header and has_index:
        rows[0][0] = "ImageId"
    path = write_csv(tmp_path / "test.csv", rows)
    assert np.array_equal(read_csv_images(path), IMAGES)
    with pytest.raises(UserError, match=r"^test\.csv has no label column"):
        read_dataset_source(path)


def test_ambiguous_label_column_is_rejected(import_rows):
    rows = [[*row[:-1], row[0]] for row in make_rows(has_header=False)]
    with pytest.raises(UserError, match="first column or its last"):
        import_rows(rows)


def test_utf16_error_suggests_utf8(import_rows):
    with pytest.raises(UserError, match="save it again as UTF-8"):
        import_rows(make_rows(), encoding="utf-16")


def test_kaggle_zip_imports_only_labeled_csv(tmp_path):
    unlabeled_rows = [row[1:] for row in make_rows()]
    with zipfile.ZipFile(tmp_path / "digit-recognizer.zip", "w") as archive:
        archive.write(write_csv(tmp_path / "train.csv", make_rows()), "train.csv")
        archive.write(write_csv(tmp_path / "test.csv", unlabeled_rows), "test.csv")
        archive.writestr("sample_submission.csv", "ImageId,Label\n1,0\n")
    preview = read_dataset_source(tmp_path / "digit-recognizer.zip")
    assert get_samples(preview) == sort_samples(IMAGES, LABELS)
    assert "test.csv has no label column" in " ".join(preview.warnings)
    assert "sample_submission.csv" in " ".join(preview.warnings)


def test_directory_preserves_test_split_and_skips_duplicate_file(tmp_path):
    content = write_csv(tmp_path / "mnist_train.csv", make_rows()).read_bytes()
    (tmp_path / "mnist_train.csv.gz").write_bytes(gzip.compress(content))
    write_csv(tmp_path / "mnist_test.csv", make_rows(TEST_IMAGES, TEST_LABELS))
    assert_test_split_preserved(read_dataset_source(tmp_path))


def test_fashion_mnist_is_not_imported_as_digits(import_rows):
    images, labels = BUNDLED_DATASETS["fashion-mnist"].test.take(slice(60))
    preview = import_rows(make_rows(images, labels))
    assert (preview.classes, preview.framing) == (FASHION_MNIST_CLASSES, "object")
    mirrored_preview = import_rows(make_rows(images[:, :, ::-1], labels))
    assert any("give the classes names" in warning for warning in mirrored_preview.warnings)


def test_csv_over_limits_is_rejected(tmp_path, import_rows, monkeypatch):
    (tmp_path / "long_line.csv.gz").write_bytes(gzip.compress(b"0," * 10**6))
    with pytest.raises(UserError, match="limit of 100,000 characters"):
        read_dataset_source(tmp_path / "long_line.csv.gz")
    monkeypatch.setattr(limits, "MAX_IMAGE_COUNT", 29)
    with pytest.raises(UserError, match="limit of 29 images"):
        import_rows(make_rows())
