site_name: slotfeed
docs_dir: ..
site_dir: ../../build/site
use_directory_urls: false
exclude_docs: |
  /site/
  /man/
  /rules.mk
theme:
  name: readthedocs
validation:
  omitted_files: warn
  anchors: warn
hooks: [hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../../lib/python]
          options: {show_source: false, show_root_heading: true, members_order: source, filters: ["!^_"]}
nav:
  - Start:
      - index.md
      - install.md
      - tutorial-clicks.md
      - tutorial-sequences.md
      - tutorial-service.md
      - alternatives.md
      - terms.md
  - Training: [loaders.md, python.md, features.md, sequences.md, serving.md, rows.md, graphs.md, gpu.md, paddle.md]
  - Data: [config.md, init.md, arrow.md, logs.md, formats.md, stores.md, transforms.md, records.md, profile.md]
  - Scale: [memory.md, cache.md, disk.md, streams.md, mixtures.md, cluster.md]
  - Operations: [running.md, service.md]
  - Reference: [reference-python.md, slotfeed.h.md, slotfeed_transform.h.md, slotfeed_rows.h.md, slotfeed_plugin.h.md]
  - Project: [performance.md, figures.md, internals.md]
