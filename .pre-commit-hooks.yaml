- id: leakcheck
  name: leakcheck
  description: Find data leakage in machine-learning scripts and notebooks
  entry: leakcheck check --force-exclude
  language: python
  # By name, since pre-commit has no type for some of these. leakcheck passes over ordinary Markdown.
  files: &code (?i)\.(pyw?|ipynb|md|qmd|rmd|myst|mystnb)$
  # leakcheck starts its own workers, and reports a leak in a shared module once.
  require_serial: true
- id: leakcheck-fix
  name: leakcheck --fix
  description: Repair data leakage where that is safe, and report the rest
  entry: leakcheck check --force-exclude --fix
  language: python
  files: *code
  require_serial: true
