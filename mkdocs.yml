site_name: jaxsat
strict: true
use_directory_urls: false  # so that the site opens without a server
hooks: [scripts/mkdocs_hooks.py]
validation:
  links:
    anchors: warn

theme:
  name: readthedocs
  highlightjs: false

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            # Static analysis does not see the fields of Equinox and pydantic classes as parameters.
            docstring_options: {returns_multiple_items: false, warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            separate_signature: true
            filters: ["!^_"]
            heading_level: 1
            show_root_heading: true
            show_source: false

markdown_extensions:
  - admonition
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # the same anchors as on GitHub

extra_javascript: [https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-mml-chtml.js]
