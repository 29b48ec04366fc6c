"""What libraries do: Python's own in `python/`, those of tables in `tables/`, and a module for each other one.

`learning/` holds what all estimators, networks, splits and scores have in common.
"""
