# The manual as a site. `make docs` gathers the pages in out/manual, and builds it with Zensical.
site_name: tf_sparse_ops
site_description: Sparse convolution for TensorFlow and Keras, for LiDAR and 3D scans
docs_dir: out/manual
site_dir: out/site

nav:
  - Overview: README.md
  - Using it:
      - docs/guide.md
      - docs/survey.md
      - docs/detection.md
      - docs/neighbors.md
      - docs/keras.md
      - docs/porting.md
      - docs/deployment.md
      - docs/gpu.md
      - docs/building.md
  - Reference:
      - docs/reference.md
      - docs/reference-layers.md
      - docs/reference-models.md
      - docs/reference-data.md
      - docs/semantics.md
      - docs/formats.md
      - docs/ops.md
      - docs/limits.md
      - docs/performance.md
      - docs/glossary.md
  - The project:
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md

theme:
  font: false # The pages then load nothing from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - admonition
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/tools/docstrings.py]
            filters: public
            inherited_members: true
            merge_init_into_class: true
            members_order: alphabetical
            separate_signature: true
            line_length: 88
            show_bases: false
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_source: false
            docstring_section_style: list
            docstring_options:
              warnings: false # A class describes arguments that it passes on to its base.
              returns_multiple_items: false
              returns_named_value: false
