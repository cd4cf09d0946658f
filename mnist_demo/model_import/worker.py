"""The subprocess that imports an uploaded model. `models.upload` defines its protocol."""

import sys
from pathlib import Path

from mnist_demo.model_import.pipeline import import_model_file
from mnist_demo.models.registry import silence_litert_banner
from mnist_demo.models.upload import handle_import_request

if __name__ == "__main__":
    silence_litert_banner()
    handle_import_request(Path(sys.argv[1]), import_model_file)
