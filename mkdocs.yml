site_name: planetrack
site_description: Planar tracking for compositing, AR and robotics
use_directory_urls: false # So that the built site also opens from a disk.
hooks: [docs/tools/hooks.py]
exclude_docs: tools/

theme:
  name: material
  font: false # Fetch nothing from other hosts.
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: black }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: black }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - planetrack: index.md
  - install.md
  - tutorial.md
  - when-a-track-fails.md
  - Jobs:
      - jobs/replace-a-screen.md
      - jobs/remove-a-logo.md
      - jobs/blur-a-plate.md
      - jobs/hand-over.md
      - jobs/pose-for-a-robot.md
      - jobs/score-a-tracker.md
  - Tracking:
      - ui.md
      - command-line.md
      - library.md
      - corrections.md
      - footage.md
      - live.md
      - pose.md
      - batch.md
  - Delivering:
      - inserts.md
      - mattes.md
      - rendering.md
      - exports.md
  - Reference:
      - reference/commands.md
      - reference/library.md
      - track-file.md
      - models.md
      - changelog.md
  - Research and development:
      - benchmarks.md
      - footage-sources.md
      - evaluation.md
      - methods.md
      - architecture.md
      - contributing.md
