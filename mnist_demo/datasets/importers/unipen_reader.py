"""Reader for UNIPEN files: pen trajectories from a tablet, rendered like canvas strokes."""

import re
from dataclasses import dataclass, field

import numpy as np

from mnist_demo.array_types import Framing, ImageArray
from mnist_demo.datasets.importers import limits
from mnist_demo.datasets.importers.base import ImageBatch, ImportResult
from mnist_demo.datasets.importers.naming import infer_split_name, normalize_label
from mnist_demo.datasets.importers.source_files import SourceFile
from mnist_demo.errors import UserError
from mnist_demo.preprocessing.normalization import NoForegroundError
from mnist_demo.preprocessing.strokes import fit_paths_to_canvas, preprocess_strokes

RENDER_SIZE_PIXELS = 200
STROKE_WIDTH_FRACTION_RANGE = (0.05, 0.15)  # of the character's size
# "3", "3-5" or "3:10-5:20": a component index, optionally with the index of a point in it.
_RANGE_PATTERN = re.compile(r"(\d{1,9})(?::(\d{1,9}))?(?:-(\d{1,9})(?::(\d{1,9}))?)?")
UCI_FIRST_LINE_TOKENS = [".INCLUDE", "dene.doc"]
UCI_CREDIT = (
    "E. Alpaydin, F. Alimoglu, Pen-Based Recognition of Handwritten Digits, UCI, "
    "doi:10.24432/C5MG6K (CC BY 4.0)"
)


type PointList = list[tuple[float, float]]


@dataclass
class UnipenComponent:
    """The points after one .PEN_DOWN or .PEN_UP keyword."""

    is_pen_down: bool
    points: PointList = field(default_factory=list)


@dataclass
class UnipenCharacter:
    """One .SEGMENT of a UNIPEN file, with a list of (x, y) points per stroke."""

    line_number: int
    label: str
    level: str  # such as WORD or CHARACTER
    component_ranges: str
    components: list[UnipenComponent] = field(repr=False)  # all those of its set
    writer_id: str = ""
    paths: list[PointList] = field(default_factory=list)

    def get_stroke_paths(self) -> list[np.ndarray]:
        """Return each non-empty stroke as an array of shape (point_count, 2)."""
        return [np.array(path) for path in self.paths if path]


def select_files(files: list[SourceFile]) -> list[SourceFile]:
    """Return the .unipen files, and the .tra, .tes and .dat files that contain a keyword."""
    return [
        file
        for file in files
        if file.suffix == ".unipen"
        or (
            file.suffix in (".tra", ".tes", ".dat")
            and re.search(rb"^\s*\.[A-Za-z_]{4}", file.read_head(), re.MULTILINE)
        )
    ]


def read_files(files: list[SourceFile], import_result: ImportResult) -> None:
    """Render the characters, and add one batch per file to `import_result`."""
    framing = import_result.framing or "digit"
    for file in files:
        characters = parse_unipen(file, import_result)
        rng = np.random.default_rng(0)
        width_fractions = rng.uniform(*STROKE_WIDTH_FRACTION_RANGE, len(characters))
        images = [
            _render_character(character, width_fraction * RENDER_SIZE_PIXELS, framing, file.name)
            for character, width_fraction in zip(characters, width_fractions, strict=True)
        ]
        labels = [character.label for character in characters]
        writer_ids = None
        if all(character.writer_id for character in characters):
            # Each file numbers its writers from 1, so the file name makes the IDs unique.
            writer_ids = [f"{file.name} {character.writer_id}" for character in characters]
        import_result.add_batch(
            ImageBatch(file.name, infer_split_name(file.path), np.stack(images), labels, writer_ids)
        )


def parse_unipen(file: SourceFile, import_result: ImportResult) -> list[UnipenCharacter]:
    """Return the characters in `file`, and set `import_result.credit` if it is UCI's dataset."""
    characters: list[UnipenCharacter] = []
    components: list[UnipenComponent] = []
    current_keyword = writer_id = ""
    hierarchy: list[str] = []
    for line_number, line in file.iterate_lines():
        if line_number > limits.MAX_UNIPEN_LINE_COUNT:
            raise UserError(
                f"{file.name} exceeds the limit of {limits.MAX_UNIPEN_LINE_COUNT:,} lines; "
                f"got at least {line_number:,}."
            )
        if not (tokens := line.split()):
            continue
        if is_keyword_line := tokens[0].startswith("."):
            current_keyword = tokens[0].upper()
        try:
            match current_keyword, is_keyword_line:
                case ".INCLUDE", True if tokens == UCI_FIRST_LINE_TOKENS:
                    import_result.credit = UCI_CREDIT
                case ".HIERARCHY", True:
                    hierarchy = tokens[1:]
                case ".WRITER_ID", True:
                    writer_id = " ".join(tokens[1:])
                case ".START_SET", True:  # each set numbers its components from 0
                    components = []
                case ".SEGMENT", True:
                    label = normalize_label(line.split('"')[1])
                    level, ranges = [*line.split('"')[0].split(), "", ""][1:3]
                    characters.append(
                        UnipenCharacter(line_number, label, level, ranges, components, writer_id)
                    )
                # UCI's comments are ".COMMENT label writer serial_number".
                case ".COMMENT", _ if characters and len(tokens) == 4 and tokens[2].isdecimal():
                    characters[-1].writer_id = writer_id or tokens[2]
                case ".PEN_DOWN" | ".PEN_UP", True:
                    if components and not components[-1].points:
                        components.pop()  # an empty component has no index
                    components.append(UnipenComponent(current_keyword == ".PEN_DOWN"))
                    if characters and components[-1].is_pen_down:
                        characters[-1].paths.append(components[-1].points)
                case ".PEN_DOWN" | ".PEN_UP", False:
                    # The y axis points up on the tablet, and down on the canvas.
                    components[-1].points.append((float(tokens[0]), -float(tokens[1])))
        except (IndexError, ValueError) as error:
            raise UserError(
                f"Line {line_number:,} of {file.name} is not valid in a UNIPEN character: "
                f"{line.strip()[:40]!r}."
            ) from error
    if not characters:
        raise UserError(f"{file.name} is not a UNIPEN file: it has no .SEGMENT line.")
    if current_keyword == ".PEN_DOWN":
        raise UserError(f"{file.name} is truncated: its last .PEN_DOWN has no .PEN_UP.")
    for level in reversed(hierarchy):  # a word's segment repeats its characters' strokes
        if lowest_segments := [character for character in characters if character.level == level]:
            characters = lowest_segments
            break
    _assign_strokes(characters, file.name)
    return characters


def _assign_strokes(characters: list[UnipenCharacter], file_name: str) -> None:
    """Replace each character's paths, which are those after its .SEGMENT line, by its ranges."""
    range_texts = {character.component_ranges for character in characters}
    unique_ranges = {
        (id(character.components), character.component_ranges) for character in characters
    }
    # Ranges that repeat within a set cannot be indices into it.
    are_repeated = len(unique_ranges) <= len(characters) / 2
    if range_texts <= {"?", ""} or (are_repeated and len(range_texts) == 1):
        return  # a placeholder
    for character in characters:
        if are_repeated:  # they count from the segment's own first stroke
            character.components = [UnipenComponent(True, path) for path in character.paths]
        character.paths = _resolve_ranges(character, file_name)


def _resolve_ranges(character: UnipenCharacter, file_name: str) -> list[PointList]:
    """Return the pen-down strokes that the segment's comma-separated ranges select."""
    paths = []
    for text in character.component_ranges.split(","):
        match = _RANGE_PATTERN.fullmatch(text)
        first, last = (int(match[1]), int(match[3] or match[1])) if match else (0, -1)
        if not match or not first <= last < len(character.components):
            raise UserError(
                f"The .SEGMENT at line {character.line_number:,} of {file_name} must name strokes "
                f"that are in the file; got the range {text[:20]!r}."
            )
        for index, component in enumerate(character.components[first : last + 1], first):
            start = int(match[2] or 0) if index == first else 0
            stop = int(match[4]) + 1 if index == last and match[4] else None
            if component.is_pen_down:
                paths.append(component.points[start:stop])
    return paths


def _render_character(
    character: UnipenCharacter, stroke_width: float, framing: Framing, file_name: str
) -> ImageArray:
    error_message = (
        f"The character at line {character.line_number:,} of {file_name} has no stroke to render."
    )
    paths = character.get_stroke_paths()
    if not paths or not all(np.isfinite(path).all() for path in paths):
        raise UserError(error_message)
    try:
        strokes = fit_paths_to_canvas(paths, RENDER_SIZE_PIXELS, stroke_width)
        return preprocess_strokes(strokes, framing).image
    except NoForegroundError as error:
        raise UserError(error_message) from error
