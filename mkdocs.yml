site_name: shad-datasets
site_dir: build/manual  # `site` is the leaderboard's
strict: true
use_directory_urls: false  # so that the pages also open from a disk
hooks: [docs/api/hooks.py]
exclude_docs: |
  api/hooks.py
  __pycache__/

validation:
  anchors: warn
  omitted_files: ignore  # the cards and the like, which pages link to

theme:
  name: material
  font: false  # it would come from another host
  features: [navigation.indexes]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/api/hooks.py:DoctestExamples]
            # These have no underscore, because other modules of the package call them. tests/test_api.py reads this too.
            filters: ["!^_", "!^(row_arrays|with_row_arrays|advance|document|summed|joined|last|in_order)$"]
            docstring_section_style: list
            inherited_members: [get_params, set_params]
            members_order: source
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

# Paths are those in the repository. Pages that are not named here join a section by their folder; see the hooks.
nav:
  - README.md
