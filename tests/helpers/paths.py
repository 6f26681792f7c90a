"""Locations of the repository's files, and the text of the documentation."""

from pathlib import Path

TESTS_DIRECTORY = Path(__file__).parents[1]
REFERENCE_DIRECTORY = TESTS_DIRECTORY / "reference"
ROOT = TESTS_DIRECTORY.parent
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
