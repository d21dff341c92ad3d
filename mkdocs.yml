site_name: mdating
site_description: Date historical manuscripts from their handwriting.

theme:
  name: readthedocs
  highlightjs: false  # It would be loaded from another host.
  navigation_depth: 2

extra_css: [style.css]

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Model card: model-card.md
  - Guides:
      - guides/workbench.md
      - guides/predict.md
      - guides/corpus.md
      - guides/datasets.md
      - guides/collection.md
      - guides/experiments.md
      - guides/networks.md
      - guides/python.md
      - guides/torch.md
      - guides/extending.md
  - Reference:
      - reference/api.md
      - reference/operations.md
      - reference/torch.md
      - reference/settings.md
      - reference/inputs.md
      - reference/dates.md
      - reference/outputs.md
      - reference/methods.md
      - reference/papers.md
      - reference/results.md
      - reference/speed.md
      - reference/architecture.md

markdown_extensions:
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
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
