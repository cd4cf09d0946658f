"""Shorten start-up: Streamlit would parse every installed package's metadata to find components."""

from importlib.metadata import distribution
from pathlib import Path

from streamlit.components.v2 import manifest_scanner

COMPONENT_PACKAGE = "streamlit-drawable-canvas"


def restrict_component_discovery() -> None:
    """Make Streamlit scan only `COMPONENT_PACKAGE`. Call it before the runtime is created."""
    manifest_scanner.scan_component_manifests = _scan_component_package


def _scan_component_package(
    max_workers: int | None = None,
) -> list[tuple[manifest_scanner.ComponentManifest, Path]]:
    manifest = manifest_scanner._process_single_package(distribution(COMPONENT_PACKAGE))
    return [manifest] if manifest else []
