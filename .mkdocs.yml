site_name: stacjax
strict: true
theme:
  name: readthedocs
  highlightjs: false # The site loads nothing from elsewhere.
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Fields:
      - data.md
      - usage.md
      - library.md
      - devices.md
  - Tables:
      - tables.md
  - Methods and results:
      - method.md
      - stnn.md
      - experiments.md
      - stnn-experiments.md
      - performance.md
  - Reference:
      - api.md
      - settings.md
      - architecture.md
      - changelog.md
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
exclude_docs: |
  *.py
  __pycache__
extra_css:
  - site.css
hooks:
  - docs/hooks.py
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_if_no_docstring: true
            show_source: false
            show_bases: false
            show_labels: false
            members_order: source
            filters: ["!^_"]
            separate_signature: true
            show_signature_annotations: true
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.arithmatex:
      generic: true
