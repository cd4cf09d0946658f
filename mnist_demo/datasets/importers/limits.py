"""Size limits for imported datasets. Keep them in sync with docs/importing.md."""

MAX_CLASS_COUNT = 100
MAX_CLASS_NAME_LENGTH = 60
MAX_IMAGE_COUNT = 1_000_000  # all of EMNIST has 814,255
MIN_IMAGE_SIZE = 8  # pixels per side, in tables and arrays
MAX_FILE_COUNT = 200_000  # per directory or zip; MNIST as PNG files has 70,000
MAX_SIZE_GIGABYTES = 4  # per file or zip, uncompressed
MAX_UNIPEN_LINE_COUNT = 5_000_000  # per file; 7,494 digits take 355,000
MAX_LINE_LENGTH = 100_000  # characters; a row with 18 decimals per pixel has 20,000
