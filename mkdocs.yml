site_name: planetrack
site_description: Planar tracking for compositing, AR and robotics
use_directory_urls: false # So that the built site also opens from a disk.
hooks: [docs/tools/hooks.py]
exclude_docs: tools/

theme:
  name: mkdocs
  nav_style: dark
  highlightjs: false # It would be fetched from another host.

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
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
  - Research:
      - benchmarks.md
      - footage-sources.md
      - evaluation.md
      - methods.md
  - Develop:
      - architecture.md
      - contributing.md
