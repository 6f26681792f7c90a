"""Hooks for `mkdocs build`: the site mirrors the repository, and has a generated reference page for each package."""

from pathlib import Path

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
# These keep their paths, so that the same relative links work in the repository and on the site.
PATTERNS = ("README.md", "CHANGELOG.md", "LICENSE", "docs/**/*.*", "notebooks/*.ipynb", "benchmarks/**/*.py")


def list_public_modules():
    """`jaxsat`, and every package or module under it whose path has no private part."""
    paths = (path.relative_to(ROOT).with_suffix("") for path in ROOT.glob("jaxsat/**/*.py"))
    names = (".".join(path.parts).removesuffix(".__init__") for path in paths)
    return sorted(name for name in names if "._" not in name)


def on_config(config):
    """The manual's pages are in the order of the README's table."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pages = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))
    pages.sort(key=lambda page: (page not in readme, readme.rfind(page)))
    reference = [{name: f"reference/{name}.md"} for name in list_public_modules()]
    config.nav = [{"Overview": "README.md"}, {"Manual": pages}, {"API reference": reference}, "CHANGELOG.md"]


def on_files(files, config):
    theme_files = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in ROOT.glob(pattern)]
    repository_files = [File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    reference_files = [
        File(f"reference/{name}.md", None, config.site_dir, config.use_directory_urls) for name in list_public_modules()
    ]
    for file in reference_files:
        file.content_string = f"::: {file.name}\n"
    return Files([*theme_files, *repository_files, *reference_files])
