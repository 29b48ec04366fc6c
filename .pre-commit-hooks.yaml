- id: leakcheck
  name: leakcheck
  description: Find data leakage in machine-learning scripts and notebooks
  entry: leakcheck check --force-exclude
  language: python
  types_or: [python, jupyter]
  # leakcheck starts its own workers, and reports a leak in a shared module once.
  require_serial: true
- id: leakcheck-fix
  name: leakcheck --fix
  description: Repair data leakage where that is safe, and report the rest
  entry: leakcheck check --force-exclude --fix
  language: python
  types_or: [python, jupyter]
  require_serial: true
